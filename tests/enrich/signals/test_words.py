from hypothesis import given
from hypothesis import strategies as st

from memsync_pipeline.enrich.signals.words import gaps_and_words, split_words

PIECES = [
    "Can",
    "é",
    "İ",
    "Σ",
    "中",
    "²",
    "1,200.5",
    "7",
    "_",
    "'t",
    "’s",
    "'",
    "-",
    "—",
    ",",
    ".",
    "?",
    " ",
    "\n",
    "\xa0",
]


def test_a_sentence_is_split_into_words_numbers_and_pauses():
    words = split_words("We can’t re-open in 2025 - it's $1,200.50, sadly.")

    assert words == ["we", "can", "'t", "re", "open", "in", "#year", "-", "it", "'s", "$", "#", ",", "sadly"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_the_words_that_rules_read_are_those_that_spans_are_counted_from(text):
    pieces = gaps_and_words(text)

    assert len("".join(pieces)) == len(text)
    expected = ["#" if word[0].isdigit() else word for word in pieces[1::2]]
    assert [word.replace("#year", "#") for word in split_words(text)] == expected
