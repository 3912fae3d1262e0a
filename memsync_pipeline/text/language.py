"""Tell English, which the reader was trained on, from other languages."""

import pycld2

from memsync_pipeline.text.stopwords import telltale_words
from memsync_pipeline.text.tokens import word_pattern

_WORD = word_pattern(joined_by="'’", digits=False)
_OPENING = 2000
_FEW_WORDS = 4
_FEW_LINES = 40
_NEIGHBOURS = ("fr", "es", "de", "it", "pt", "nl")
"""Languages whose texts pass for English most easily."""


def is_english(text: str) -> bool:
    """A text that is too short to place gets the benefit of the doubt, unless its letters are not English ones."""
    words = _WORD.findall(text[:_OPENING].replace("’", "'"))
    if _has_foreign_stop_words(words[:_FEW_LINES]):
        return False
    hint = {"hintLanguage": "en"} if len(words) <= _FEW_WORDS and all(map(str.isascii, words)) else {}
    # A name keeps its accents in any language.
    words = [word for word in words if word.isascii() or not word[0].isupper()] or words
    language: str = pycld2.detect(" ".join(words), isPlainText=True, **hint)[2][0][1]
    return all(map(str.isascii, words)) if language == "un" else language in ("en", "sco")


def _has_foreign_stop_words(words: list[str]) -> bool:
    """Two more than it has English ones, or one if the detector leans the same way. An accent counts double."""
    english = telltale_words("en")
    plain = (word.lower() for place, word in enumerate(words) if not place or word.islower())
    found = {part for word in plain for part in ([word] if word in english else word.split("'")) if len(part) > 1}
    for language in _NEIGHBOURS:
        theirs = telltale_words(language)
        lead = sum(2 - word.isascii() for word in (found & theirs) - english) - len((found & english) - theirs)
        if lead >= 2 or (lead == 1 and language_of(" ".join(words)) == language):
            return True
    return False


def language_of(text: str) -> str:
    """The likeliest language's ISO 639-1 code, however short the text."""
    code: str = pycld2.detect(" ".join(_WORD.findall(text[:_OPENING])), isPlainText=True, bestEffort=True)[2][0][1]
    return {"iw": "he", "bh": "hi", "zh-Hant": "zh"}.get(code, code)
