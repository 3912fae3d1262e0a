"""Copy what the outbox lists from the store to new Parquet files. Safe to repeat, and to kill at any point."""

import shutil
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from numpy.typing import NDArray

from memsync_pipeline.errors import StoreError
from memsync_pipeline.snapshots.masking import mask_earlier_outputs
from memsync_pipeline.store import MAX_LIST, Db, Store
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.warehouse.catalog import SOURCES
from memsync_pipeline.warehouse.frames import table_frame
from memsync_pipeline.warehouse.layout import MARKER, STORE_LOST, Layout, sync
from memsync_pipeline.warehouse.tables import KEY, PUBLISH, TableSource
from memsync_pipeline.warehouse.validation import Validation
from memsync_pipeline.warehouse.views import keys_table, write_database

VISIBLE_AFTER_MS = 20
"""A publish is in place this long before queries count it, so that none sees it in one view and not in another."""
_WRITERS = 3
_FILES_WAITING = 8

_Ids = NDArray[np.int64]
_File = tuple[str, pl.DataFrame]


def publish_outbox(store: Store) -> None:
    with _publishing(store) as layout:
        with store.read() as db:
            last = db.value("SELECT folder FROM last_publish")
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
    mask_earlier_outputs(store)
    older = layout.folders()
    with store.write() as db:
        if not db.first("SELECT 1 FROM last_publish"):
            if older:
                raise StoreError(
                    f"{STORE_LOST} Nothing was published over it. Restore a backup, or to start afresh delete "
                    f"{layout.root}."
                )
            db.insert("last_publish", ["folder"], [("",)])  # before the first files, so that a kill disowns none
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
        entry_ids = _ids(db, "SELECT entry_id FROM outbox")
        if not (len(entry_ids) or everything):
            return
        layout.staging.mkdir(parents=True)
        _write_files(layout.staging, _files(db, everything=everything), number)
    (layout.staging / MARKER).touch()
    sync(layout.staging)
    layout.publishes.mkdir(exist_ok=True)
    visible_at = time.time_ns() // 1_000_000 + VISIBLE_AFTER_MS
    folder = layout.staging.rename(layout.publishes / f"{number:010d}-{visible_at}")
    sync(layout.publishes)
    for some in _parts(entry_ids, MAX_LIST):
        with store.write() as db:
            db.run("DELETE FROM last_publish")
            db.insert("last_publish", ["folder"], [(folder.name,)])
            db.run("DELETE FROM outbox WHERE entry_id IN :ids", ids=some)
    time.sleep(max(0.0, min(visible_at / 1000 - time.time(), VISIBLE_AFTER_MS / 1000)))


def _ids(db: Db, query: str, **values: str) -> _Ids:
    """Millions of them take a tenth of the memory that a set would."""
    return np.fromiter((row[0] for row in db.run(query, **values)), np.int64)


def _parts(ids: _Ids, size: int) -> Iterator[list[int]]:
    """At least one, even if it is empty."""
    return (ids[start : start + size].tolist() for start in range(0, max(len(ids), 1), size))


def _files(db: Db, *, everything: bool) -> Iterator[_File]:
    validation = Validation()
    for kind in dict.fromkeys(source.kind for source in SOURCES):
        sources = [source for source in SOURCES if source.kind == kind]
        listed = [_ids(db, "SELECT row_key FROM outbox WHERE kind = :kind", kind=kind)]
        listed += [_ids(db, source.all_keys) for source in sources if everything]
        keys = np.unique(np.concatenate(listed))
        if len(keys) or everything:
            yield f"{keys_table(kind)}-0000.parquet", pl.DataFrame({KEY: keys}, schema={KEY: pl.Int64})
            for source in sources:
                yield from _files_of(db, source, keys, validation, even_if_empty=everything)
    validation.require_valid()


def _files_of(
    db: Db, source: TableSource, keys: _Ids, validation: Validation, *, even_if_empty: bool
) -> Iterator[_File]:
    """A view needs at least one file of each table, which a publish of everything therefore always writes."""
    per_read = max(1, min(MAX_LIST, source.keys_per_file // 10))
    for part, file_keys in enumerate(_parts(keys, source.keys_per_file)):
        frames: dict[str, list[pl.DataFrame]] = {table: [] for table in source.tables}
        for some in chunks(file_keys, per_read):
            for table, rows in source.read(db, some).items():
                if rows:
                    frames[table].append(table_frame(source.tables[table], rows))
        for table, pieces in frames.items():
            name, schema = f"{table}-{part:04d}.parquet", source.tables[table]
            if pieces:
                frame = pl.concat(pieces, rechunk=True)
                validation.add(table, schema, frame)
                yield name, frame
            elif even_if_empty and part == 0:
                yield name, table_frame(schema, [])


def _write_files(folder: Path, files: Iterable[_File], number: int) -> None:
    """Polars lets go of the interpreter, so files are written while the next ones are read."""
    writing: deque[Future[None]] = deque()
    with ThreadPoolExecutor(_WRITERS) as writer:
        for name, frame in files:
            writing.append(writer.submit(_write_file, folder / name, frame, number))
            if len(writing) > _FILES_WAITING:
                writing.popleft().result()
        for written in writing:
            written.result()


def _write_file(path: Path, frame: pl.DataFrame, number: int) -> None:
    with path.open("wb") as file:
        frame.with_columns(pl.lit(number, pl.Int64).alias(PUBLISH)).write_parquet(file)
    sync(path)  # the outbox is cleared next, so what it listed must survive a power cut
