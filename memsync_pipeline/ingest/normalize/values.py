"""Cell and JSON values, turned into what the store holds. Each error's message continues a field's name."""

import ast
import csv
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import orjson

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.unicode import stored_text
from memsync_pipeline.model.why.meta import parse_meta

MAX_LIST_ITEMS = 1_000
_LONGEST_LITERAL = 100_000
_EXACT_FLOATS = 2**53
_NO_VALUE = frozenset({"null", "none", "nan", "nat", "na", "n/a", "#n/a", "\\n", "-"})
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_NOT_A_NUMBER = re.compile(r'(?<=[^\\\s\[,:]":)\s?(?:NaN|-?Infinity)\b')
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ARRAY_WITHOUT_COMMAS = re.compile(rf"\[(?:{_QUOTED.pattern})(?:\s+(?:{_QUOTED.pattern}))+\]")
_ROUNDED_ID = re.compile(r"\d[.,]\d{1,5}E\+\d\d", re.ASCII)
_EVENT_WORDS = {
    **dict.fromkeys(("add", "added", "create", "insert"), "created"),
    **dict.fromkeys(("update", "edit", "edited"), "updated"),
    **dict.fromkeys(("delete", "remove", "removed"), "deleted"),
}


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def means_nothing(value: object) -> bool:
    """Whether this is blank, or a word like NULL that exports write for a missing date, number or list."""
    return is_blank(value) or (isinstance(value, str) and len(value) < 8 and value.strip().lower() in _NO_VALUE)


def dump_json(value: Any) -> str:
    """Equal values give equal text."""
    try:
        return orjson.dumps(value, _jsonable, orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS).decode()
    except orjson.JSONEncodeError:
        raise InvalidInput("holds binary data, broken Unicode, a huge number or too deep a nesting. Fix it.") from None


def _jsonable(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def standard_json(text: str) -> str:
    """Mend what Python and JavaScript write and parsers refuse: NaN, and the half emoji that ends a shortened text."""
    if "NaN" in text or "Infinity" in text:
        text = _NOT_A_NUMBER.sub("null", text)
    if "\\ud" in text or "\\uD" in text:
        text = _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)
    return text


def load_json(text: str) -> Any:
    try:
        return orjson.loads(standard_json(text))
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"is not valid JSON at character {error.pos + 1} ({error.msg}). Correct it.") from None


def unwrapped(value: object) -> object:
    """MongoDB exports a time or an id inside an object: {"$date": ...}, {"$oid": ...}."""
    while isinstance(value, dict) and len(value) == 1 and str(*value).startswith("$"):
        [value] = value.values()
    return value


def as_text(value: object) -> str:
    if isinstance(value, str):
        # Fixed-width exports pad with NUL.
        if "\x00" in value and "\x00" in (value := value.rstrip("\x00")):
            raise InvalidInput("holds a NUL character. Remove it.")
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, bytes):
        return as_text(value.decode(errors="replace"))
    if isinstance(value, float):
        if abs(value) >= _EXACT_FLOATS:
            raise InvalidInput("is a number too long to have kept its digits. Save it as text.")
        return str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, int | Decimal | UUID | date) and not isinstance(value, bool):
        return str(value)
    if value is None:
        raise InvalidInput("is missing. Fill it in.")
    raise InvalidInput(f"is a {type(value).__name__}, not text. Correct it, or point --map at the text inside it.")


def as_id(value: object) -> str:
    text = as_text(value if type(value) is str else unwrapped(value)).strip()
    if "E+" in text and _ROUNDED_ID.fullmatch(text):
        raise InvalidInput("was rounded by a spreadsheet, so different ids now look alike. Export the column as text.")
    return text


def as_prose(value: object) -> str:
    """The same words give the same text, whichever system saved them."""
    text = stored_text(as_text(value))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def as_label(value: object) -> str:
    return as_prose(value).strip()


def as_event_type(value: object) -> str:
    word = as_label(value).lower()
    return _EVENT_WORDS.get(word, word)


def as_importance(value: object, scale: float) -> float:
    """A percentage brings its own scale."""
    if isinstance(value, str):
        digits = value.strip().removesuffix("%").rstrip()
        if _DECIMAL.fullmatch(digits):
            return float(digits.replace(",", ".")) / (100 if "%" in value else scale)
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return float(Decimal(value)) / scale
    raise InvalidInput("is not a number. Write one between 0 and 1, or set the column aside with --map importance=")


def _structure(text: str) -> Any:
    """JSON, or the Python literal that pandas writes to a cell."""
    try:
        return load_json(text)
    except InvalidInput as error:
        if len(text) > _LONGEST_LITERAL:
            raise
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise error from None


def _split(text: str, separators: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        if _ARRAY_WITHOUT_COMMAS.fullmatch(text):  # NumPy's, which Python would read as one joined string
            return [_structure(item) for item in _QUOTED.findall(text)]
        if not any(mark in text[1:-1] for mark in "'\"[{"):
            with suppress(InvalidInput):
                return _structure(text)
            return text[1:-1].split(",")
        return _structure(text)
    if text.startswith("{") and text.endswith("}") and "\n" not in text:  # a PostgreSQL array
        return next(csv.reader([text[1:-1]], escapechar="\\"))
    separator = next((mark for mark in separators if mark in text), None)
    return text.split(separator) if separator else [text]


def as_list(value: object, separators: str = "\n|;,") -> str | None:
    items = _split(as_prose(value).strip(), separators) if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        items = [items]
    if len(items) > MAX_LIST_ITEMS:
        raise InvalidInput(f"has more than {MAX_LIST_ITEMS:,} items. Shorten it.")
    named = (item.get("name", item.get("text", item)) if isinstance(item, Mapping) else item for item in items)
    words = [as_label(item) for item in named if not is_blank(item)]
    return dump_json(words) if words else None


def as_sentences(value: object) -> str | None:
    """A list whose items may hold commas."""
    return as_list(value, "\n|;")


def as_object(value: object) -> dict[str, Any]:
    if isinstance(value, str | bytes):
        value = _structure(as_label(value))
    if not isinstance(value, Mapping):
        raise InvalidInput('is not an object. Write it like {"key": "value"}.')
    return dict(value)


def as_meta(value: object) -> str | None:
    fields = as_object(value)
    try:
        return dump_json(parse_meta(fields)) if fields else None
    except InvalidInput as error:
        raise InvalidInput(f"is not valid: {error}") from None
