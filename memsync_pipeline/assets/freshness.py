"""Freshness checks: what `memsync status --check` says, as one asset check for each kind of problem."""

from collections.abc import Iterable, Iterator

import dagster as dg

from memsync_pipeline.assets.wiring import Wiring, discreet
from memsync_pipeline.operations.monitoring import CHECKS, problems
from memsync_pipeline.store import Store

_ASSETS = {
    "user_lag": "user_snapshot",
    "tenant_lag": "tenant_snapshot",
    "sources": "sql_sources",
    "erasures": "compaction",
}


def _asset(wiring: Wiring, check: str) -> dg.AssetKey:
    return wiring.key(_ASSETS.get(check, "enrichment"))


def freshness_results(wiring: Wiring, store: Store, checks: Iterable[str]) -> list[dg.AssetCheckResult]:
    found = problems(store)
    results = []
    for check in checks:
        messages = " ".join(problem.message for problem in found if problem.check == check)
        results.append(
            dg.AssetCheckResult(
                asset_key=_asset(wiring, check), check_name=check, passed=not messages, description=messages or None
            )
        )
    return results


def freshness_definitions(wiring: Wiring) -> dg.Definitions:
    @dg.multi_asset_check(
        name=wiring.name("freshness_checks"),
        specs=[dg.AssetCheckSpec(name, asset=_asset(wiring, name), description=text) for name, text in CHECKS.items()],
        can_subset=True,
        required_resource_keys=wiring.resource_keys,
    )
    @discreet
    def freshness(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with wiring.step(context) as step:
            yield from freshness_results(wiring, step.store, [key.name for key in context.selected_asset_check_keys])

    job = wiring.asset_job("check_freshness", dg.AssetSelection.checks(freshness), "What `status --check` checks.")
    schedule = wiring.schedule("regular_freshness_checks", job.name, "freshness_cron")
    return dg.Definitions(asset_checks=[freshness], jobs=[job], schedules=[schedule])
