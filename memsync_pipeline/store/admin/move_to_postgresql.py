"""Copy a SQLite store into an empty PostgreSQL database, in one transaction."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.database import STORE_FILE, Database
from memsync_pipeline.store.migrations.upgrade import VERSION_TABLE, ensure_current, stored_revision

BATCH_BYTES = 4_000_000
_VALUE_BYTES = 50
"""About what Python spends on a value besides its content."""

_KINDS = {str: "text", int: "a whole number", float: "a number", bytes: "a blob"}
_UNDECODED = re.compile("[\udc80-\udcff]")


class TableLayout(NamedTuple):
    name: str
    columns: dict[str, type]
    key: list[str]
    """What names a row in SQLite."""
    serial: str | None


def move_store(settings: Settings, on_table: Callable[[str, int], None] = lambda *_: None) -> dict[str, int]:
    """From the file in `settings.home` to `settings.database_url`. Returns the rows of each table.

    The file is left as it is, and its writers wait meanwhile.
    """
    if settings.database_url is None:
        raise InvalidInput("Name the PostgreSQL database to move to, as the argument or in MEMSYNC_DATABASE_URL.")
    if not (settings.home / STORE_FILE).exists():
        raise InvalidInput(f"{settings.home} has no {STORE_FILE} to move. Set MEMSYNC_HOME to the folder that has it.")
    target = Database(settings)
    try:
        with Store(settings.model_copy(update={"database_url": None})) as source:
            _prepare(target)
            with source.write() as old, target.write() as new:
                return _copy(old, new, on_table)
    finally:
        target.close()


def _prepare(target: Database) -> None:
    with target.read() as db:
        tables = sa.inspect(db.connection).get_table_names()
    if tables and stored_revision(target) is None:
        raise InvalidInput(f"{target.address} holds other tables, such as {min(tables)}. Name an empty database.")
    ensure_current(target)


def _copy(old: Db, new: Db, on_table: Callable[[str, int], None]) -> dict[str, int]:
    tables = _tables(old, new)
    new.run(f"LOCK TABLE {', '.join(table.name for table in tables)}")
    for table in tables:
        if new.first(f"SELECT 1 FROM {table.name} LIMIT 1"):
            raise InvalidInput(
                f"The database already holds a store with data (in {table.name}). Nothing was moved. "
                "Name an empty database."
            )
    # Bad bytes must get as far as the check that names their row.
    sqlite: Any = old.connection.connection.driver_connection
    sqlite.text_factory = lambda data: data.decode(errors="surrogateescape")
    counts = {}
    for table in tables:
        # The change log is copied as it stands, so the copy must add nothing to it. A table's owner may do this.
        new.run(f"ALTER TABLE {table.name} DISABLE TRIGGER USER")
        counts[table.name] = sum(_insert(new, table, batch) for batch in _batches(old, table))
        new.run(f"ALTER TABLE {table.name} ENABLE TRIGGER USER")
        if table.serial:
            # SQLite's counter also covers rows that were deleted since.
            counter = old.value("SELECT seq FROM sqlite_sequence WHERE name = :name", name=table.name)
            highest = old.value(f"SELECT max({table.serial}) FROM {table.name}")
            new.run(f"ALTER TABLE {table.name} ALTER {table.serial} RESTART WITH {max(counter or 0, highest or 0) + 1}")
        if counts[table.name]:
            new.run(f"ANALYZE {table.name}")
            on_table(table.name, counts[table.name])
    return counts


def _tables(old: Db, new: Db) -> list[TableLayout]:
    source, target = sa.inspect(old.connection), sa.inspect(new.connection)
    known = set(target.get_table_names())
    tables = []
    for name in sorted(set(source.get_table_names()) - {VERSION_TABLE}):
        columns = target.get_columns(name) if name in known else []
        types = {column["name"]: column["type"].python_type for column in columns}
        if extra := {column["name"] for column in source.get_columns(name)} - types.keys():
            what = f"column {name}.{min(extra)}" if types else f"table {name}"
            raise InvalidInput(
                f"{STORE_FILE} has the {what}, which is no part of a store and would be left behind. "
                "Nothing was moved. Save it elsewhere, drop it, and run the command again."
            )
        key = source.get_pk_constraint(name)["constrained_columns"] or ["rowid"]
        serial = next((column["name"] for column in columns if column.get("identity")), None)
        tables.append(TableLayout(name, types, key, serial))
    return tables


def _batches(old: Db, table: TableLayout) -> Iterator[list[Sequence[Any]]]:
    """Rows of the columns and then the key."""
    batch, size = list[Sequence[Any]](), 0
    for row in old.run(f"SELECT {', '.join([*table.columns, *table.key])} FROM {table.name}"):
        for (column, kind), value in zip(table.columns.items(), row, strict=False):
            if fault := _fault(value, kind):
                raise _refusal(table, row, f"its {column} {fault}")
            size += _VALUE_BYTES + (len(value) if isinstance(value, str | bytes) else 0)
        batch.append(row)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _fault(value: object, kind: type) -> str | None:
    """SQLite keeps any value in any column. PostgreSQL would refuse these, or store something else."""
    if value is not None and type(value) is not kind:
        return f"holds {_KINDS[type(value)]} in place of {_KINDS[kind]}"
    if isinstance(value, str):
        if "\0" in value:
            return "holds a NUL character"
        if not value.isascii() and _UNDECODED.search(value):
            return "is not valid UTF-8"
    return None


def _insert(new: Db, table: TableLayout, rows: Sequence[Sequence[Any]]) -> int:
    from psycopg import DataError, IntegrityError
    from psycopg.errors import ProgramLimitExceeded

    try:
        with new.connection.begin_nested():
            new.insert(table.name, list(table.columns), (tuple(row[: len(table.columns)]) for row in rows))
    except (DataError, IntegrityError, ProgramLimitExceeded) as error:
        if len(rows) > 1:  # halve the batch until the row is found
            return _insert(new, table, rows[: len(rows) // 2]) + _insert(new, table, rows[len(rows) // 2 :])
        # The server's own message may quote a memory.
        too_long = isinstance(error, ProgramLimitExceeded)
        fault = "a value is too long for an index" if too_long else f"it causes a {type(error).__name__}"
        constraint = error.diag.constraint_name
        raise _refusal(table, rows[0], f"{fault} ({constraint})" if constraint else fault) from None
    return len(rows)


def _refusal(table: TableLayout, row: Sequence[Any], fault: str) -> InvalidInput:
    key = zip(table.key, row[len(table.columns) :], strict=True)
    where = " AND ".join(f"{name} = {value!r:.210}" for name, value in key)
    return InvalidInput(
        f"PostgreSQL cannot hold the row of {table.name} where {where}: {fault}. Nothing was moved. "
        f"Correct or delete that row in {STORE_FILE}, and run the command again."
    )
