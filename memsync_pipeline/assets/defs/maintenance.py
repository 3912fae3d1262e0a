"""Daily upkeep: retention, compaction, the search index, and a check of the whole warehouse."""

from datetime import timedelta
from pathlib import Path

import dagster as dg

from memsync_pipeline.assets.decorators import Namespace, asset, asset_job, op_job, schedule
from memsync_pipeline.assets.defs.checks import SPECS
from memsync_pipeline.assets.instance import DAGSTER_FOLDER
from memsync_pipeline.assets.instance.history import (
    delete_old_reports,
    delete_old_runs,
    delete_previews,
    erase_previews,
)
from memsync_pipeline.assets.reporting import REPORTED_ASSETS
from memsync_pipeline.model import times
from memsync_pipeline.operations.erasure import finish_erasures
from memsync_pipeline.pipeline.partial import compact
from memsync_pipeline.resources import StoreResource, SynthesiserResource
from memsync_pipeline.search.index import update_index

UNATTENDED_JOBS = (
    *("refresh_dirty_users", "recompute_all_tenants", "pull_sources", "load_inbox"),
    *("run_dream_tick", "check_freshness", "maintain", "export_tables", "match_trackers"),
)
"""In someone else's instance, only their old runs are ours to delete."""


@asset(group_name="upkeep", deps=["enrichment"], kinds={"parquet"})
def compaction(
    context: dg.AssetExecutionContext, store: StoreResource, synthesiser: SynthesiserResource, namespace: Namespace
) -> dg.MaterializeResult[None]:
    """Applies retention to the store and to Dagster's history, and merges the warehouse's files."""
    instance = context.instance
    with store.open(synthesiser) as opened:
        is_ours = not instance.is_ephemeral and Path(instance.root_directory) == opened.settings.home / DAGSTER_FOLDER
        # The home folder may hold an instance of its own, beside the one that this runs in.
        finish_erasures(
            opened, lambda settings: (0 if is_ours else erase_previews(settings)) + delete_previews(instance)
        )
        counts = compact(opened)
    jobs = [None] if is_ours else [namespace.name(job) for job in UNATTENDED_JOBS]
    before = times.now() - timedelta(days=opened.settings.log_days)
    counts["dagster_runs"] = delete_old_runs(instance, jobs, before)
    counts["dagster_reports"] = delete_old_reports(instance, map(namespace.key, REPORTED_ASSETS), before)
    return dg.MaterializeResult(metadata=counts)


@asset(group_name="upkeep", deps=["memories"], kinds={"python"})
def search_index(context: dg.AssetExecutionContext, store: StoreResource) -> dg.MaterializeResult[None]:
    """Indexes changed memories ahead of time, which a scope's next search would otherwise do."""
    with store.open() as opened:
        return dg.MaterializeResult(metadata={"changes": update_index(opened)})


@op_job("delete_previews")
def delete_runs_with_previews(context: dg.OpExecutionContext) -> None:
    """Delete the runs that hold memory text. Run it after `memsync erase`, unless `memsync ui` runs Dagster."""
    context.add_output_metadata({"deleted_runs": delete_previews(context.instance)})


maintain = asset_job(
    "maintain",
    "Prune, compact and index, and check the warehouse.",
    assets=["compaction", "search_index"],
    checks=SPECS,
)
daily_maintenance = schedule("daily_maintenance", job_name="maintain", cron_setting="maintenance_cron")
