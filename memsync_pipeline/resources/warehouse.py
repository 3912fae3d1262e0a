"""The warehouse as a Dagster resource."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Literal

import duckdb
from dagster_duckdb import DuckDBResource
from pydantic import Field

from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.catalog import VIEWS
from memsync_pipeline.warehouse.publishing import ensure_warehouse
from memsync_pipeline.warehouse.views import create_views


class WarehouseResource(DuckDBResource):
    """The warehouse's views, in memory, so that it does not matter who has warehouse.duckdb open."""

    database: Literal[":memory:"] = Field(default=":memory:", description="The views are made anew over the files.")

    @contextmanager
    def views(self, store: Store, names: Collection[str]) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection with these views. Each costs a read of its files' footers, so name only those needed."""
        layout = ensure_warehouse(store)
        with self.get_connection() as connection, closing(connection):
            connection.execute("SET TimeZone = 'UTC'; SET autoinstall_known_extensions = false")
            connection.execute("SET enable_progress_bar = false")  # it would be drawn into the run's log
            create_views(connection, layout, [view for view in VIEWS if view.name in names])
            yield connection
