"""JSON Lines, and JSON documents of any size: an array of rows, or an envelope around one."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import find_column, has_field
from memsync_pipeline.ingest.normalize.values import load_json
from memsync_pipeline.ingest.readers.json_scanner import FILLER, Scanner
from memsync_pipeline.ingest.readers.text import TextFile
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Numbered, Table, Unreadable

_ROW_LISTS = frozenset(
    {"results", "memories", "items", "data", "rows", "records", "events", "recalls", "entities", "relations"}
)
_OWNERS = ("tenant_id", "user_id")
_MAX_ENVELOPE_KEYS = 100
_OPENS_A_LIST = re.compile(rf'"(?:{"|".join(sorted(_ROW_LISTS - {"entities"}))})"\s*:\s*\[|"entities"\s*:\s*\[\s*\{{')
_LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[]{"])')
_LINE_BREAK = re.compile(r"[\r\n]+")
_NOT_AN_OBJECT = 'the row is not a JSON object. Write it like {"text": "..."}.'


def is_json(file: TextFile, suffix: str) -> bool:
    return suffix in (".json", ".jsonl", ".ndjson") or _LOOKS_LIKE_JSON.match(_start(file)) is not None


def read_json(file: TextFile) -> Table:
    envelope: dict[str, Any] = {}
    if _is_lines(_start(file)):
        return Table(_line_rows(file, envelope), "JSON Lines", envelope)
    return Table(_document_rows(file, envelope), "JSON", envelope)


def _start(file: TextFile) -> str:
    return FILLER.sub("", file.head, count=1)


def _is_lines(head: str) -> bool:
    first, *others = _LINE_BREAK.split(head.strip(), maxsplit=3)
    with suppress(ValueError, RecursionError):
        value = json.loads(first)
        return (isinstance(value, dict) and not _is_envelope(value)) or bool(others and others[0].startswith("{"))
    if first.startswith("[") or _OPENS_A_LIST.search(first):
        return False
    # Either an indented object begins here, or this is a first line that is broken or very long.
    return first.strip() != "{" and not (others and others[0].lstrip().startswith(('"', ",")))


def _line_rows(file: TextFile, envelope: dict[str, Any]) -> Iterator[Numbered]:
    for number, line in enumerate(file.lines(), 1):
        if len(line) > MAX_ROW_BYTES:
            yield number, Unreadable(TOO_LONG, line)
            continue
        try:
            row = load_json(line)
        except InvalidInput:
            # Joined files leave byte-order marks inside, and lines cut from an array leave commas.
            if not (trimmed := FILLER.sub("", line, count=1).rstrip().removesuffix(",")):
                continue
            try:
                row = load_json(trimmed)
            except InvalidInput as error:
                yield number, Unreadable(f"the line {error}", line.rstrip("\r\n"), cut_off=line[-1] not in "\r\n")
                continue
        if type(row) is dict and _ROW_LISTS.isdisjoint(row):
            yield number, row
        else:
            yield from _unwrapped(number, row, envelope)


def _is_envelope(value: object) -> bool:
    if not isinstance(value, dict) or has_field((key for key in value if key not in ("message", "note")), "text"):
        return False
    if "entities" in value and "relations" in value:
        return True
    lists = (value[key] for key in _ROW_LISTS - {"entities"} if key in value)
    return any(isinstance(inner, list) or _is_envelope(inner) for inner in lists)


def _holds_rows(key: str, envelope: Mapping[str, Any]) -> bool:
    # Beside Mem0's results, `relations` is its graph, which is derived from them.
    return key in _ROW_LISTS and not (key in ("relations", "entities") and "results" in envelope)


def _unwrapped(line: int, value: Any, envelope: dict[str, Any]) -> Iterator[Numbered]:
    """A row, or the rows of a page of results that stands where a row would."""
    if not isinstance(value, dict):
        yield line, value if isinstance(value, Unreadable) else Unreadable(_NOT_AN_OBJECT, value)
    elif _ROW_LISTS.isdisjoint(value) or not _is_envelope(value):
        yield line, value
    else:
        envelope.update({key: item for key, item in value.items() if key not in _ROW_LISTS})
        for key, inner in value.items():
            if _holds_rows(key, value) and (isinstance(inner, list) or _is_envelope(inner)):
                envelope["rows"] = key
                for row in inner if isinstance(inner, list) else [inner]:
                    yield from _unwrapped(line, _owned(row, value), envelope)


def _owned(row: Any, envelope: Mapping[str, Any]) -> Any:
    if not isinstance(row, dict):
        return row
    owners = _owner_keys(tuple(envelope))
    return row | {field: envelope[key] for field, key in owners if not has_field(row, field)}


@lru_cache(maxsize=16)
def _owner_keys(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(field, key) for field in _OWNERS if (key := find_column(keys, field))]


def _document_rows(file: TextFile, envelope: dict[str, Any]) -> Iterator[Numbered]:
    # An envelope may name its user after the rows, so a first walk collects what is around them.
    around: list[dict[str, Any]] = []
    if _start(file).startswith("{"):
        for _ in _walk(Scanner(file), around):
            pass
    for position, line, value in _walk(Scanner(file), []):
        if position is not None and position < len(around):
            envelope.update(around[position])
            value = _owned(value, around[position])
        yield from _unwrapped(line, value, envelope)


def _walk(scanner: Scanner, envelopes: list[dict[str, Any]]) -> Iterator[tuple[int | None, int, Any]]:
    """Each row with its envelope's position in `envelopes`, which this fills, and its line."""
    while opening := scanner.peek():
        if opening == "[":
            yield from ((None, line, value) for line, value in scanner.elements())
        elif opening == "{" and ((whole := scanner.peek_value()) is None or _is_envelope(whole)):
            envelopes.append({})
            position, first_line = len(envelopes) - 1, scanner.line
            yield from ((position, line, value) for line, value in _enveloped(scanner, envelopes[-1]))
            if "rows" not in envelopes[-1]:
                yield None, first_line, Unreadable(f"the row is not valid JSON, or {TOO_LONG}", "")
        else:
            yield None, scanner.line, scanner.value()
        scanner.take(",")


def _enveloped(scanner: Scanner, envelope: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    for key in scanner.object_keys():
        if _holds_rows(key, envelope) and scanner.peek() in "[{":
            envelope.update({"rows": key, key: None} if key != "rows" else {"rows": key})
            yield from scanner.elements() if scanner.peek() == "[" else _enveloped(scanner, envelope)
        else:
            value = scanner.value()
            if len(envelope) < _MAX_ENVELOPE_KEYS and key != "rows" and not isinstance(value, Unreadable):
                envelope[key] = value
