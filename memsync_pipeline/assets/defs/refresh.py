"""Jobs that refresh many scopes in one run: they publish first, and then report some to Dagster."""

from collections.abc import Callable

import dagster as dg
from pydantic import Field

from memsync_pipeline.assets.decorators import Function, Namespace, op_job, schedule
from memsync_pipeline.assets.defs.checks import CHECKS, run_checks
from memsync_pipeline.assets.defs.freshness import freshness_results
from memsync_pipeline.assets.defs.snapshots import SynthesisConfig
from memsync_pipeline.assets.partitions import sync_partitions
from memsync_pipeline.assets.previews import allow_previews
from memsync_pipeline.assets.reporting import FOUND, every_stage, log_failures, scope_events, shared_events, unreported
from memsync_pipeline.errors import NotFound, RefreshFailed
from memsync_pipeline.pipeline.partial import recompute_tenants
from memsync_pipeline.pipeline.refresh import Refreshed, refresh
from memsync_pipeline.resources import StoreResource, SynthesiserResource, WarehouseResource
from memsync_pipeline.snapshots.freshness import EVERYTHING, Selection, all_scopes
from memsync_pipeline.store import Store


class RefreshConfig(SynthesisConfig):
    tenant: str | None = Field(default=None, description="Only this tenant and its users. The id itself, not escaped.")
    user: str | None = Field(default=None, description="Only this user.")
    full: bool = Field(default=False, description="Like force, and recount the totals from the rows.")


@op_job("refresh_on_demand")
def refresh_and_publish(
    context: dg.OpExecutionContext,
    config: RefreshConfig,
    store: StoreResource,
    synthesiser: SynthesiserResource,
    warehouse: WarehouseResource,
    namespace: Namespace,
) -> None:
    """What `memsync refresh` does: all dirty users and tenants, or those that the config names."""
    selection = Selection(config.tenant, config.user)
    with store.open(synthesiser) as opened:
        if any(selection) and not all_scopes(opened, selection):
            raise NotFound("No scope has the configured tenant and user. `memsync show` lists the scopes.")
        result = refresh(opened, selection, effort="force" if config.full else config.effort, full=config.full)
        report_refresh(context, namespace, opened, warehouse, result)
    _fail_if_any_failed(result)


def refresh_op(name: str, description: str, work: Callable[[Store], Refreshed], *, may_fail: bool) -> Function:
    """An op that takes no config. With `may_fail`, a failed scope fails its run."""

    def op(
        context: dg.OpExecutionContext,
        store: StoreResource,
        synthesiser: SynthesiserResource,
        warehouse: WarehouseResource,
        namespace: Namespace,
    ) -> None:
        with store.open(synthesiser) as opened:
            report_refresh(context, namespace, opened, warehouse, result := work(opened))
        if may_fail:
            _fail_if_any_failed(result)

    op.__name__, op.__doc__ = name, description
    return op


recompute_all_tenants = op_job("recompute_all_tenants")(
    refresh_op(
        "recompute_and_publish_tenants",
        "Recompute every tenant's snapshot, dirty or not, and publish.",
        recompute_tenants,
        may_fail=True,
    )
)
daily_tenants = schedule("daily_tenants", job_name="recompute_all_tenants", cron_setting="tenant_cron")


def _fail_if_any_failed(result: Refreshed) -> None:
    if result.failed:
        raise RefreshFailed(f"{len(result.failed):,} failed; the rest are published. `memsync status` lists them.")


def report_refresh(
    context: dg.OpExecutionContext, namespace: Namespace, store: Store, warehouse: WarehouseResource, result: Refreshed
) -> None:
    """Report the run's scopes, and then others that Dagster has missed, up to the cap. Check all of them."""
    counts = {"rewritten": len(result.rewritten), "advanced": len(result.advanced), "failed": len(result.failed)}
    context.log.info("Published: {rewritten:,} rewritten, {advanced:,} advanced, {failed:,} failed.".format_map(counts))
    context.add_output_metadata(counts)
    log_failures(context, result.failed)
    sync_partitions(namespace, context.instance, store)

    missed, cap = unreported(namespace, context.instance, store), store.settings.dagster_reported_partitions
    outcomes = dict.fromkeys(result.rewritten, every_stage("rewritten"))
    for scope in EVERYTHING.among({*result.advanced} - {*missed}):
        outcomes.setdefault(scope, {"snapshot": "advanced (cursors only)"})
    for scope in missed[:cap]:
        outcomes.setdefault(scope, every_stage(FOUND))
    reported = list(outcomes)[:cap]
    previews = allow_previews(context, store.settings, reported)
    for event in shared_events(namespace, store) if outcomes else ():
        context.log_event(event)
    for scope in reported:
        for event in scope_events(namespace, store, scope, outcomes[scope], previews=scope in previews):
            context.log_event(event)

    scopes = list({*outcomes, *result.advanced})
    checks = [check for check in CHECKS if any(scope.kind == check.kind for scope in scopes)]
    for c in (
        *freshness_results(namespace, store, ["failures"]),
        *run_checks(namespace, store, warehouse, checks, scopes),
    ):
        assert c.asset_key and c.check_name
        evaluation = dg.AssetCheckEvaluation(
            c.asset_key, c.check_name, c.passed, c.metadata, severity=c.severity, description=c.description
        )
        context.log_event(evaluation)  # type: ignore[arg-type]  # it takes these too
