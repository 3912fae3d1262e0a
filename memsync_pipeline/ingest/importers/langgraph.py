"""LangGraph and LangMem stores: `search` results, and rows of the `store` table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.conversion import Row, Skip, converted, stored_time
from memsync_pipeline.ingest.normalize.columns import has_field, lay_out
from memsync_pipeline.ingest.normalize.values import as_object, as_text, is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Source, Table, Unreadable
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import MAX_ID_LENGTH
from memsync_pipeline.model.times import now, to_stored

_DEFAULT_CAPS = (10,)
_DEFAULT_SEGMENT = 2


def matches(row: Row) -> bool:
    return "key" in row and "value" in row and ("namespace" in row or "prefix" in row) and not has_field(row, "text")


def source(table: Table, options: IngestOptions) -> Source:
    segment = _DEFAULT_SEGMENT if options.user_segment is None else options.user_segment
    columns = {"key": "id", "value": "text", "created_at": "created_at"}
    if segment:
        columns[f"namespace part {segment}"] = "user_id"
    # An overwrite resets `created_at` in the SQLite and in-memory stores.
    items = Source((), f"LangGraph store, {table.format}", "langgraph", columns=columns, keeps_first_time=True)
    caps = _DEFAULT_CAPS if table.format.startswith("JSON") else ()
    return converted(
        replace(table, rows=map(_as_item, table.rows)), options, lambda row: _memory(row, segment), items, caps
    )


def _as_item(numbered: Numbered) -> Numbered:
    """A row of the SQL table in the shape of a search result, so that --map paths fit both."""
    line, row = numbered
    if isinstance(row, Unreadable):
        return numbered
    namespace = row.get("namespace", row.get("prefix"))
    try:
        parts = namespace if isinstance(namespace, list | tuple) else as_text(namespace).split(".")
        item = {"namespace": list(map(as_text, parts)), "key": as_text(row.get("key"))}
        return line, {**row, **item, "value": as_object(row.get("value"))}
    except InvalidInput:
        return line, Unreadable("the item lacks a namespace, a key, or an object as its value. Correct it.", row)


def _memory(item: Row, segment: int) -> Iterator[dict[str, Any]]:
    namespace, value = item["namespace"], item["value"]
    user = namespace[segment - 1] if 0 < segment <= len(namespace) else None
    # A key is unique only within its namespace. In LangMem's default one it can stand alone.
    memory_id = item["key"] if namespace == ["memories", user] else f"{'.'.join(namespace)}/{item['key']}"
    text, rest = _text_of(value)
    memory = {
        "tenant_id": item.get("tenant_id"),
        "user_id": user,
        "id": memory_id if len(memory_id) <= MAX_ID_LENGTH else digest(memory_id).hex(),
        "text": text,
        "created_at": item.get("created_at"),
        "metadata": rest | {"namespace": namespace},
    }
    expiry = stored_time(item.get("expires_at"))
    if expiry and expiry < to_stored(now()):
        raise Skip("past their time to live.", memory)
    yield memory


def _text_of(value: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The text in a value, and its other keys. A profile, which has no one text, is written out key by key."""
    column = next(
        (column for field, column, _ in lay_out("memories", tuple(value), {}).fields if field == "text"), None
    )
    column = column or ("data" if "data" in value else None)
    rest = {key: inner for key, inner in value.items() if key != column}
    if column is not None and isinstance(value[column], str):
        return value[column], rest
    if column is not None and isinstance(value[column], Mapping):
        text, inner_rest = _text_of(value[column])
        return text, rest | inner_rest
    facts = [f"{key.replace('_', ' ')}: {words}" for key, inner in sorted(value.items()) if (words := _words(inner))]
    return "; ".join(facts) or None, {}


def _words(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {words}" for key, inner in sorted(value.items()) if (words := _words(inner)))
    if isinstance(value, list):
        return ", ".join(filter(None, map(_words, value)))
    return "" if is_blank(value) else str(value)
