"""Which column holds which field."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.fields import fields_of
from memsync_pipeline.ingest.normalize.values import load_json
from memsync_pipeline.ingest.options import Kind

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
    return any(has_field([column], field) for field in (*fields_of("memories"), *OTHER_NAMES))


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
    fields = fields_of(kind)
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
                value = load_json(value)
        if isinstance(value, Mapping):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


class Layout(NamedTuple):
    """How rows with one set of columns are read."""

    fields: list[tuple[str, str, tuple[str, ...]]]
    """Each field with its column and the path within that column's value."""
    others: list[str]
    day: str | None
    """The column `date`, where the time field is read from `time`, which may hold the time of day alone."""


def lay_out(kind: Kind, columns: tuple[str, ...], mapped: Mapping[str, str]) -> Layout:
    fields: list[tuple[str, str, tuple[str, ...]]] = []
    free = list(columns)
    for field, wanted in mapped.items():
        if not wanted:
            continue
        head, *path = wanted.split(".")
        if (column := find_column(columns, wanted)) is not None:
            fields.append((field, column, ()))
            free = [other for other in free if other != column]
        elif (column := find_column(columns, head)) is not None:
            fields.append((field, column, tuple(path)))
    for field in fields_of(kind):
        candidates = (find_column(free, name) for name in (field, *OTHER_NAMES.get(field, ())))
        if field not in mapped and (column := next(filter(None, candidates), None)):
            fields.append((field, column, ()))
            free.remove(column)
    day = None
    if any(field in TIME_FIELDS and field not in mapped and plain_name(name) == "time" for field, name, _ in fields):
        day = find_column(free, "date")
    return Layout(fields, [column for column in free if column != day and plain_name(column) not in VECTORS], day)
