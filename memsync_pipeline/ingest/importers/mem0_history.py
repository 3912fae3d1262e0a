"""Mem0's history: its events, and the edits that a listing loaded earlier has missed.

The history has no user column, so each row finds its owner through the memory's id.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.values import as_id, as_prose, is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Row, Source, Table, Unreadable, counted
from memsync_pipeline.ingest.spool import Spool
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.memory import CONTENT_FIELDS
from memsync_pipeline.model.scope import DEFAULT_ID
from memsync_pipeline.store import Store

ORIGIN = "mem0"
_EVENT_TYPES = {"ADD": "created", "UPDATE": "updated", "DELETE": "deleted"}
_COLUMNS = {"memory_id": "source_id", "event": "type", "updated_at": "at", "new_memory": "text"}
_OWNERS = "SELECT source_id, user_id FROM loaded_memories WHERE origin = :origin AND tenant_id = :tenant"
_STORED_MEMORY = f"""SELECT {", ".join(CONTENT_FIELDS)} FROM memories
    WHERE tenant_id = :tenant AND user_id = :user_id AND source_id = :id"""


def matches(row: Row) -> bool:
    return "memory_id" in row and "event" in row and ("new_memory" in row or "old_memory" in row)


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    if options.complete:
        raise InvalidInput(f"{table.name} is Mem0's history, which names its deletes itself. Drop --complete.")
    tenant = options.tenant or DEFAULT_ID
    with store.read() as db:
        owners = {row.source_id: row.user_id for row in db.all(_OWNERS, origin=ORIGIN, tenant=tenant)}
    newest: dict[str, int | None] = {}  # the position of each memory's last step, or None once it is deleted
    former_texts: set[bytes] = set()

    def memories() -> Iterator[Numbered]:
        """The newest text of each live memory that is stored with an older one or, given --user, not at all."""
        with store.read() as db:
            for position, (line, step) in enumerate(steps):
                if isinstance(step, Unreadable) or newest[step["id"]] != position:
                    continue
                memory = {"user_id": owners.get(step["id"]), "id": step["id"]}
                if memory["user_id"] is None and options.user is not None:
                    yield line, memory | {"text": step["text"], "created_at": step["created_at"]}
                elif memory["user_id"] is not None and step["type"] == "updated":
                    stored = db.first(_STORED_MEMORY, tenant=tenant, **memory)
                    if stored and digest((step["id"], stored.text)) in former_texts:
                        yield line, memory | stored._asdict() | {"text": step["text"]}

    def events() -> Iterator[Numbered]:
        for line, step in steps:
            if isinstance(step, Unreadable):
                yield line, step
            elif user := owners.get(step["id"], options.user):
                yield line, {"user_id": user, "source_id": step["id"], "type": step["type"], "at": step["at"]}
            else:
                history.skipped += 1
        if history.skipped:
            table.notes.append(
                f"Skipped {counted(history.skipped, 'history row')} about memories whose user is unknown. Load a "
                "`get_all` listing into this tenant first or, if the whole history is one user's, pass --user."
            )

    with closing(Spool[Numbered](store.settings.home)) as steps:
        for position, (line, row) in enumerate(table.rows):
            step = row if isinstance(row, Unreadable) else _step(row)
            steps.add((line, step))
            if not isinstance(step, Unreadable):
                is_deleted = step["type"] == "deleted" or newest.get(step["id"], 0) is None
                newest[step["id"]] = None if is_deleted else position
                former_texts.add(step["former"])
        table.format = f"Mem0 history, {table.format}"
        yield Source(replace(table, rows=memories()), ORIGIN, "memories", _COLUMNS, amends=True)
        yield (history := Source(replace(table, rows=events()), ORIGIN, "events", _COLUMNS))


def _step(row: Row) -> Row | Unreadable:
    """Without the former text, also where the row is broken: a DELETE row still holds what was erased."""
    try:
        kind = _EVENT_TYPES.get(str(row.get("event")).upper())
        if kind is None or is_blank(row.get("memory_id")):
            raise InvalidInput("lacks a memory_id, or an event of ADD, UPDATE or DELETE. Correct it.")
        name = as_id(row["memory_id"])
        return {
            "id": name,
            "type": kind,
            "at": row.get("updated_at") or row.get("created_at"),
            "text": row.get("new_memory"),
            "created_at": row.get("created_at"),
            "former": digest((name, as_prose(row.get("old_memory") or ""))),
        }
    except InvalidInput as error:
        return Unreadable(f"the history row {error}", {"source_id": row.get("memory_id")})
