"""Set-based reads that stay on their indexes in both databases."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from memsync_pipeline.store.database import MAX_LIST, Db, Row

T = TypeVar("T")


def chunks(items: Sequence[T], size: int = MAX_LIST) -> Iterator[list[T]]:
    for start in range(0, len(items), size):
        yield list(items[start : start + size])


def rows_with_keys(
    db: Db,
    table: str,
    columns: Sequence[str],
    key: Mapping[str, str],
    keys: Collection[tuple[Any, ...]],
    where: str = "",
) -> Sequence[Row]:
    """The rows of `table`, aliased `t`, that match one of `keys`. `key` maps its columns to their SQL types."""
    if not keys:
        return []
    conditions = " AND ".join([*(f"t.{name} = k.{name}" for name in key), *([where] if where else [])])
    # CROSS JOIN fixes the join order in SQLite, which has no statistics on a temporary table.
    select, join = f"SELECT {', '.join(f't.{name}' for name in columns)}", f"CROSS JOIN {table} t WHERE {conditions}"
    if db.is_sqlite:
        with db.staged(staging := f"wanted_{'_'.join(key)}", key, sorted(keys)):
            return db.all(f"{select} FROM {staging} k {join}")
    # One round trip, where a staged table takes six.
    arrays = ", ".join(f"CAST(:{name} AS {kind}[])" for name, kind in key.items())
    values = dict(zip(key, map(list, zip(*sorted(keys), strict=True)), strict=True))
    return db.all(f"{select} FROM unnest({arrays}) k ({', '.join(key)}) {join}", **values)


def as_text_sql(*columns: str) -> str:
    """For columns that plain SQL writes: SQLite keeps bytes as bytes, even in a text column."""
    return ", ".join(f"CAST({column} AS TEXT) AS {column.rpartition('.')[2]}" for column in columns)


def also_listed_sql(db: Db, column: str, parameter: str) -> str:
    """Repeats a list for a joined column. PostgreSQL does not carry it over, and scans a table without statistics."""
    return "" if db.is_sqlite else f"AND {column} IN :{parameter}"


def top_rows_sql(db: Db, *, outer: str, table: str, columns: Sequence[str], match: str, order: str, limit: str) -> str:
    """A query for the first rows of `table` per row of the query `outer`, which `match` calls `o`."""
    if db.is_sqlite:
        return (
            f"SELECT {', '.join(f't.{name}' for name in columns)} FROM ({outer}) o CROSS JOIN {table} t "
            f"WHERE t.rowid IN (SELECT rowid FROM {table} WHERE {match} ORDER BY {order} LIMIT {limit})"
        )
    return (
        f"SELECT t.* FROM ({outer}) o CROSS JOIN LATERAL "
        f"(SELECT {', '.join(columns)} FROM {table} WHERE {match} ORDER BY {order} LIMIT {limit}) t"
    )
