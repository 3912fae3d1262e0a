"""A short text in another language is not read as English, and a short English one is."""

import pytest

from memsync_pipeline.text.language import is_english


@pytest.mark.parametrize("text", ["Très mauvais service", "Muy mal servicio", "Service sehr schlecht, leider"])
def test_a_few_foreign_words_are_not_english(text):
    assert not is_english(text)


def test_a_whole_sentence_that_the_detector_cannot_place_is_not_either():
    assert not is_english("La photo de mon badge me dit que le code est invalide, et au bureau on me dit le contraire")


@pytest.mark.parametrize("text", ["Travels solo", "Likes pasta", "Lives in Los Angeles", "A de facto standard", "Ok"])
def test_a_few_english_words_are(text):
    assert is_english(text)
