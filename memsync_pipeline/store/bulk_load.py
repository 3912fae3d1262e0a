"""Write frames of validated rows with set-based statements, and keep the ledger that makes loading again harmless."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import polars as pl

from memsync_pipeline.model.fields import new_uuid
from memsync_pipeline.model.memory import CONTENT_FIELDS
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.erased import LOCK
from memsync_pipeline.store.writes import delete_memories, edit_memories, insert_memories

Key = tuple[str, str, str]
KEY = ("tenant_id", "user_id", "source_id")
MANY_ROWS = 1_000
INSERT_TRIGGERS = [
    "memories_inserting",
    "memories_replacing",
    "memories_inserted",
    "memories_awaited",
    "changes_queue_search",
]

_KEYS = ", ".join(KEY)
_SQL_TYPES = {pl.String: "TEXT", pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT"}
_BUSY_SECONDS = 0.5
# A waiting SQLite writer retries every 0.1 s, and would seldom hit the gap between two transactions.
_PAUSE_SECONDS = 0.11


class LoadTransactions:
    """The transactions of one load, between which erasures and other writers get their turn."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._busy_seconds = 0.0

    @contextmanager
    def begin(self) -> Iterator[Db]:
        if self._store.is_sqlite and self._busy_seconds > _BUSY_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._busy_seconds = 0
        with self._store.lock(LOCK), self._store.write() as db:
            started = time.monotonic()
            yield db
        self._busy_seconds += time.monotonic() - started


def _same_key(one: str, other: str) -> str:
    return " AND ".join(f"{one}.{column} = {other}.{column}" for column in KEY)


def _deletes(event: str, memory: str) -> str:
    """A memory created after the event is a new one under an old id."""
    return f"{event}.type = 'deleted' AND NOT coalesce({memory}.created_at > {event}.at, FALSE)"


@contextmanager
def _staged(db: Db, table: str, frame: pl.DataFrame) -> Iterator[None]:
    frame = frame.with_columns(position=pl.int_range(pl.len()))
    columns = {name: _SQL_TYPES[type(dtype)] for name, dtype in frame.schema.items()}
    with db.staged(table, columns, frame.iter_rows()):
        yield


def write_memories(
    db: Db, frame: pl.DataFrame, origin: str, stored_at: str, *, keeps_first_time: bool, amends: bool
) -> Counter[str]:
    """Apply rows with distinct keys, and count them as added, edited, deleted, unchanged or deleted_earlier.

    `keeps_first_time` leaves a stored `created_at` alone, and `amends` the ledger's entry.
    """
    editable = [name for name in CONTENT_FIELDS if name != "created_at" or not keeps_first_time]
    same = "IS" if db.is_sqlite else "IS NOT DISTINCT FROM"
    loaded = "FALSE" if amends else f"{_same_key('l', 'incoming')} AND l.row_hash = incoming.row_hash"
    deleted = f"events e WHERE {_same_key('e', 'incoming')} AND e.origin = 'source' AND {_deletes('e', 'incoming')}"
    stored = f"memories m WHERE {_same_key('m', 'incoming')}"
    uuids = pl.Series("uuid", [new_uuid() for _ in range(len(frame))])
    rows = frame.select(*KEY, *CONTENT_FIELDS, "row_hash", uuids, outcome=pl.lit(None, pl.String))
    with _staged(db, "incoming", rows):
        sql = f"DELETE FROM incoming WHERE EXISTS (SELECT 1 FROM loaded_memories l WHERE {loaded} AND origin = :origin)"
        counts = Counter(unchanged=db.run(sql, origin=origin).rowcount)
        # A new row, the most common by far, is left without an outcome.
        db.run(
            f"""UPDATE incoming SET outcome = CASE
                WHEN EXISTS (SELECT 1 FROM loaded_memories l WHERE {loaded}) THEN 'unchanged'
                WHEN EXISTS (SELECT 1 FROM {deleted}) THEN 'deleted_earlier'
                ELSE (
                    SELECT CASE WHEN {" AND ".join(f"m.{name} {same} incoming.{name}" for name in editable)}
                    THEN 'unchanged' ELSE 'edited' END FROM {stored})
                END
            WHERE EXISTS (SELECT 1 FROM {stored}) OR EXISTS (SELECT 1 FROM loaded_memories l WHERE {loaded})
                OR EXISTS (SELECT 1 FROM {deleted})"""
        )
        outcomes = db.all("SELECT outcome, count(*) AS n FROM incoming WHERE outcome IS NOT NULL GROUP BY outcome")
        counts.update({row.outcome: row.n for row in outcomes})
        counts["added"] = len(frame) - counts.total()
        if counts["added"]:
            _insert_new(db, counts["added"], stored_at)
        if counts["edited"]:
            edits = f"FROM ({_stored_rows('o.*, m.memory_id', 'edited')}) i WHERE memories.memory_id = i.memory_id"
            edit_memories(db, {name: f"i.{name}" for name in editable}, edits)
        if counts["deleted_earlier"]:
            counts["deleted"] = delete_memories(db, _stored_rows("m.memory_id", "deleted_earlier"))
            counts["deleted_earlier"] -= counts["deleted"]
        db.run(
            f"""INSERT INTO loaded_memories ({_KEYS}, row_hash, origin)
            SELECT {_KEYS}, row_hash, :origin FROM incoming WHERE TRUE ON CONFLICT ({_KEYS})
            DO {"NOTHING" if amends else "UPDATE SET row_hash = excluded.row_hash, origin = excluded.origin"}""",
            origin=origin,
        )
        # A rejected memory counts as corrected once a new version of it loads, from whichever file.
        if db.first("SELECT 1 FROM rejected_rows LIMIT 1"):
            db.run(f"DELETE FROM rejected_rows WHERE kind = 'memories' AND ({_KEYS}) IN (SELECT {_KEYS} FROM incoming)")
    return counts


def _stored_rows(columns: str, outcome: str) -> str:
    return f"""SELECT {columns} FROM incoming o CROSS JOIN memories m
        WHERE {_same_key("m", "o")} AND o.outcome = '{outcome}'"""


def _insert_new(db: Db, count: int, stored_at: str) -> None:
    values = {name: name for name in (*KEY, *CONTENT_FIELDS, "uuid")}
    # On PostgreSQL an API write may take the id meanwhile. It then stands, as if it had come just after this one.
    order = "rowid" if db.is_sqlite else "position ON CONFLICT DO NOTHING"
    awaited = "SELECT 1 FROM incoming i WHERE EXISTS (SELECT 1 FROM links WHERE tenant_id = i.tenant_id)"
    with _logged_as_a_set(db) if db.is_sqlite and count >= MANY_ROWS and not db.first(awaited) else nullcontext():
        insert_memories(db, values, f"FROM incoming WHERE outcome IS NULL ORDER BY {order}", stored_at)


@contextmanager
def _logged_as_a_set(db: Db) -> Iterator[None]:
    """Fill the two queues a table at a time, in place of the insert triggers, for new keys that no edge waits for.

    With the triggers, loading 100,000 rows took 22% more CPU time (8.5 s against 7.0 s). They are back before the
    commit, or by the rollback, so no other connection ever finds them gone.
    """
    newest = db.value("SELECT coalesce(max(memory_id), 0) FROM memories")
    triggers = db.all("SELECT name, sql FROM sqlite_master WHERE name IN :names ORDER BY rowid", names=INSERT_TRIGGERS)
    for name, _ in triggers:
        db.run(f"DROP TRIGGER {name}")
    yield
    added = "FROM memories WHERE memory_id > :newest ORDER BY memory_id"
    db.run(
        f"""INSERT INTO changes (tenant_id, user_id, op, row_id, linked, logged_at)
        SELECT tenant_id, user_id, 'insert', memory_id, meta IS NOT NULL, :now {added}""",
        newest=newest,
        now=to_stored(now()),
    )
    db.run(
        f"INSERT INTO search_queue (tenant_id, user_id, node) SELECT tenant_id, user_id, memory_id {added}",
        newest=newest,
    )
    for _, definition in triggers:
        db.connection.exec_driver_sql(definition)


def write_activity(db: Db, table: str, fields: Sequence[str], frame: pl.DataFrame) -> Counter[str]:
    """Append the `events` or `recalls` that are new. `occurrence` numbers the equal rows of one file."""
    staging, columns, marks = f"incoming_{table}", ", ".join(fields), f"{_KEYS}, row_hash, occurrence"
    with _staged(db, staging, frame.select(*fields, "row_hash", "occurrence")):
        known = db.run(
            f"""DELETE FROM {staging} WHERE EXISTS (
                SELECT 1 FROM loaded_activity l WHERE {_same_key("l", staging)}
                    AND l.row_hash = {staging}.row_hash AND l.occurrence = {staging}.occurrence)"""
        ).rowcount
        counts = Counter(added=len(frame) - known, unchanged=known)
        db.run(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {staging} ORDER BY position")
        db.run(f"INSERT INTO loaded_activity ({marks}) SELECT {marks} FROM {staging}")
        if table == "events":
            # The events are in already, so the delete trigger logs none of its own.
            named = f"FROM {staging} e CROSS JOIN memories m WHERE {_same_key('m', 'e')} AND {_deletes('e', 'm')}"
            counts["deleted"] = delete_memories(db, f"SELECT m.memory_id {named}")
    return counts


def delete_loaded(db: Db, keys: Sequence[Key], origin: str) -> int:
    """Delete those of these memories that came from `origin`, and forget their rows, so that they can return."""
    with db.staged("missing", dict.fromkeys(KEY, "TEXT"), keys):
        db.run(
            f"""DELETE FROM missing WHERE NOT EXISTS (
                SELECT 1 FROM loaded_memories l WHERE {_same_key("l", "missing")} AND l.origin = :origin)""",
            origin=origin,
        )
        listed = f"({_KEYS}) IN (SELECT {_KEYS} FROM missing)"
        db.run(f"DELETE FROM loaded_memories WHERE {listed}")
        return delete_memories(db, f"SELECT memory_id FROM memories WHERE {listed}")


def loaded_users(db: Db, origin: str) -> set[Scope]:
    sql = "SELECT DISTINCT tenant_id, user_id FROM loaded_memories WHERE origin = :origin"
    return {Scope(*row) for row in db.all(sql, origin=origin)}


def loaded_keys(db: Db, user: Scope, origin: str) -> list[Key]:
    """The user's live memories that came from `origin`."""
    sql = f"""SELECT l.source_id FROM loaded_memories l JOIN memories m ON {_same_key("m", "l")}
        WHERE l.tenant_id = :tenant_id AND l.user_id = :user_id AND l.origin = :origin"""
    return [(user.tenant_id, user.key["user_id"], name) for name in db.column(sql, origin=origin, **user.key)]
