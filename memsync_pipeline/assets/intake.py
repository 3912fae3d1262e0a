"""What writes to the streams unattended: the SQL sources, the inbox and the dream tick."""

import dagster as dg

from memsync_pipeline.assets.runs import next_run_key, why_not_launch
from memsync_pipeline.assets.wiring import Wiring, discreet
from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.inbox import load_inbox, ready_files
from memsync_pipeline.ingest.options import Batch
from memsync_pipeline.store import Store

INTAKE = {
    "memories": ("sql_sources", "inbox", "dream_tick"),
    "events": ("sql_sources", "inbox"),
    "recalls": ("sql_sources", "inbox"),
}
"""The assets here that write to each stream."""


def _report(context: dg.AssetExecutionContext, batch: Batch) -> None:
    context.log.info(", ".join(f"{count:,} {name}" for name, count in batch.counts.items()))
    if batch.counts["rejected"]:
        context.log.warning("Some rows were rejected. `memsync rejected` lists them.")
    if batch.errors:
        raise InvalidInput("\n".join(batch.errors))
    context.add_asset_metadata(batch.counts)


def _without_sources(store: Store) -> str | None:
    return None if store.settings.sources else "memsync.toml names no source."


def intake_definitions(wiring: Wiring) -> dg.Definitions:
    @wiring.asset("sql_sources", group="intake", kinds={"sql"})
    def sql_sources(context: dg.AssetExecutionContext) -> None:
        """Rows that are new or changed in the databases under `[sources]` in memsync.toml."""
        from memsync_pipeline.ingest.sql.pull import pull

        with wiring.step(context) as step:
            _report(context, pull(step.store))

    @wiring.asset("inbox", group="intake", kinds={"file"})
    def inbox(context: dg.AssetExecutionContext) -> None:
        """Rows of the finished files in the inbox folder. Each version of a file is loaded once."""
        with wiring.step(context) as step:
            _report(context, load_inbox(step.store))

    @wiring.asset("dream_tick", group="intake", kinds={"python"})
    def dream(context: dg.AssetExecutionContext) -> None:
        """Episodic and semantic memories, made from the raw journal entries that no tick has grouped yet."""
        from memsync_pipeline.why.dream import dream_tick

        with wiring.step(context) as step:
            context.add_asset_metadata(dream_tick(step.store).to_json())

    pull_job = wiring.asset_job("pull_sources", [sql_sources], "Pull every configured SQL source.")
    inbox_job = wiring.asset_job("load_inbox", [inbox], "Load the finished files in the inbox.")
    dream_job = wiring.asset_job("run_dream_tick", [dream], "Group raw journal entries into memories.")

    @dg.sensor(
        name=wiring.name("inbox_files"),
        job=inbox_job,
        minimum_interval_seconds=wiring.settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={wiring.name("store")},
    )
    @discreet
    def inbox_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Launches one run for all the files in the inbox that nobody is still writing."""
        with wiring.open_store(context) as store:
            if not ready_files(store):
                return dg.SkipReason(f"No new, finished file is in {store.settings.inbox_folder}.")
        if reason := why_not_launch(context.instance, inbox_job.name):
            return dg.SkipReason(reason)
        return dg.RunRequest(next_run_key(context.instance, inbox_job.name))

    return dg.Definitions(
        assets=[sql_sources, inbox, dream],
        jobs=[pull_job, inbox_job, dream_job],
        sensors=[inbox_sensor],
        schedules=[
            wiring.schedule("regular_pull", pull_job.name, "pull_cron", _without_sources),
            wiring.schedule("daily_dream_tick", dream_job.name, "dream_cron"),
        ],
    )
