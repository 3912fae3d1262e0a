"""The dirty-flag sensor."""

import json

import dagster as dg

from memsync_pipeline.assets.partitions import sync_partitions
from memsync_pipeline.assets.runs import next_run_key, why_not_launch
from memsync_pipeline.assets.wiring import Wiring, discreet
from memsync_pipeline.snapshots.freshness import Selection, due_scopes


def _note_enrichment(wiring: Wiring, instance: dg.DagsterInstance) -> None:
    """After a refresh by the CLI or the API, the UI would otherwise warn that a snapshot's upstream is missing."""
    key = wiring.key("enrichment")
    if instance.get_latest_materialization_event(key) is None:
        instance.report_runless_asset_event(dg.AssetMaterialization(key, description="Found enriched in the store."))


def dirty_users_sensor(wiring: Wiring, job: dg.JobDefinition) -> dg.SensorDefinition:
    @dg.sensor(
        name=wiring.name("dirty_users"),
        job=job,
        minimum_interval_seconds=wiring.settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={wiring.name("store")},
    )
    @discreet
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Registers new users and tenants as partitions, and launches one run for all dirty users."""
        earlier = json.loads(context.cursor or "{}")
        with wiring.open_store(context) as store:
            with store.read() as db:
                seen = {
                    "scopes": list(db.run("SELECT count(*), max(scope_id) FROM scopes").one()),
                    "unpublished": db.value("SELECT min(entry_id) FROM outbox"),
                }
            # Whoever fills the outbox publishes it at once, so an entry that outlasts a tick was left behind.
            abandoned = seen["unpublished"] is not None and seen["unpublished"] == earlier.get("unpublished")
            due = due_scopes(store, Selection(kind="user"), back_off=True)
            if due or seen["scopes"] != earlier.get("scopes"):
                sync_partitions(wiring, context.instance, store)
        if seen["scopes"][0] and seen["scopes"] != earlier.get("scopes"):
            _note_enrichment(wiring, context.instance)
        context.update_cursor(json.dumps(seen))
        if not (due or abandoned):
            return dg.SkipReason("No user is due.")
        if reason := why_not_launch(context.instance, job.name):
            return dg.SkipReason(reason)
        return dg.RunRequest(next_run_key(context.instance, job.name), tags={"memsync/dirty_users": str(len(due))})

    return sensor
