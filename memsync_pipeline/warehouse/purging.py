"""Remove the rows that later publishes replaced or deleted, rewriting only the files that hold some."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.catalog import SOURCES
from memsync_pipeline.warehouse.layout import MARKER, Layout, sync
from memsync_pipeline.warehouse.publishing import publish_outbox, republish
from memsync_pipeline.warehouse.tables import KEY
from memsync_pipeline.warehouse.views import keys_table


def purge(store: Store) -> None:
    """Afterwards the files hold only what the store does. A query that is running may need a retry."""
    publish_outbox(store)
    layout = Layout(store.settings.home)
    try:
        with store.lock("publish"):
            folders = layout.folders()
            # Without its marker no reader can stop at an old publish, and find rows missing from it.
            for folder in folders[:-1]:
                (folder / MARKER).unlink(missing_ok=True)
            for path, replaced in _files_with_newer_keys(folders):
                _drop_rows(layout, path, replaced)
            shutil.rmtree(layout.staging, ignore_errors=True)
    except pl.exceptions.PolarsError:
        republish(store)  # a damaged file may hold anything


def _files_with_newer_keys(folders: list[Path]) -> Iterator[tuple[Path, pl.Series]]:
    for kind in sorted({source.kind for source in SOURCES}):
        tables = [table for source in SOURCES if source.kind == kind for table in source.tables]
        newer = pl.Series(KEY, [], pl.Int64)
        for later, folder in zip(folders[::-1], folders[-2::-1], strict=False):
            for path in later.glob(f"{keys_table(kind)}-*.parquet"):
                newer = pl.concat([newer, _keys_in(path)]).unique()
            for table in tables if len(newer) else ():
                yield from ((path, newer) for path in folder.glob(f"{table}-*.parquet"))


def _keys_in(path: Path) -> pl.Series:
    return pl.read_parquet(path, columns=[KEY], glob=False)[KEY]


def _drop_rows(layout: Layout, path: Path, keys: pl.Series) -> None:
    is_replaced = _keys_in(path).is_in(keys.implode())
    if is_replaced.any():
        layout.staging.mkdir(exist_ok=True)
        draft = layout.staging / path.name
        with draft.open("wb") as file:
            pl.read_parquet(path, glob=False, hive_partitioning=False).filter(~is_replaced).write_parquet(file)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
