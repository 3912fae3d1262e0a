"""The statements that add, edit and delete memories. Files, servers, the dream tick and archives all end here.

`values` gives each column as SQL: a parameter for one memory, or a column of `rows`, which a load has staged.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.queries import run_in


def insert_memories(db: Db, values: Mapping[str, str], rows: str, at: str, /, **params: Any) -> Any:
    """`rows` is the rest of the statement, from its FROM on, and `at` the time that they count as stored."""
    sql = f"INSERT INTO memories ({', '.join(values)}, stored_at) SELECT {', '.join(values.values())}, :at {rows}"
    return db.run(sql, at=at, **params)


def edit_memories(db: Db, values: Mapping[str, str], rows: str, /, **params: Any) -> Any:
    """An edit raises the version and is dated now, unless it brings its own, as an archive's record does."""
    values = {"version": "memories.version + 1", "updated_at": ":now", **values}
    sql = f"UPDATE memories SET {', '.join(f'{name} = {value}' for name, value in values.items())} {rows}"
    return db.run(sql, now=to_stored(now()), **params)


def delete_memories(db: Db, memory_ids: Iterable[int] | str) -> int:
    """These, or those that a query gives. Returns how many there were."""
    if isinstance(memory_ids, str):
        return db.run(f"DELETE FROM memories WHERE memory_id IN ({memory_ids})").rowcount
    return run_in(db, "DELETE FROM memories WHERE memory_id IN :keys", memory_ids)


def insert_memory(db: Db, columns: Mapping[str, Any], at: str) -> Row:
    row: Row = insert_memories(db, _parameters(columns), "RETURNING *", at, **columns).one()
    return row


def edit_memory(db: Db, memory_id: int, columns: Mapping[str, Any]) -> Row:
    row: Row = edit_memories(
        db, _parameters(columns), "WHERE memory_id = :id RETURNING *", id=memory_id, **columns
    ).one()
    return row


def _parameters(columns: Iterable[str]) -> dict[str, str]:
    return {name: f":{name}" for name in columns}
