"""Daily upkeep: retention, compaction, the search index, and a check of the whole warehouse."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import dagster as dg

from memsync_pipeline.assets.history import delete_old_runs, delete_previews, erase_previews
from memsync_pipeline.assets.instance import DAGSTER_FOLDER
from memsync_pipeline.assets.wiring import Step, Wiring, discreet
from memsync_pipeline.model import times

_REPEATED_JOBS = (
    *("refresh_dirty_users", "recompute_all_tenants", "pull_sources", "load_inbox"),
    *("run_dream_tick", "check_freshness", "maintain"),
)


def _is_our_instance(step: Step) -> bool:
    instance = step.context.instance
    return not instance.is_ephemeral and Path(instance.root_directory) == step.store.settings.home / DAGSTER_FOLDER


def _delete_all_previews(step: Step) -> int:
    """The home folder may hold an instance of its own, beside the one that this runs in."""
    elsewhere = 0 if _is_our_instance(step) else erase_previews(step.store.settings)
    return elsewhere + delete_previews(step.context.instance)


def _delete_old_runs(wiring: Wiring, step: Step) -> int:
    """In someone else's instance, only the runs that our sensors and schedules launch."""
    settings, instance = step.store.settings, step.context.instance
    jobs = [None] if _is_our_instance(step) else [wiring.name(job) for job in _REPEATED_JOBS]
    return delete_old_runs(instance, jobs, before=times.now() - timedelta(days=settings.log_days))


def maintenance_definitions(wiring: Wiring, checks: Sequence[dg.AssetChecksDefinition]) -> dg.Definitions:
    @wiring.asset("compaction", group="upkeep", deps=["enrichment"], kinds={"parquet"})
    def compaction(context: dg.AssetExecutionContext) -> None:
        """Applies retention to the store and to Dagster's runs, and merges the warehouse's files."""
        from memsync_pipeline.operations.erasure import finish_erasures
        from memsync_pipeline.warehouse.compaction import compact

        with wiring.step(context) as step:
            finish_erasures(step.store, lambda _: _delete_all_previews(step))
            context.add_asset_metadata(compact(step.store) | {"dagster_runs": _delete_old_runs(wiring, step)})

    @wiring.asset("search_index", group="upkeep", deps=["memories"], kinds={"python"})
    def search_index(context: dg.AssetExecutionContext) -> None:
        """Indexes changed memories ahead of time, which a scope's next search would otherwise do."""
        from memsync_pipeline.search.index import update_index

        with wiring.step(context) as step:
            context.add_asset_metadata({"changes": update_index(step.store)})

    @dg.op(name=wiring.name("delete_runs_with_previews"))
    @discreet
    def delete_runs_with_previews(context: dg.OpExecutionContext) -> None:
        context.add_output_metadata({"deleted_runs": delete_previews(context.instance)})

    @dg.job(name=wiring.name("delete_previews"), executor_def=dg.in_process_executor)
    def previews_job() -> None:
        """Delete the runs that hold memory text. Run it after `memsync erase`, unless `memsync ui` runs Dagster."""
        delete_runs_with_previews()

    all_checks = dg.AssetSelection.checks(*checks)
    check_job = wiring.asset_job("check_warehouse", all_checks, "Check the published rows of every user and tenant.")
    upkeep = dg.AssetSelection.assets(compaction, search_index) | all_checks
    job = wiring.asset_job("maintain", upkeep, "Prune, compact and index, and check the warehouse.")
    return dg.Definitions(
        assets=[compaction, search_index],
        jobs=[job, check_job, previews_job],
        schedules=[wiring.schedule("daily_maintenance", job.name, "maintenance_cron")],
    )
