"""Parquet publishing and the DuckDB views. Internal."""

from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.layout import Layout


def repair_views(store: Store) -> None:
    """Point the views at the files again after the home folder has moved, since they hold absolute paths."""
    layout = Layout(store.settings.home)
    if layout.stamp.exists() and not layout.has_current_views():
        from memsync_pipeline.warehouse.publishing import ensure_warehouse

        ensure_warehouse(store)
