"""The daily recompute of all tenants, and a refresh of any selection on demand. Each is one run."""

import dagster as dg
from pydantic import Field

from memsync_pipeline.assets.reporting import report_refresh
from memsync_pipeline.assets.snapshots import EFFORT_HELP
from memsync_pipeline.assets.wiring import Wiring, discreet
from memsync_pipeline.errors import NotFound, RefreshFailed
from memsync_pipeline.pipeline.refresh import Refreshed, publish, refresh, refresh_scopes
from memsync_pipeline.pipeline.stages import Effort
from memsync_pipeline.snapshots.freshness import Selection, all_scopes, users_with_unread_recalls


class RefreshConfig(dg.Config):
    tenant: str | None = Field(default=None, description="Only this tenant and its users. The id itself, not escaped.")
    user: str | None = Field(default=None, description="Only this user.")
    effort: Effort = Field(default="needed", description=EFFORT_HELP)
    full: bool = Field(default=False, description="Like force, and recount the totals from the rows.")


def _fail_if_any_failed(result: Refreshed) -> None:
    if result.failed:
        raise RefreshFailed(f"{len(result.failed):,} failed; the rest are published. `memsync status` lists them.")


def recompute_definitions(wiring: Wiring) -> dg.Definitions:
    @dg.op(name=wiring.name("recompute_and_publish_tenants"), required_resource_keys=wiring.resource_keys)
    @discreet
    def recompute_tenants(context: dg.OpExecutionContext) -> None:
        with wiring.step(context) as step:
            result = refresh(step.store, Selection(kind="tenant"), effort="recompute", synthesiser=step.synthesiser)
            # A recall dirties nothing, so nobody else would come to a user who only reads.
            if readers := users_with_unread_recalls(step.store):
                result.add(refresh_scopes(step.store, readers, step.synthesiser))
                result.add(publish(step.store, step.synthesiser))
            report_refresh(wiring, step, context, result)
        _fail_if_any_failed(result)

    @dg.op(name=wiring.name("refresh_and_publish"), required_resource_keys=wiring.resource_keys)
    @discreet
    def refresh_selection(context: dg.OpExecutionContext, config: RefreshConfig) -> None:
        selection = Selection(config.tenant, config.user)
        effort: Effort = "force" if config.full else config.effort
        with wiring.step(context) as step:
            if any(selection) and not all_scopes(step.store, selection):
                raise NotFound("No scope has the configured tenant and user. `memsync show` lists the scopes.")
            result = refresh(step.store, selection, effort=effort, full=config.full, synthesiser=step.synthesiser)
            report_refresh(wiring, step, context, result)
        _fail_if_any_failed(result)

    @dg.job(name=wiring.name("recompute_all_tenants"), executor_def=dg.in_process_executor)
    def tenants_job() -> None:
        """Recompute every tenant's snapshot, dirty or not, and publish."""
        recompute_tenants()

    @dg.job(name=wiring.name("refresh_on_demand"), executor_def=dg.in_process_executor)
    def on_demand_job() -> None:
        """What `memsync refresh` does: all dirty users and tenants, or those that the config names."""
        refresh_selection()

    return dg.Definitions(
        jobs=[tenants_job, on_demand_job],
        schedules=[wiring.schedule("daily_tenants", tenants_job.name, "tenant_cron")],
    )
