"""The dirty-flag sensor, and its job: one run for the whole dirty set, in one process or on workers."""

import json

import dagster as dg

from memsync_pipeline.assets.decorators import Deferred, Namespace, op_job, sensor
from memsync_pipeline.assets.defs.refresh import refresh_op
from memsync_pipeline.assets.defs.sharded import sharded_job
from memsync_pipeline.assets.instance.runs import UNFINISHED, request_run
from memsync_pipeline.assets.partitions import sync_partitions
from memsync_pipeline.assets.previews import with_previews
from memsync_pipeline.assets.reporting import FOUND, every_stage, scope_events, shared_events, unreported
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.resources import StoreResource
from memsync_pipeline.snapshots.freshness import Selection, due_scopes

JOB = "refresh_dirty_users"


@sensor(job_name=JOB)
def dirty_users(
    context: dg.SensorEvaluationContext, store: StoreResource, namespace: Namespace
) -> dg.RunRequest | dg.SkipReason:
    """Launches one run for all dirty users, and keeps the partitions in step with the store, whoever refreshed it."""
    instance, job, earlier = context.instance, namespace.name(JOB), json.loads(context.cursor or "{}")
    with store.open() as opened:
        with opened.read() as db:
            *scopes, versions = db.run("SELECT count(*), max(scope_id), sum(version) FROM scopes").one()
            seen = {"scopes": scopes, "unpublished": db.value("SELECT min(entry_id) FROM outbox")}
        due = due_scopes(opened, Selection(kind="user"), back_off=True)
        if due or scopes != earlier.get("scopes"):
            sync_partitions(namespace, instance, opened)
        context.update_cursor(json.dumps(seen))
        # Whoever fills the outbox publishes it at once, so an entry that outlasts a tick was left behind.
        if due or (seen["unpublished"] and seen["unpublished"] == earlier.get("unpublished")):
            return request_run(instance, job)

        # Comparing every partition is slow, so it waits for a new snapshot, or for runs to go, as after an erasure.
        seen["reported"] = f"{scopes} {versions} {instance.get_runs_count()}"
        missed = [] if seen["reported"] == earlier.get("reported") else unreported(namespace, instance, opened)
        if not (missed := missed[: opened.settings.dagster_reported_partitions]):
            context.update_cursor(json.dumps(seen))
            return dg.SkipReason("No user is due.")
        # Only a run may hold previews, since an erasure can delete it whole. One that is under way reports by itself.
        if with_previews(opened.settings, missed) or instance.get_runs(
            dg.RunsFilter(job_name=job, statuses=UNFINISHED)
        ):
            return request_run(instance, job)
        events = (event for scope in missed for event in scope_events(namespace, opened, scope, every_stage(FOUND)))
        for event in (*shared_events(namespace, opened), *events):
            instance.report_runless_asset_event(event)
    return dg.SkipReason(f"No user is due. Reported snapshots that were written elsewhere: {len(missed):,}.")


@Deferred
def refresh_dirty_users(namespace: Namespace) -> dg.Definitions:
    if namespace.settings.celery_url:
        return dg.Definitions(jobs=[sharded_job(namespace, JOB)])
    op = refresh_op(
        "refresh_and_publish_users",
        "Refresh every dirty user, except those that failed a moment ago, and publish.",
        lambda store: refresh(store, Selection(kind="user"), back_off=True),
        may_fail=False,
    )
    return op_job(JOB)(op).build(namespace)
