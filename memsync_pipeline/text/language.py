"""Tell English, which the reader was trained on, from other languages."""

import re

import pycld2

_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_OPENING = 2000
_FEW_WORDS = 4


def is_english(text: str) -> bool:
    """A text that is too short to place gets the benefit of the doubt, unless its letters are not English ones."""
    words = _WORD.findall(text[:_OPENING].replace("’", "'"))
    hint = {"hintLanguage": "en"} if len(words) <= _FEW_WORDS and all(map(str.isascii, words)) else {}
    # A name keeps its accents in any language.
    words = [word for word in words if word.isascii() or not word[0].isupper()] or words
    language: str = pycld2.detect(" ".join(words), isPlainText=True, **hint)[2][0][1]
    return all(map(str.isascii, words)) if language == "un" else language in ("en", "sco")


def language_of(text: str) -> str:
    """The likeliest language's ISO 639-1 code, however short the text."""
    code: str = pycld2.detect(" ".join(_WORD.findall(text[:_OPENING])), isPlainText=True, bestEffort=True)[2][0][1]
    return {"iw": "he", "zh-Hant": "zh"}.get(code, code)
