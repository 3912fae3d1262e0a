"""Delete from Dagster's own history: runs that hold previews, and runs and reports that are old."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa

# No public API names the event log's files, or deletes events that belong to no run.
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.schema import AssetEventTagsTable, SqlEventLogStorageTable

from memsync_pipeline.assets.instance import DAGSTER_FOLDER, open_instance
from memsync_pipeline.assets.instance.runs import UNFINISHED, is_dead
from memsync_pipeline.assets.previews import PREVIEW, PREVIEWS_TAG
from memsync_pipeline.errors import StoreError
from memsync_pipeline.settings import Settings
from memsync_pipeline.store.admin.scrubbing import scrub_sqlite

WAIT_SECONDS = 150
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def erase_previews(settings: Settings) -> int:
    """`delete_previews` for the instance in the home folder, if there is one."""
    if not (settings.home / DAGSTER_FOLDER).exists():
        return 0
    with open_instance(settings.home) as instance:
        return delete_previews(instance)


def delete_previews(instance: dg.DagsterInstance) -> int:
    """Delete every run that holds a preview, whoever's it is, and the bytes left behind. Returns how many.

    Call it once the text is gone from the store. It is safe to repeat, and to call while the daemon runs.
    """
    tagged = {PREVIEWS_TAG: "true"}
    # A run that is tagged later than this reads the store later too, and finds the text gone.
    run_ids = set(instance.get_run_ids(dg.RunsFilter(tags=tagged)))
    deadline = time.monotonic() + WAIT_SECONDS
    while live := [
        record.dagster_run.run_id
        for record in instance.get_run_records(dg.RunsFilter(tags=tagged, statuses=UNFINISHED))
        if record.dagster_run.run_id in run_ids and not is_dead(record)
    ]:
        if time.monotonic() > deadline:
            raise StoreError(f"Dagster's run {live[0]} may still write previews. Let it finish, or terminate it.")
        time.sleep(0.5)

    # An asset's record keeps a copy of its last materialization, which outlives the run.
    entries = [record.asset_entry for record in instance.get_asset_records()]
    instance.wipe_assets([entry.asset_key for entry in entries if _has_preview(entry.last_materialization)])
    _delete_runs(instance, run_ids)
    if isinstance(storage := instance.event_log_storage, SqliteEventLogStorage):
        scrub_sqlite(Path(storage.path_for_shard("index")))
    return len(run_ids)


def _has_preview(event: dg.EventLogEntry | None) -> bool:
    return bool(event and event.asset_materialization and PREVIEW in event.asset_materialization.metadata)


def delete_old_runs(instance: dg.DagsterInstance, job_names: Iterable[str | None], before: datetime) -> int:
    """Delete the finished runs of these jobs; None stands for every job. Returns how many."""
    run_ids = [
        run_id
        for name in job_names
        for run_id in instance.get_run_ids(dg.RunsFilter(job_name=name, statuses=_FINISHED, updated_before=before))
    ]
    _delete_runs(instance, run_ids)
    return len(run_ids)


def delete_old_reports(instance: dg.DagsterInstance, assets: Iterable[dg.AssetKey], before: datetime) -> int:
    """Delete these assets' events that belong to no run. The sensor reports again what is then missing."""
    storage: Any = instance.event_log_storage
    events, tags = SqlEventLogStorageTable, AssetEventTagsTable
    is_old = sa.and_(
        events.c.run_id == "",
        events.c.asset_key.in_([key.to_string() for key in assets]),
        events.c.timestamp < before.astimezone(UTC).replace(tzinfo=None),
    )
    with storage.index_connection() as connection:
        connection.execute(tags.delete().where(tags.c.event_id.in_(sa.select(events.c.id).where(is_old))))
        count: int = connection.execute(events.delete().where(is_old)).rowcount
    with storage.run_connection("") as connection:  # SQLite keeps a second copy
        connection.execute(events.delete().where(is_old))
    return count


def _delete_runs(instance: dg.DagsterInstance, run_ids: Iterable[str]) -> None:
    events = instance.event_log_storage
    for run_id in run_ids:
        events.delete_events(run_id)
        instance.compute_log_manager.delete_logs(prefix=[run_id])
        if isinstance(events, SqliteEventLogStorage):
            for suffix in ("", "-wal", "-shm"):
                Path(events.path_for_shard(run_id) + suffix).unlink(missing_ok=True)
        # The run goes last, so that after a kill it still leads to what is left of its events.
        instance.run_storage.delete_run(run_id)
