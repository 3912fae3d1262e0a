"""Query the views in memory, so that it does not matter who has warehouse.duckdb open."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import duckdb
import polars as pl

from memsync_pipeline.errors import InvalidInput, StoreError
from memsync_pipeline.model.scope import check_storable
from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.catalog import VIEWS
from memsync_pipeline.warehouse.layout import Layout
from memsync_pipeline.warehouse.publishing import ensure_warehouse
from memsync_pipeline.warehouse.views import create_views

OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN, duckdb.StatementType.CALL)
_PIVOT = re.compile(r"^\W*(?:pivot|(?:select|from|with)\b[^;]*\bpivot)\b[^;]*;?\s*$", re.IGNORECASE)
_READS_CATALOG = re.compile(r"show|information_schema|duckdb_|pg_|sqlite_|pragma|query", re.IGNORECASE)
_FILE_FAULT = re.compile("warehouse was compacted|[/\\\\]publishes[/\\\\]")

Result = TypeVar("Result")


def connect() -> duckdb.DuckDBPyConnection:
    """In memory, in UTC and without downloads."""
    connection = duckdb.connect(config={**OFFLINE})
    return connection.execute("SET TimeZone = 'UTC'; SET python_enable_replacements = false")


def run_query(
    store: Store, sql: str, consume: Callable[[duckdb.DuckDBPyRelation], Result], params: Sequence[Any] = ()
) -> Result:
    """`consume` is called again if a compaction removes the files under it."""
    check_storable("The query", sql)
    return read_warehouse(store, lambda layout: _run(layout, sql, consume, params))


def read_warehouse(store: Store, read: Callable[[Layout], Result]) -> Result:
    """`read` is called again if a compaction removes the files under it."""
    layout = ensure_warehouse(store)
    try:
        try:
            return read(layout)
        except duckdb.Error as error:
            if not _FILE_FAULT.search(str(error)):
                raise
            with store.lock("publish"):
                return read(layout)
    except duckdb.CatalogException as error:
        names = ", ".join(view.name for view in VIEWS)
        raise InvalidInput(f"{str(error).splitlines()[0]} The views are: {names}.") from None
    except duckdb.Error as error:
        if _FILE_FAULT.search(str(error)):
            reason = str(error).splitlines()[0]
            raise StoreError(f"The warehouse cannot be read: {reason}. Run `memsync verify --repair`.") from None
        raise InvalidInput(f"The query failed. {error}") from None


def _run(
    layout: Layout, sql: str, consume: Callable[[duckdb.DuckDBPyRelation], Result], params: Sequence[Any]
) -> Result:
    with connect() as connection:
        statements = connection.extract_statements(sql)
        # DuckDB expands a PIVOT into several statements.
        if not _PIVOT.search(sql) and (len(statements) != 1 or statements[0].type not in _READING):
            raise InvalidInput("The warehouse is read-only. Give one query, such as `SELECT * FROM insights`.")
        # Making a view reads its files' footers, so make only those that the query can reach.
        views = [view for view in VIEWS if view.name in sql.lower() or _READS_CATALOG.search(sql)]
        create_views(connection, layout, views)
        return consume(connection.sql(sql, params=list(params) or None))


def query(store: Store, sql: str, params: Sequence[Any] = ()) -> pl.DataFrame:
    frame: pl.DataFrame = run_query(store, sql, lambda result: result.pl(), params)
    return frame
