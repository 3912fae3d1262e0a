"""Words that name no subject, by language."""

from functools import cache

import stopwordsiso

from memsync_pipeline.text.embedders import word_weights
from memsync_pipeline.text.subjects import vocabulary
from memsync_pipeline.text.tokens import stem, words

_MEANINGFUL = 9


@cache
def function_words(language: str) -> frozenset[str]:
    """In lower case, with and without accents. None for a language that the library lacks."""
    listed = set(stopwordsiso.stopwords(language))
    if language == "en":
        # The library's list also has "work", "home" and "bill", which the vocabulary shows to be subjects.
        named = {stem(word) for name in (*vocabulary().names, *vocabulary().areas) for word in words(name)}
        doubtful = sorted(word for word in listed if stem(word) in named)
        listed -= {word for word, weight in zip(doubtful, word_weights(doubtful), strict=True) if weight >= _MEANINGFUL}
    return frozenset(listed | {plain[0] for plain in map(words, listed) if len(plain) == 1})
