"""Copy what the outbox lists from the store to new Parquet files. Safe to repeat, and to kill at any point."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from memsync_pipeline.errors import StoreError
from memsync_pipeline.model.columns import Schema
from memsync_pipeline.store import MAX_LIST, Db, Store
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.warehouse.catalog import SOURCES
from memsync_pipeline.warehouse.layout import MARKER, Layout
from memsync_pipeline.warehouse.tables import KEY, PUBLISH, Source
from memsync_pipeline.warehouse.views import keys_table, write_database

VISIBLE_AFTER_MS = 20
"""A publish is in place this long before queries count it, so that none sees it in one view and not in another."""


def publish_outbox(store: Store) -> None:
    with _publishing(store) as layout:
        with store.read() as db:
            last = db.value("SELECT folder FROM last_publish")
            is_new = last is None and not db.first("SELECT 1 FROM scopes LIMIT 1")
        if is_new and layout.has_current_files():
            return  # the store may have been lost, and the warehouse be all that is left
        # Without that folder, another home on the same database has emptied the outbox into its own warehouse.
        if not (layout.has_current_files() and last and (layout.publishes / last).exists()):
            _publish_everything(store, layout)
        else:
            _publish(store, layout, everything=False)


def republish(store: Store) -> None:
    """Replace all files with one publish of the whole store. A query that is running may need a retry."""
    with _publishing(store) as layout:
        _publish_everything(store, layout)


def ensure_warehouse(store: Store) -> Layout:
    """Make the files and the views if they are missing, without publishing what is merely new."""
    layout = Layout(store.settings.home)
    if not (layout.has_current_files() and layout.has_current_views()):
        with _publishing(store):
            if not layout.has_current_files():
                _publish_everything(store, layout)
    return layout


@contextmanager
def _publishing(store: Store) -> Iterator[Layout]:
    layout = Layout(store.settings.home)
    with store.lock("publish"):
        try:
            yield layout
            if not layout.has_current_views():
                write_database(layout)
        except (OSError, duckdb.IOException, pl.exceptions.ComputeError) as error:
            shutil.rmtree(layout.staging, ignore_errors=True)
            reason = type(error).__name__ if isinstance(error, pl.exceptions.ComputeError) else error
            raise StoreError(
                f"Cannot write the warehouse in {layout.root}: {reason}. The store is intact. "
                "Check the folder's permissions and disk space, then run `memsync refresh`."
            ) from None


def _publish_everything(store: Store, layout: Layout) -> None:
    older = layout.folders()
    _publish(store, layout, everything=True)
    # Oldest first, each by one rename: a kill must not leave rows whose later deletion is gone.
    for folder in older:
        folder.rename(layout.staging)
        shutil.rmtree(layout.staging)


def _publish(store: Store, layout: Layout, *, everything: bool) -> None:
    folders = layout.folders()
    number = int(folders[-1].name.partition("-")[0]) + 1 if folders else 1
    shutil.rmtree(layout.staging, ignore_errors=True)
    with store.read() as db:
        entry_ids = db.column("SELECT entry_id FROM outbox")
        if not (entry_ids or everything):
            return
        layout.staging.mkdir(parents=True)
        for kind in dict.fromkeys(source.kind for source in SOURCES):
            sources = [source for source in SOURCES if source.kind == kind]
            keys = set(db.column("SELECT row_key FROM outbox WHERE kind = :kind", kind=kind))
            if everything:
                keys.update(*(db.column(source.all_keys) for source in sources))
            if keys or everything:
                listed = pl.DataFrame({KEY: sorted(keys)}, schema={KEY: pl.Int64})
                _write_file(layout.staging / f"{keys_table(kind)}-0000.parquet", listed, number)
                for source in sources:
                    _write_source(db, layout.staging, source, sorted(keys), number, even_if_empty=everything)
    (layout.staging / MARKER).touch()
    _sync(layout.staging)
    layout.publishes.mkdir(exist_ok=True)
    visible_at = time.time_ns() // 1_000_000 + VISIBLE_AFTER_MS
    folder = layout.staging.rename(layout.publishes / f"{number:010d}-{visible_at}")
    _sync(layout.publishes)
    for some in chunks(entry_ids, 50_000) if entry_ids else [[]]:
        with store.write() as db:
            db.run("DELETE FROM last_publish")
            db.insert("last_publish", ["folder"], [(folder.name,)])
            db.many("DELETE FROM outbox WHERE entry_id = ?", ((entry_id,) for entry_id in some))
    time.sleep(max(0.0, min(visible_at / 1000 - time.time(), VISIBLE_AFTER_MS / 1000)))


def _write_source(db: Db, folder: Path, source: Source, keys: list[int], number: int, *, even_if_empty: bool) -> None:
    """A view needs at least one file of each table, which a publish of everything therefore always writes."""
    per_read = max(1, min(MAX_LIST, source.keys_per_file // 10))
    for part, file_keys in enumerate(chunks(keys, source.keys_per_file) if keys else [[]]):
        frames = {table: [table_frame(schema, [])] for table, schema in source.tables.items()}
        for some in chunks(file_keys, per_read):
            for table, rows in source.read(db, some).items():
                frames[table].append(table_frame(source.tables[table], rows))
        for table, pieces in frames.items():
            frame = pl.concat(pieces, rechunk=True)
            if frame.height or (even_if_empty and part == 0):
                _write_file(folder / f"{table}-{part:04d}.parquet", frame, number)


def _write_file(path: Path, frame: pl.DataFrame, number: int) -> None:
    with path.open("wb") as file:
        frame.with_columns(pl.lit(number, pl.Int64).alias(PUBLISH)).write_parquet(file)
    _sync(path)


@cache
def _column_types(schema: Schema) -> dict[str, Any]:
    return {KEY: pl.Int64(), **{name: column.dtype.type for name, column in schema.to_schema().columns.items()}}


def table_frame(schema: Schema, rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    if not rows:
        return pl.DataFrame(schema=_column_types(schema))
    return pl.DataFrame(
        [_series(name, [row.get(name) for row in rows], kind) for name, kind in _column_types(schema).items()]
    )


def _series(name: str, values: list[Any], kind: Any) -> pl.Series:
    if kind == pl.Date:
        return pl.Series(name, values, pl.String).str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if kind == pl.Datetime:
        return pl.Series(name, values, pl.String).str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
    if isinstance(kind, pl.List):
        import pyarrow as arrow  # Polars builds a list column from Python one Series at a time

        item = arrow.large_string() if kind.inner == pl.String else arrow.int64()
        return pl.Series(name, arrow.array(values, arrow.large_list(item)))
    return pl.Series(name, values, kind, strict=kind != pl.Float64)


def _sync(path: Path) -> None:
    """The outbox is cleared next, so what it listed must survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
