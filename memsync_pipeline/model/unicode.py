"""Unicode normalisation. Python sorts a run of combining marks in quadratic time, so runs have a limit."""

import unicodedata
from typing import Literal

import regex

from memsync_pipeline.errors import InvalidInput

MAX_COMBINING_MARKS = 100

# The two half-width kana signs are letters that decompose to marks.
_MARK = "[\\p{M}\uff9e\uff9f]"
_LONG_RUN = regex.compile(f"(?<!{_MARK})({_MARK}{{{MAX_COMBINING_MARKS}}}){_MARK}+")


def check_marks(text: str, name: str = "") -> str:
    if not text.isascii() and _LONG_RUN.search(text):
        raise InvalidInput(f"{name} has over {MAX_COMBINING_MARKS} combining marks in a row. Remove them.".lstrip())
    return text


def normalize(text: str, form: Literal["NFC", "NFKC", "NFKD"] = "NFC") -> str:
    """A run that is too long, which only plain SQL can have stored, is cut."""
    return text if text.isascii() else unicodedata.normalize(form, _LONG_RUN.sub(r"\1", text))


def stored_text(text: str) -> str:
    """A writer's words as the store holds them: the same, whichever system sent them. Ids are never normalised."""
    return normalize(check_marks(text))
