"""Compare what analysts read with what the store would publish now, by a checksum of each key's rows."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

from memsync_pipeline.operations.verification.damage import Damage
from memsync_pipeline.store import MAX_LIST, Db, Store, outbox
from memsync_pipeline.store.failures import stuck_behind_a_delete
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.warehouse.catalog import SOURCES, VIEWS
from memsync_pipeline.warehouse.frames import table_frame
from memsync_pipeline.warehouse.layout import FORMAT, Layout
from memsync_pipeline.warehouse.publishing import republish
from memsync_pipeline.warehouse.querying import OFFLINE
from memsync_pipeline.warehouse.tables import KEY, TableSource
from memsync_pipeline.warehouse.views import current_rows, write_database

Checksums = dict[int, int]
_AHEAD = "SELECT scope_id FROM scopes WHERE change_cursor > snapshot_cursor"


def check_warehouse(store: Store, *, repair: bool) -> list[Damage]:
    layout = Layout(store.settings.home)
    with store.lock("publish"):
        found = _compare(store, layout)
    if found and repair:
        republish(store)
        with store.lock("publish"):
            write_database(layout)
    return found


def _compare(store: Store, layout: Layout) -> list[Damage]:
    if layout.database.exists() and not layout.folders():
        return [Damage("warehouse", f"The views of {layout.database} have no files left in {layout.publishes}.")]
    if layout.stored_stamp().get("format") != FORMAT:
        return []  # never published by this release, which the next publish or query does
    with store.read() as db, duckdb.connect(config={**OFFLINE}) as connection:
        found = [damage for source in SOURCES for damage in _check_source(db, connection, layout, source)]
    if not _has_every_view(layout):
        found.append(Damage("warehouse", f"{layout.database} is damaged or lacks views."))
    return found


def _check_source(
    db: Db, connection: duckdb.DuckDBPyConnection, layout: Layout, source: TableSource
) -> Iterator[Damage]:
    def checksums(table: str, rows: str) -> Checksums:
        columns = ", ".join(f'"{name}"' for name in source.tables[table].to_schema().columns)
        return dict(connection.execute(f"SELECT {KEY}, sum(hash({columns})) FROM {rows} GROUP BY {KEY}").fetchall())

    waiting = set(db.column("SELECT row_key FROM outbox WHERE kind = :kind", kind=source.kind))
    if source.kind == outbox.MEMORY:
        # Some columns are read from the memory itself, and so differ until enrichment queues it.
        waiting.update(db.column("SELECT row_id FROM changes WHERE op NOT IN ('event', 'recall')"))
    elif source.kind == outbox.SCOPE:
        waiting.update(stuck_behind_a_delete(db))  # the next publish withholds these
    expected: dict[str, Checksums] = {table: {} for table in source.tables}
    keys = sorted(set(db.column(source.all_keys)) - waiting)
    try:
        for some in chunks(keys, max(1, min(MAX_LIST, source.keys_per_file // 10))):
            for table, rows in source.read(db, some).items():
                connection.register("expected", table_frame(source.tables[table], rows))
                expected[table] |= checksums(table, "expected")
    except (ValueError, TypeError, LookupError):
        yield Damage("snapshots", f"The store's rows for {', '.join(source.tables)} cannot be read.")
        return
    for table in source.tables:
        try:
            published = checksums(table, current_rows(layout)[table])
        except (duckdb.Error, UnicodeDecodeError):  # its message may quote the damaged bytes
            yield Damage("warehouse", f"The Parquet files of {table} in {layout.publishes} are missing or damaged.")
            continue
        # Themes are read from the running totals, which are ahead of a dirty scope's snapshot.
        ahead = db.column(_AHEAD) if table == "theme_topics" else ()
        if differing := {key for key, _ in published.items() ^ expected[table].items()}.difference(waiting, ahead):
            yield Damage(
                "warehouse", f"The published {table} differ from the store ({source.kind} keys: {len(differing):,})."
            )


def _has_every_view(layout: Layout) -> bool:
    # On a copy, since an analyst may hold the file's lock.
    with tempfile.TemporaryDirectory() as folder:
        try:
            copy = shutil.copy(layout.database, Path(folder) / layout.database.name)
            with duckdb.connect(copy, read_only=True, config={**OFFLINE}) as connection:
                names = {name for (name,) in connection.execute("SELECT view_name FROM duckdb_views()").fetchall()}
        except (FileNotFoundError, duckdb.Error):
            return False
    return names >= {view.name for view in VIEWS}
