"""The second pass of a load: one chunk of valid rows into the store, with set-based statements."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from memsync_pipeline.ingest.adding import add_memories
from memsync_pipeline.ingest.normalize.fields import Columns, fields_of
from memsync_pipeline.ingest.options import Kind
from memsync_pipeline.ingest.source import Source
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Db

Rows = Sequence[Sequence[Any]]

_KEY = ("tenant_id", "user_id", "source_id")
_KEY_LIST = ", ".join(_KEY)
_CONTENT = fields_of("memories")[len(_KEY) :]


def _same_key(one: str, other: str) -> str:
    return " AND ".join(f"{one}.{column} = {other}.{column}" for column in _KEY)


def _deletes(event: str, memory: str) -> str:
    """A memory created after the event is a new one under an old id."""
    return f"{event}.type = 'deleted' AND NOT coalesce({memory}.created_at > {event}.at, FALSE)"


def _staging_columns(kind: Kind, *extra: str) -> dict[str, str]:
    content = {field: "DOUBLE PRECISION" if field == "importance" else "TEXT" for field in fields_of(kind)[len(_KEY) :]}
    return {**dict.fromkeys(_KEY, "TEXT"), **content, **dict.fromkeys(extra, "BIGINT"), "position": "BIGINT"}


@contextmanager
def _staged(db: Db, table: str, definition: dict[str, str], columns: Columns) -> Iterator[None]:
    """Each row's position follows its values, and further columns stay null."""
    named = dict(zip(definition, (*columns, range(len(columns[0]))), strict=False))
    # Python's sqlite3 is several times slower to bind None than a value, and most files leave most fields empty.
    filled = {name: values for name, values in named.items() if any(value is not None for value in values)}
    with db.staged(table, definition, ()):
        if filled:
            db.insert(table, list(filled), zip(*filled.values(), strict=True))
            if not db.is_sqlite:
                db.run(f"ANALYZE {table}")
        yield


def write_memories(db: Db, rows: Columns, source: Source, started_at: str) -> Counter[str]:
    """Apply rows with distinct keys, and count them as added, edited, deleted, unchanged or deleted_earlier.

    Every chunk of a load is stored as of its start, by which the feed knows that a first load is still arriving.
    """
    columns = _staging_columns("memories", "row_hash") | {"outcome": "TEXT", "memory_id": "BIGINT"}
    editable = [name for name in _CONTENT if name != "created_at" or not source.keeps_first_time]
    same = "IS" if db.is_sqlite else "IS NOT DISTINCT FROM"
    loaded = "FALSE" if source.amends else f"{_same_key('l', 'incoming')} AND l.row_hash = incoming.row_hash"
    on_record = "NOTHING" if source.amends else "UPDATE SET row_hash = excluded.row_hash, origin = excluded.origin"
    deleted = f"events e WHERE {_same_key('e', 'incoming')} AND e.origin = 'source' AND {_deletes('e', 'incoming')}"
    with _staged(db, "incoming", columns, rows):
        unchanged = db.run(
            f"""DELETE FROM incoming WHERE EXISTS (
                SELECT 1 FROM loaded_memories l WHERE {loaded} AND l.origin = :origin)""",
            origin=source.origin,
        ).rowcount
        # A new row, the most common by far, is left without an outcome.
        db.run(
            f"""UPDATE incoming SET
                memory_id = (SELECT m.memory_id FROM memories m WHERE {_same_key("m", "incoming")}),
                outcome = CASE
                    WHEN EXISTS (SELECT 1 FROM loaded_memories l WHERE {loaded}) THEN 'unchanged'
                    WHEN EXISTS (SELECT 1 FROM {deleted}) THEN 'deleted_earlier'
                    ELSE (
                        SELECT CASE WHEN {" AND ".join(f"m.{name} {same} incoming.{name}" for name in editable)}
                            THEN 'unchanged' ELSE 'edited' END
                        FROM memories m WHERE {_same_key("m", "incoming")})
                END
            WHERE EXISTS (SELECT 1 FROM memories m WHERE {_same_key("m", "incoming")})
                OR EXISTS (SELECT 1 FROM loaded_memories l WHERE {loaded})
                OR EXISTS (SELECT 1 FROM {deleted})"""
        )
        outcomes = db.all("SELECT outcome, count(*) AS n FROM incoming WHERE outcome IS NOT NULL GROUP BY outcome")
        counts = Counter({row.outcome: row.n for row in outcomes})
        counts["unchanged"] += unchanged
        counts["added"] = len(rows[0]) - counts.total()
        if counts["added"]:
            add_memories(db, ", ".join((*_KEY, *_CONTENT)), counts["added"], started_at)
        if counts["edited"]:
            _edit_memories(db, editable)
        if counts["deleted_earlier"]:
            counts["deleted"] = db.run(
                "DELETE FROM memories WHERE memory_id IN "
                "(SELECT memory_id FROM incoming WHERE outcome = 'deleted_earlier')"
            ).rowcount
            counts["deleted_earlier"] -= counts["deleted"]
        db.run(
            f"""INSERT INTO loaded_memories ({_KEY_LIST}, row_hash, origin)
            SELECT {_KEY_LIST}, row_hash, :origin FROM incoming WHERE TRUE
            ON CONFLICT ({_KEY_LIST}) DO {on_record}""",
            origin=source.origin,
        )
        _clear_corrected(db)
    return counts


def _edit_memories(db: Db, editable: list[str]) -> None:
    db.run(
        f"""UPDATE memories SET {", ".join(f"{name} = incoming.{name}" for name in editable)},
            version = memories.version + 1, updated_at = :now
        FROM incoming WHERE incoming.outcome = 'edited' AND memories.memory_id = incoming.memory_id""",
        now=to_stored(now()),
    )


def write_activity(db: Db, kind: Kind, rows: Columns) -> Counter[str]:
    """Append the events or recalls that are new. Each row ends with its hash and its occurrence."""
    table = f"incoming_{kind}"
    columns = ", ".join(fields_of(kind))
    staging = _staging_columns(kind, "row_hash", "occurrence")
    with _staged(db, table, staging, rows):
        known = db.run(
            f"""DELETE FROM {table} WHERE EXISTS (
                SELECT 1 FROM loaded_activity l
                WHERE {_same_key("l", table)} AND l.row_hash = {table}.row_hash
                    AND l.occurrence = {table}.occurrence)"""
        ).rowcount
        counts = Counter(added=len(rows[0]) - known, unchanged=known)
        db.run(f"INSERT INTO {kind} ({columns}) SELECT {columns} FROM {table} ORDER BY position")
        db.run(
            f"INSERT INTO loaded_activity ({_KEY_LIST}, row_hash, occurrence) "
            f"SELECT {_KEY_LIST}, row_hash, occurrence FROM {table}"
        )
        if kind == "events":
            # The events are in already, so the delete trigger logs none of its own.
            counts["deleted"] = db.run(
                f"""DELETE FROM memories WHERE memory_id IN (
                    SELECT m.memory_id FROM {table} e CROSS JOIN memories m
                    WHERE {_same_key("m", "e")} AND {_deletes("e", "m")})"""
            ).rowcount
    return counts


def _clear_corrected(db: Db) -> None:
    """A rejected memory counts as corrected once a new version of it loads, from whichever file."""
    if db.first("SELECT 1 FROM rejected_rows LIMIT 1"):
        db.run(
            f"DELETE FROM rejected_rows WHERE kind = 'memories' AND ({_KEY_LIST}) IN (SELECT {_KEY_LIST} FROM incoming)"
        )


def delete_missing(db: Db, keys: Rows, origin: str) -> int:
    """Delete memories that their source no longer has, and forget their rows, so that they can return."""
    with db.staged("missing", dict.fromkeys(_KEY, "TEXT"), map(tuple, keys)):
        db.run(
            f"""DELETE FROM missing WHERE NOT EXISTS (
                SELECT 1 FROM loaded_memories l WHERE {_same_key("l", "missing")} AND l.origin = :origin)""",
            origin=origin,
        )
        listed = f"({_KEY_LIST}) IN (SELECT {_KEY_LIST} FROM missing)"
        db.run(f"DELETE FROM loaded_memories WHERE {listed}")
        deleted = db.run(f"DELETE FROM memories WHERE {listed}").rowcount
    return deleted
