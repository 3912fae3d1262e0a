"""What writes to the streams unattended: the SQL sources, the inbox and the dream tick."""

import dagster as dg

from memsync_pipeline.assets.decorators import Namespace, asset, asset_job, schedule, sensor
from memsync_pipeline.assets.instance.runs import request_run
from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.inbox import load_inbox, ready_files
from memsync_pipeline.ingest.options import Batch
from memsync_pipeline.ingest.sql.pull import pull
from memsync_pipeline.resources import StoreResource
from memsync_pipeline.why import dream


@asset(group_name="intake", kinds={"sql"})
def sql_sources(context: dg.AssetExecutionContext, store: StoreResource) -> dg.MaterializeResult[None]:
    """Rows that are new or changed in the databases under `[sources]` in memsync.toml."""
    with store.open() as opened:
        return _loaded(context, pull(opened))


@asset(group_name="intake", kinds={"file"})
def inbox(context: dg.AssetExecutionContext, store: StoreResource) -> dg.MaterializeResult[None]:
    """Rows of the finished files in the inbox folder. Each version of a file is loaded once."""
    with store.open() as opened:
        return _loaded(context, load_inbox(opened))


@asset(group_name="intake", kinds={"python"})
def dream_tick(context: dg.AssetExecutionContext, store: StoreResource) -> dg.MaterializeResult[None]:
    """Episodic and semantic memories, made from the raw journal entries that no tick has grouped yet."""
    with store.open() as opened:
        return dg.MaterializeResult(metadata=dream.dream_tick(opened).to_json())


def _loaded(context: dg.AssetExecutionContext, batch: Batch) -> dg.MaterializeResult[None]:
    context.log.info(", ".join(f"{count:,} {name}" for name, count in batch.counts.items()))
    if batch.counts["rejected"]:
        context.log.warning("Some rows were rejected. `memsync rejected` lists them.")
    if batch.errors:
        raise InvalidInput("\n".join(batch.errors))
    return dg.MaterializeResult(metadata=batch.counts)


@sensor(job_name="load_inbox")
def inbox_files(
    context: dg.SensorEvaluationContext, store: StoreResource, namespace: Namespace
) -> dg.RunRequest | dg.SkipReason:
    """Launches one run for all the files in the inbox that nobody is still writing."""
    with store.open() as opened:
        if not ready_files(opened):
            return dg.SkipReason(f"No new, finished file is in {opened.settings.inbox_folder}.")
    return request_run(context.instance, namespace.name("load_inbox"))


pull_job = asset_job("pull_sources", "Pull every configured SQL source.", assets=["sql_sources"])
inbox_job = asset_job("load_inbox", "Load the finished files in the inbox.", assets=["inbox"])
dream_job = asset_job("run_dream_tick", "Group raw journal entries into memories.", assets=["dream_tick"])

daily_dream_tick = schedule("daily_dream_tick", job_name="run_dream_tick", cron_setting="dream_cron")
regular_pull = schedule(
    "regular_pull",
    job_name="pull_sources",
    cron_setting="pull_cron",
    why_idle=lambda settings: None if settings.sources else "memsync.toml names no source.",
)
