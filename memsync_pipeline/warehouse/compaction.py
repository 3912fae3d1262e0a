"""Keep the store's history and the warehouse's files bounded."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from memsync_pipeline.snapshots.retention import apply_retention
from memsync_pipeline.store import Store, outbox
from memsync_pipeline.warehouse.catalog import SOURCES
from memsync_pipeline.warehouse.layout import MARKER, Layout
from memsync_pipeline.warehouse.publishing import publish_outbox, republish
from memsync_pipeline.warehouse.tables import KEY
from memsync_pipeline.warehouse.views import keys_table

TIER_RATIO = 2
"""A publish is left alone while it is this many times larger than all the newer ones together."""


def compact_warehouse(store: Store) -> dict[str, int]:
    """Apply retention and leave the warehouse as one publish. Returns counts; with nothing to do it writes no file."""
    layout = Layout(store.settings.home)
    with store.lock("compact"):
        counts = apply_retention(store)
        counts["files_before"] = _file_count(layout)
        with store.read() as db:
            unpublished = db.first("SELECT 1 FROM outbox LIMIT 1")
        if unpublished or len(layout.folders()) > 1:
            republish(store)
    return counts | {"files_after": _file_count(layout)}


def compact_if_due(store: Store) -> None:
    """Call after a publish, holding no lock. It usually costs one directory listing.

    Past `max_publishes` it merges the newer publishes, at a cost that follows their size and not the store's.
    """
    layout = Layout(store.settings.home)
    if len(layout.folders()) <= store.settings.max_publishes:
        return
    with store.lock("compact"):
        with store.lock("publish"):
            folders = layout.folders()
            if len(folders) <= store.settings.max_publishes:
                return
            kept = _publishes_to_keep(folders, store.settings.max_publishes // 2)
            merging = bool(kept) and _queue_again(store, folders[len(kept) :])
        if not merging:
            apply_retention(store)
            republish(store)
            return
        publish_outbox(store)
        with store.lock("publish"):
            _retire(layout, folders, kept)


def _file_count(layout: Layout) -> int:
    return sum(1 for _ in layout.publishes.glob("*/*.parquet"))


def _publishes_to_keep(folders: Sequence[Path], most: int) -> Sequence[Path]:
    """The oldest few, or none if everything is to be published again."""

    def tables(some: Sequence[Path]) -> set[str]:
        return {path.name.rpartition("-")[0] for folder in some for path in folder.glob("*.parquet")}

    sizes = [sum(path.stat().st_size for path in folder.iterdir()) for folder in folders]
    count = 0
    while count < most and sizes[count] > TIER_RATIO * sum(sizes[count + 1 :]):
        count += 1
    # Each view needs a file of its tables, even if the merged rows turn out to be none.
    return folders[:count] if tables(folders[:count]) == tables(folders) else []


def _queue_again(store: Store, folders: Sequence[Path]) -> bool:
    """Queue every key that these publishes wrote or deleted, for the next to replace. False if one is damaged."""
    for kind in sorted({source.kind for source in SOURCES}):
        paths = [path for folder in folders for path in folder.glob(f"{keys_table(kind)}-*.parquet")]
        try:
            keys = {key for path in paths for key in pl.read_parquet(path, glob=False)[KEY]}
        except pl.exceptions.PolarsError:
            return False
        with store.write() as db:
            outbox.mark_unpublished(db, kind, sorted(keys))
    return True


def _retire(layout: Layout, folders: Sequence[Path], kept: Sequence[Path]) -> None:
    if set(layout.folders()) <= set(folders):
        return  # nothing replaced them
    # Without its marker no reader can stop at an old publish: one that began before the merge is told to retry.
    for folder in folders:
        (folder / MARKER).unlink(missing_ok=True)
    for folder in folders[len(kept) :]:
        if folder.exists():
            shutil.rmtree(layout.staging, ignore_errors=True)
            folder.rename(layout.staging)
    shutil.rmtree(layout.staging, ignore_errors=True)
