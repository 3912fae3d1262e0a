"""The tokeniser. The search index stores checksums of `words` and `stem`, so a change to those must rebuild it."""

import re
import threading
from functools import cache, lru_cache

import Stemmer

from memsync_pipeline.model.unicode import normalize

# Thai, Lao, Myanmar, Khmer, kana and Han, whose words are not set apart by spaces.
SPACELESS = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
UNSPACED = f"{SPACELESS}\uac00-\ud7a3"
"""With Hangul, whose words carry particles, and so are matched by their parts too."""
MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_THAI_MARKS = "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
_DIGIT = r"\d"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# `\w` leaves out the vowel signs of Indic scripts, which would cut their words apart.
_WORD = re.compile("(?:[^\\W_]|[\u0900-\u0963\u0966-\u0dff])+|[\u2600-\u27bf\U0001f300-\U0001faff]")
_ASCII_WORD = re.compile("[a-z0-9]+")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
_PLURAL = re.compile(r"(?<=\w\w)ies$|(?<=\w\w[^su])s$")
_PAUSES = ".,;:!…\"'“”‘’()。，！、—–"

_stemmers = threading.local()


@cache
def word_pattern(*, joined_by: str = "", digits: bool = True, by_character: bool = False) -> re.Pattern[str]:
    """Finds words as they are written, with their places. A run of an unspaced script is one, unless `by_character`."""
    letters = rf"(?:[^\W_{UNSPACED}{'' if digits else _DIGIT}]++|[{MARKS}])++"
    joined = f"(?:[{joined_by}]{letters})*" if joined_by else ""
    return re.compile(f"[{UNSPACED}]{f'[{_THAI_MARKS}]*' if by_character else '+'}|{letters}{joined}")


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED_RUN.match(word))


def words(text: str) -> list[str]:
    """Lower-case words without accents. A run of an unspaced script gives each character and each pair."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    folded = normalize(_ACCENT.sub("", normalize(text, "NFKD").casefold()))
    found = _WORD.findall(_UNSPACED_RUN.sub(" ", folded))
    for run in _UNSPACED_RUN.findall(folded):
        found += run
        found += (run[start : start + 2] for start in range(len(run) - 1))
    return found


def stem(word: str) -> str:
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)
    return str(_stemmers.english.stemWord(word))


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    """The same for a noun and its plural. Unlike `stem`, it keeps "train" and "training" apart."""
    return _PLURAL.sub(lambda ending: "y" if ending[0] == "ies" else "", word).removesuffix("e")


def essence(text: str) -> str:
    """The same for texts that differ only in case, spacing, "the" and the punctuation between words.

    Unlike `words`, it keeps apart 1.5 and 15, C++ and C#, and a question and its answer.
    """
    stripped = (part.rstrip(_PAUSES).lstrip(_PAUSES[1:]) for part in normalize(text).casefold().split())
    return " ".join([word for word in stripped if word and word != "the"]) or text
