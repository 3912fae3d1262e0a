"""Which column holds which field."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, time
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.schemas import FIELDS
from memsync_pipeline.ingest.normalize.values import as_text, is_blank, load_json
from memsync_pipeline.ingest.options import Kind
from memsync_pipeline.ingest.source import Row

TIME_FIELDS = ("created_at", "at")
_TIMES = ("timestamp", "time", "datetime", "date", "ts")
OTHER_NAMES: dict[str, tuple[str, ...]] = {
    "tenant_id": ("tenant", "org_id", "organization_id", "organisation_id", "workspace_id"),
    "user_id": ("user", "end_user_id", "username", "uid"),
    "id": ("source_id", "memory_id", "uuid"),
    "text": ("content", "memory", "memory_text", "fact", "body", "message", "note"),
    "created_at": ("created", "created_on", "creation_date", "date_created", "create_time", *_TIMES, "at"),
    "tags": ("tag", "labels"),
    "source_id": ("memory_id", "id"),
    "type": ("event_type", "event", "action"),
    "at": ("occurred_at", "recalled_at", *_TIMES, "created_at"),
}
"""Common names of each field, best first."""
PROSE_NAMES = ("description", "review", "comment", "feedback", "review_text", "comments", "notes", "message_text")
"""These hold the text only where nothing else does. An event, an envelope or a profile may have them too."""

_CLOCK = re.compile(r"\d{1,2}([:.]\d\d([:.]\d\d(\.\d+)?)?(?![\d.])|\s*[ap]m\b)", re.ASCII | re.IGNORECASE)
_NOT_A_LETTER = re.compile(r"[\W_]+")
VECTORS = frozenset({"embedding", "embeddings", "vector"})


@lru_cache(maxsize=4096)
def plain_name(column: object) -> str:
    """`User ID`, `userId` and `user_id` are one name."""
    return _NOT_A_LETTER.sub("", str(column)).casefold()


@cache
def _names(field: str) -> frozenset[str]:
    return frozenset(plain_name(name) for name in (field, *OTHER_NAMES.get(field, ())))


def is_known_name(column: str) -> bool:
    return any(has_field([column], field) for field in (*FIELDS["memories"], *OTHER_NAMES))


def has_field(columns: Iterable[object], field: str) -> bool:
    return not {plain_name(column) for column in columns}.isdisjoint(_names(field))


def guess_kind(columns: set[str], mapped: Mapping[str, str]) -> Kind:
    """Rows with no text that point at a memory are events if they have a type, and otherwise recalls."""
    names = {plain_name(column) for column in columns}
    points_at_a_memory = "source_id" in mapped or names & {"sourceid", "memoryid"}
    if "text" in mapped or has_field(columns, "text") or not points_at_a_memory:
        return "memories"
    if "type" in mapped or has_field(columns, "type"):
        return "events"
    return "recalls" if {"at", "query"} & set(mapped) or names & {"at", "query", "recalledat"} else "memories"


def checked_map(kind: Kind, mapped: Mapping[str, str]) -> dict[str, str]:
    """`--map` by field. A pair written the other way round is accepted where only that makes sense."""
    fields = FIELDS[kind]
    checked = {}
    for field, column in mapped.items():
        if field not in fields and column in fields:
            field, column = column, field
        if field not in fields:
            raise InvalidInput(f"--map names {field!r}, which is not a field of {kind}. Use: {', '.join(fields)}.")
        checked[field] = column
    return checked


def find_column(columns: Iterable[str], wanted: str) -> str | None:
    alike = [column for column in columns if column == wanted or plain_name(column) == (plain_name(wanted) or None)]
    return wanted if wanted in alike else next(iter(alike), None)


def value_at(value: Any, path: Iterable[str]) -> Any:
    """Follow keys and list positions, also into a cell that holds JSON; None where the path leads nowhere."""
    for step in path:
        if isinstance(value, str | bytes):
            with suppress(InvalidInput):
                value = load_json(as_text(value))
        if isinstance(value, Mapping):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


class ColumnMap(NamedTuple):
    """How rows with one set of columns are read."""

    getters: dict[str, Callable[[Row], Any]]
    """What takes each field's value from a row."""
    fields: dict[str, str]
    """The field that each column, or path within one, is read as."""
    others: list[str]


def lay_out(kind: Kind, columns: tuple[str, ...], mapped: Mapping[str, str]) -> ColumnMap:
    layout = ColumnMap({}, {}, [column for column in columns if plain_name(column) not in VECTORS])

    def take(field: str, *paths: tuple[str, ...]) -> None:
        simple = len(paths) == len(paths[0]) == 1
        layout.getters[field] = itemgetter(paths[0][0]) if simple else partial(_joined, paths)
        layout.fields.update({".".join(map(str, path)): field for path in paths})
        layout.others[:] = [column for column in layout.others if (column,) not in paths]

    for field, wanted in mapped.items():
        parts = [wanted] if find_column(columns, wanted) else wanted.split("+")
        if paths := [path for part in parts if part and (path := _path(columns, part))]:
            take(field, *paths)
    for field in FIELDS[kind]:
        names = (field, *OTHER_NAMES.get(field, ()), *(PROSE_NAMES if field == "text" else ()))
        column = next(filter(None, (find_column(layout.others, name) for name in names)), None)
        if field in mapped or not column:
            continue
        take(field, (column,))
        if field in TIME_FIELDS and plain_name(column) == "time" and (day := find_column(layout.others, "date")):
            take(field, (day,))
            layout.getters[field] = partial(_day_and_time, day, column)
    return layout


def _path(columns: tuple[str, ...], wanted: str) -> tuple[str, ...] | None:
    if column := find_column(columns, wanted):
        return (column,)
    head, *steps = wanted.split(".")
    return (column, *steps) if (column := find_column(columns, head)) else None


def _joined(paths: tuple[tuple[str, ...], ...], row: Row) -> Any:
    """The value at one path, or those at several, each on a line of its own."""
    found = [value for path in paths if not is_blank(value := value_at(row, path))]
    if len(found) < 2:
        return next(iter(found), None)
    return "\n".join(", ".join(map(str, value)) if isinstance(value, list) else str(value) for value in found)


def _day_and_time(day_column: str, time_column: str, row: Row) -> Any:
    day, clock = row[day_column], row[time_column]
    if isinstance(clock, time) or (isinstance(clock, str) and _CLOCK.match(clock)):
        return None if is_blank(day) else f"{day.date() if isinstance(day, datetime) else day} {clock}"
    return day if is_blank(clock) else clock
