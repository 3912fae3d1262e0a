"""Small pieces of SQL that the why plane's modules share."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model.fields import MAX_STORED_NESTING, check_json, is_uuid
from memsync_pipeline.model.scope import Scope, check_id
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.sets import chunks

Item = TypeVar("Item")

MAX_INTEGER = 2**63 - 1


def in_scope(scope: Scope) -> str:
    """A condition to run with `scope.key`."""
    return "tenant_id = :tenant_id" + ("" if scope.user_id is None else " AND user_id = :user_id")


def owned(scope: Scope, row: Row) -> bool:
    return row.tenant_id == scope.tenant_id and scope.user_id in (None, row.user_id)


def select_in(db: Db, sql: str, keys: Iterable[Any], /, **params: Any) -> list[Row]:
    """Run a query with `IN :keys`, for any number of keys."""
    return [row for chunk in chunks(list(keys)) for row in db.all(sql, keys=chunk, **params)]


def run_in(db: Db, sql: str, keys: Iterable[Any], /, **params: Any) -> int:
    """Run a statement with `IN :keys`; returns the number of rows that it changed."""
    return sum(db.run(sql, keys=chunk, **params).rowcount for chunk in chunks(list(keys)))


def insert_row(db: Db, table: str, columns: dict[str, Any]) -> Row:
    values = ", ".join(f":{name}" for name in columns)
    return db.all(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({values}) RETURNING *", **columns)[0]


def update_row(db: Db, table: str, key: str, row: Row, columns: dict[str, Any]) -> Row:
    settings = ", ".join(f"{name} = :{name}" for name in columns)
    sql = f"UPDATE {table} SET {settings} WHERE {key} = :key RETURNING *"
    return db.all(sql, key=getattr(row, key), **columns)[0]


def hold(db: Db, *name: str) -> None:
    """Keep other writers of this name out until the transaction ends. SQLite has only one writer anyway."""
    if not db.is_sqlite:
        db.run("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))", name=json.dumps(name))


def column_json(text: object, kind: type[Item]) -> Item:
    """A JSON column as a list or dict; empty if it holds anything else, as it may after plain SQL."""
    try:
        value = json.loads(text) if isinstance(text, str) else None
        check_json("column", value, MAX_STORED_NESTING)
    except (ValueError, RecursionError):
        return kind()
    return value if isinstance(value, kind) else kind()


def column_list(text: object) -> list[str]:
    """A JSON list of texts. As in enrichment, anything else counts as one text."""
    if not text or text in ("[]", "null"):
        return []
    return [str(item) for item in column_json(text, list)] or [column_text(text)]


def column_text(value: object) -> str:
    """SQLite lets plain SQL put bytes in a text column."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def rows_named(db: Db, table: str, scope: Scope, name: int | str) -> list[Row]:
    """The scope's rows of `memories` or `journal` with this UUID or source_id, or memories with this memory_id."""
    rows: list[Row] = []
    if isinstance(name, str):
        check_id("The id", name)
        rows += db.all(f"SELECT * FROM {table} WHERE {in_scope(scope)} AND source_id = :name", name=name, **scope.key)
        if is_uuid(name):
            rows += db.all(f"SELECT * FROM {table} WHERE uuid = :name", name=name.lower())
        if name.isascii() and name.isdigit():
            name = int(name)
    if isinstance(name, int) and table == "memories" and 0 < name <= MAX_INTEGER:
        rows += db.all("SELECT * FROM memories WHERE memory_id = :name", name=name)
    return list({row[0]: row for row in rows if owned(scope, row)}.values())


def only_row(rows: list[Row], scope: Scope, name: int | str, noun: str) -> Row:
    if not rows:
        raise NotFound(f"There is no {noun} {name!r} for {scope}. Check the id, the tenant and the user.")
    if len(rows) > 1:
        choices = ", ".join(f"{row.uuid} (user {row.user_id!r})" for row in rows[:5])
        raise InvalidInput(f"{name!r} names {len(rows)} records: {choices}. Give the user or the UUID.")
    return rows[0]


def writer_of(scope: Scope) -> str:
    if scope.user_id is None:
        raise InvalidInput("A new record needs a user. Name one.")
    return scope.user_id
