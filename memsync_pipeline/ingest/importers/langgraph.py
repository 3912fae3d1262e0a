"""LangGraph and LangMem stores: `search` results, and rows of the `store` table."""

from collections.abc import Iterator, Mapping
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.conversion import Memory, Skip, converted, short_id, stored_time
from memsync_pipeline.ingest.normalize.columns import OTHER_NAMES, find_column, has_field, plain_name
from memsync_pipeline.ingest.normalize.values import as_object, as_text, is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, RefusedFile, Row, Source, Table, Unreadable
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Store

_DEFAULT_CAPS = (10,)
_LABELS = frozenset(
    """memory memories usermemories user users profile profiles userprofile preference preferences userpreferences
    fact facts note notes episode episodes episodic semantic procedural triples instructions prompts todo todos
    chat chats history prefs settings context goals tasks knowledge summary summaries conversations""".split()  # noqa: SIM905
)
"""Parts of a namespace that say what it holds, and so are nobody's id."""


def matches(row: Row, table: Table) -> bool:
    is_item = "key" in row and "value" in row and ("namespace" in row or "prefix" in row)
    return (is_item and not has_field(row, "text")) or (not row and table.envelope.get("rows") == "items")


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    columns = {"key": "id", "value": "text", "created_at": "created_at"}
    applications: set[str] = set()
    leading_users: set[str] = set()

    def user_in(namespace: list[str]) -> str | None:
        """The one part that is no label or, after an application's name that never changes, the second."""
        if options.user_segment is not None or "user_id" in options.map:
            given = 2 if options.user_segment is None else options.user_segment
            places = [given - 1] if 0 < given <= len(namespace) else []
        else:
            taken = options.map.values()
            places = [n for n, part in enumerate(namespace) if plain_name(part) not in _LABELS]
            places = [n for n in places if f"namespace.{n}" not in taken]
            applications.update(namespace[:1] if places == [0, 1] else ())
            leading_users.update(namespace[:1] if places == [0] and len(namespace) > 1 else ())
            if applications and leading_users:  # ("ana", "memories") beside ("ana", "recipes")
                places = [0, 1]
            elif places == [0, 1] and len(applications) == 1:
                places = [1]
        if len(places) > 1:
            raise RefusedFile(
                f"{table.name}: the user may be part {' or '.join(str(n + 1) for n in places)} of a namespace. "
                "Nothing was loaded. Pass the part's number as --user-segment, or 0 if none is the user."
            )
        columns.update({f"namespace part {n + 1}": "user_id" for n in places})
        return namespace[places[0]] if places else None

    table.rows = map(_as_item, table.rows)
    # An overwrite resets `created_at` in the SQLite and in-memory stores.
    items = Source(table, "langgraph", columns=columns, keeps_first_time=True)
    yield converted(
        items, "LangGraph store", options, lambda row: _memory(row, user_in(row["namespace"])), _DEFAULT_CAPS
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


def _memory(item: Row, user: str | None) -> Iterator[Memory]:
    namespace, value = item["namespace"], item["value"]
    # A key is unique only within its namespace. In LangMem's default one it can stand alone.
    memory_id = item["key"] if namespace == ["memories", user] else f"{'.'.join(namespace)}/{item['key']}"
    text, rest = _text_of(value)
    memory = {
        "tenant_id": item.get("tenant_id"),
        "user_id": user,
        "id": short_id(memory_id),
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
    column = next(filter(None, (find_column(value, name) for name in ("text", *OTHER_NAMES["text"], "data"))), None)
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
