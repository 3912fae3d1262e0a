"""Words that name no subject."""

from functools import cache

from memsync_pipeline.text.embedders import word_weights
from memsync_pipeline.text.subjects import vocabulary
from memsync_pipeline.text.tokens import stem, words

GRAMMAR_WORDS = frozenset(
    """a about an and any are as at be been but by can could d did didn do does doesn don for from had has hasn have he
    her him his how i if in into is isn it its ll m me my not of on or our re s she should so t than that the their
    them then there these they this those to us ve was wasn we were what when where which who why will with won would
    you your""".split()  # noqa: SIM905
)
"""The few English words that nobody searches for. The library's long list holds many that people do."""
_MEANINGFUL = 9


def _listed(language: str) -> set[str]:
    import stopwordsiso  # slow to import

    return set(stopwordsiso.stopwords(language))


@cache
def telltale_words(language: str) -> frozenset[str]:
    """Those by which a short text shows its language."""
    listed = frozenset(_listed(language))
    if language != "en":
        return listed
    # The library's English list has every country code, such as "de" and "et".
    short = {word for word in GRAMMAR_WORDS - {"ll", "re", "ve"} if len(word) == 2}
    return frozenset(word for word in listed if len(word) > 2).union(short, ("am", "go", "no", "oh", "ok", "up"))


@cache
def function_words(language: str) -> frozenset[str]:
    """In lower case, with and without accents. None for a language that the library lacks."""
    listed = _listed(language)
    if language == "en":
        # The library's list also has "work", "home" and "bill", which the vocabulary shows to be subjects.
        named = {stem(word) for name in (*vocabulary().names, *vocabulary().areas) for word in words(name)}
        doubtful = sorted(word for word in listed if stem(word) in named)
        listed -= {word for word, weight in zip(doubtful, word_weights(doubtful), strict=True) if weight >= _MEANINGFUL}
    return frozenset(listed | {plain[0] for plain in map(words, listed) if len(plain) == 1})
