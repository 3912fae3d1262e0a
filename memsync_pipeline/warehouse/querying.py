"""Query the views in memory, so that it does not matter who has warehouse.duckdb open."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.catalog import VIEWS
from memsync_pipeline.warehouse.publishing import ensure_warehouse
from memsync_pipeline.warehouse.views import create_views

OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN, duckdb.StatementType.CALL)
_READS_CATALOG = re.compile(r"show|information_schema|duckdb_|pg_|sqlite_|pragma|query", re.IGNORECASE)


@contextmanager
def result_of(store: Store, sql: str, params: Sequence[Any] = ()) -> Iterator[duckdb.DuckDBPyRelation]:
    layout = ensure_warehouse(store)
    # Making a view reads its files' footers, so make only those that the query can reach.
    views = [view for view in VIEWS if view.name in sql.lower() or _READS_CATALOG.search(sql)]
    with duckdb.connect(config={**OFFLINE}) as connection:
        connection.execute("SET TimeZone = 'UTC'; SET python_enable_replacements = false")
        create_views(connection, layout, views)
        try:
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise InvalidInput("The warehouse is read-only. Give one query, such as `SELECT * FROM insights`.")
            yield connection.sql(sql, params=list(params) or None)
        except duckdb.CatalogException as error:
            names = ", ".join(view.name for view in VIEWS)
            raise InvalidInput(f"{str(error).splitlines()[0]} The views are: {names}.") from None
        except duckdb.Error as error:
            raise InvalidInput(f"The query failed. {error}") from None


def query(store: Store, sql: str, params: Sequence[Any] = ()) -> pl.DataFrame:
    with result_of(store, sql, params) as result:
        return result.pl()
