"""Mem0's history: its events, and the edits that a listing loaded earlier has missed.

The history has no user column, so each row finds its owner through the memory's id.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.conversion import Row
from memsync_pipeline.ingest.importers.mem0 import ORIGIN
from memsync_pipeline.ingest.normalize.fields import fields_of
from memsync_pipeline.ingest.normalize.values import as_prose, as_text, is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Source, Table, Unreadable, counted
from memsync_pipeline.ingest.spool import Spool
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import DEFAULT_ID
from memsync_pipeline.store import Store

_EVENT_TYPES = {"ADD": "created", "UPDATE": "updated", "DELETE": "deleted"}
_COLUMNS = {"memory_id": "source_id", "event": "type", "updated_at": "at", "new_memory": "text"}
_STORED_MEMORY = f"""SELECT {", ".join(fields_of("memories")[3:])} FROM memories
    WHERE tenant_id = :tenant_id AND user_id = :user_id AND source_id = :id"""


def matches(row: Row) -> bool:
    return "memory_id" in row and "event" in row and ("new_memory" in row or "old_memory" in row)


def sources(store: Store, name: str, table: Table, options: IngestOptions) -> Iterator[Source]:
    if options.complete:
        raise InvalidInput(f"{name} is Mem0's history, which names its deletes itself. Drop --complete.")
    with closing(_History(store, options)) as history:
        history.read(table)
        label = f"Mem0 history, {table.format}"
        yield Source(history.memories(), label, ORIGIN, "memories", _COLUMNS, amends=True)
        events = Source((), label, ORIGIN, "events", _COLUMNS)
        events.rows = history.events(events)
        yield events


class _History:
    """The rows wait in a spool; ids and digests, but no text, go to a private database."""

    def __init__(self, store: Store, options: IngestOptions) -> None:
        self._store, self._options = store, options
        self._rows: Spool[Numbered] = Spool(store.settings.home)
        self._index = sqlite3.connect("")
        self._index.executescript(
            """CREATE TABLE latest (id TEXT PRIMARY KEY, position INTEGER, deleted INTEGER, tenant TEXT, user TEXT);
            CREATE TABLE former_texts (digest BLOB PRIMARY KEY);"""
        )

    def close(self) -> None:
        self._rows.close()
        self._index.close()

    def read(self, table: Table) -> None:
        for position, (line, row) in enumerate(table.rows):
            try:
                self._rows.add((line, row if isinstance(row, Unreadable) else self._step(position, row)))
            except InvalidInput as error:
                # Without the texts: a DELETE row still holds what was erased.
                self._rows.add((line, Unreadable(f"the history row {error}", {"source_id": _id_of(row)})))
        with self._store.read() as db:
            owners = db.run(
                "SELECT tenant_id, user_id, source_id FROM loaded_memories "
                "WHERE origin = :origin AND tenant_id = :tenant",
                origin=ORIGIN,
                tenant=self._options.tenant or DEFAULT_ID,
            )
            self._index.executemany("UPDATE latest SET tenant = ?, user = ? WHERE id = ?", map(tuple, owners))

    def _step(self, position: int, row: Row) -> dict[str, Any]:
        kind = _EVENT_TYPES.get(str(row.get("event")).upper())
        if kind is None or is_blank(row.get("memory_id")):
            raise InvalidInput("lacks a memory_id, or an event of ADD, UPDATE or DELETE. Correct it.")
        memory_id = as_text(row["memory_id"])
        if not is_blank(former := row.get("old_memory")):
            self._index.execute(
                "INSERT OR IGNORE INTO former_texts VALUES (?)", [digest((memory_id, as_prose(former)))]
            )
        self._index.execute(
            "INSERT INTO latest VALUES (?, ?, ?, NULL, NULL) ON CONFLICT (id) "
            "DO UPDATE SET position = excluded.position, deleted = max(deleted, excluded.deleted)",
            (memory_id, position, kind == "deleted"),
        )
        return {
            "id": memory_id,
            "type": kind,
            "at": row.get("updated_at") or row.get("created_at"),
            "text": row.get("new_memory"),
            "created_at": row.get("created_at"),
        }

    def _latest(self, memory_id: str) -> tuple[int, bool, str | None, str | None]:
        query = "SELECT position, deleted, tenant, user FROM latest WHERE id = ?"
        position, deleted, tenant, user = self._index.execute(query, [memory_id]).fetchone()
        return position, bool(deleted), tenant, user

    def memories(self) -> Iterator[Numbered]:
        """The newest text of each live memory that is stored with an older one or, given --user, not at all."""
        with self._store.read() as db:
            for position, (line, step) in enumerate(self._rows):
                if isinstance(step, Unreadable):
                    continue
                last, deleted, tenant, user = self._latest(step["id"])
                if position != last or deleted:
                    continue
                memory = {"tenant_id": tenant, "user_id": user, "id": step["id"]}
                if user is None and self._options.user is not None:
                    yield line, memory | {"text": step["text"], "created_at": step["created_at"]}
                elif user is not None and step["type"] == "updated" and (stored := db.first(_STORED_MEMORY, **memory)):
                    former = [digest((step["id"], stored.text))]
                    if self._index.execute("SELECT 1 FROM former_texts WHERE digest = ?", former).fetchone():
                        yield line, memory | stored._asdict() | {"text": step["text"]}

    def events(self, source: Source) -> Iterator[Numbered]:
        for line, step in self._rows:
            if isinstance(step, Unreadable):
                yield line, step
                continue
            _, _, tenant, user = self._latest(step["id"])
            if user is None and self._options.user is None:
                source.skipped += 1
                continue
            owner = {"tenant_id": tenant, "user_id": user}
            yield line, owner | {"source_id": step["id"], "type": step["type"], "at": step["at"]}
        if source.skipped:
            source.notes.append(
                f"Skipped {counted(source.skipped, 'history row')} about memories whose user is unknown. Load a "
                "`get_all` listing into this tenant first or, if the whole history is one user's, pass --user."
            )


def _id_of(row: Row | Unreadable) -> object:
    return None if isinstance(row, Unreadable) else row.get("memory_id")
