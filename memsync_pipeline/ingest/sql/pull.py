"""Live sources: a query on another database, pulled by cursor and now and then reconciled in full."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from memsync_pipeline.errors import InvalidInput, InvalidSettings, NotFound
from memsync_pipeline.ingest.deletes import UnconfirmedDeletes
from memsync_pipeline.ingest.importers import mem0_history, sources_of
from memsync_pipeline.ingest.loading import Load
from memsync_pipeline.ingest.normalize.columns import is_known_name
from memsync_pipeline.ingest.options import Batch, IngestOptions, IngestResult
from memsync_pipeline.ingest.source import Numbered, Table
from memsync_pipeline.ingest.sql.cursor import Cursor
from memsync_pipeline.ingest.sql.query import query_rows
from memsync_pipeline.ingest.sql.state import hours_since, record_pull
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.times import from_stored, now, to_stored
from memsync_pipeline.settings.sources import SqlSource
from memsync_pipeline.store import Store

_TUNING = {"url", "lookback_seconds", "lookback_ids", "reconcile_hours", "quiet_hours"}


def pull(store: Store, name: str | None = None, *, reconcile: bool = False, confirm_deletes: bool = False) -> Batch:
    """Load what is new in one source, or in all. A source that fails does not stop the others."""
    sources = store.settings.sources
    if name is not None and name not in sources:
        raise NotFound(f"There is no source {name!r}. Add [sources.{name}] to memsync.toml, or use one that is there.")
    batch = Batch()
    for each in sources if name is None else [name]:
        with store.lock("pull", each):
            try:
                _pull(store, each, batch, reconcile or confirm_deletes, confirm_deletes)
            except (InvalidInput, InvalidSettings) as error:
                batch.errors.append(str(error))
                record_pull(store, each, error=str(error))
    return batch


def _pull(store: Store, name: str, batch: Batch, reconcile: bool, confirm_deletes: bool) -> None:

    source = store.settings.sources[name]
    place = source.url.get_secret_value().rpartition("@")[2]  # a new password is the same source
    fingerprint = digest((place, source.model_dump(exclude=_TUNING))).hex()
    with store.read() as db:
        state = db.first(
            "SELECT * FROM source_cursors WHERE name = :name AND fingerprint = :fingerprint",
            name=name,
            fingerprint=fingerprint,
        )
    reconciled = from_stored(state.reconciled_at) if state else None
    whole = reconcile or reconciled is None or hours_since(reconciled) >= source.reconcile_hours
    cursor = Cursor(state.cursor_value if state and not whole else None)
    options = replace(IngestOptions.from_settings(source), complete=whole, confirm_deletes=confirm_deletes)
    started = to_stored(now())
    changes: dict[str, str | None] = {"fingerprint": fingerprint, "pulled_at": started, "error": None}
    try:
        result = _load(store, name, source, cursor, options)
        changes |= {"reconciled_at": started} if whole else {}
    except UnconfirmedDeletes as error:
        # Doubt about the deletes must not hold up new rows. Every pull reconciles until it is settled.
        batch.errors.append(str(error))
        changes |= {"error": str(error), "reconciled_at": None}
        result = _load(store, name, source, Cursor(None), replace(options, complete=False))
    changes |= {"delivered_at": started} if result.added or result.edited else {}
    record_pull(store, name, cursor_value=cursor.stored(), **changes)
    batch.results.append(result)


def _load(store: Store, name: str, source: SqlSource, cursor: Cursor, options: IngestOptions) -> IngestResult:
    label = f"source {name!r}"
    load = Load(store, label, options)
    with closing(query_rows(label, source, store.settings.home, cursor.lower_bound(source))) as rows:
        table = Table(label, _followed(rows, source, cursor), "SQL", "row")
        for part in sources_of(store, table, options):
            part.origin = f"sql:{name}"
            load.run(part, whole=options.complete, coverage="everyone")
    return load.result


def _followed(rows: Iterable[Mapping[str, Any]], source: SqlSource, cursor: Cursor) -> Iterator[Numbered]:
    """Move the cursor along the rows. Its column is left out unless it is a field, or a touch would be an edit."""
    keep = is_known_name(source.cursor) or source.cursor in source.map.values()
    for position, row in enumerate(rows, 1):
        if position == 1 and mem0_history.matches(row):
            raise InvalidInput("Mem0's history cannot be a live source. Copy its database file to the inbox instead.")
        cursor.see(row[source.cursor])
        yield position, row if keep else {key: row[key] for key in row if key != source.cursor}
