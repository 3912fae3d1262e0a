"""Insert the new memories of the staging table `incoming`, which are those without an outcome, in its order."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Db

MANY_ROWS = 1_000
INSERT_TRIGGERS = [
    "memories_inserting",
    "memories_replacing",
    "memories_inserted",
    "memories_awaited",
    "changes_queue_search",
]


def add_memories(db: Db, columns: str, count: int, stored_at: str) -> None:
    if db.is_sqlite and count >= MANY_ROWS and not _may_be_awaited(db):
        _add_and_log(db, columns, stored_at)
        return
    # On PostgreSQL an API write may take the id meanwhile. It then stands, as if it had come just after this one.
    conflict = "" if db.is_sqlite else "ON CONFLICT DO NOTHING"
    db.run(
        f"INSERT INTO memories ({columns}, stored_at) SELECT {columns}, :stored_at FROM incoming "
        f"WHERE outcome IS NULL ORDER BY position {conflict}",
        stored_at=stored_at,
    )


def _may_be_awaited(db: Db) -> bool:
    return bool(
        db.first("SELECT 1 FROM links LIMIT 1")
        and db.first("SELECT 1 FROM incoming i WHERE EXISTS (SELECT 1 FROM links WHERE tenant_id = i.tenant_id)")
    )


def _add_and_log(db: Db, columns: str, stored_at: str) -> None:
    """Write what the triggers would, a table at a time, which takes half as long as their row at a time.

    The keys are new and no edge waits for them, so only the two queues are left to fill.
    """
    newest = db.value("SELECT coalesce(max(memory_id), 0) FROM memories")
    added = "FROM memories WHERE memory_id > :newest ORDER BY memory_id"
    clock = f"{time.time_ns() // 10**6:012x}"
    with _without_triggers(db):
        # Version 7 UUIDs like the column's default, but with the clock read once. The rowid spares a sort.
        db.run(
            f"""INSERT INTO memories ({columns}, stored_at, uuid)
            SELECT {columns}, :stored_at, printf('%s-7%03x-%04x-%012x', :clock,
                (position >> 2) & 4095, 32768 | (random() & 16383), random() & 281474976710655)
            FROM incoming WHERE outcome IS NULL ORDER BY rowid""",
            stored_at=stored_at,
            clock=f"{clock[:8]}-{clock[8:]}",
        )
        # An error ends the whole transaction, and OR FAIL spares SQLite a copy of each page to undo just the statement.
        db.run(
            f"""INSERT OR FAIL INTO changes (tenant_id, user_id, op, row_id, linked, logged_at)
            SELECT tenant_id, user_id, 'insert', memory_id, meta IS NOT NULL, :now {added}""",
            newest=newest,
            now=to_stored(now()),
        )
        db.run(
            f"INSERT OR FAIL INTO search_queue (tenant_id, user_id, node) SELECT tenant_id, user_id, memory_id {added}",
            newest=newest,
        )


@contextmanager
def _without_triggers(db: Db) -> Iterator[None]:
    """They are back before the commit, or by the rollback, so no other connection ever finds them gone."""
    triggers = db.all(
        "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND name IN :names ORDER BY rowid",
        names=INSERT_TRIGGERS,
    )
    for name, _ in triggers:
        db.run(f"DROP TRIGGER {name}")
    yield
    for _, definition in triggers:
        db.connection.exec_driver_sql(definition)
