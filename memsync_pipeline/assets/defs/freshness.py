"""Freshness checks: what `memsync status --check` says, as one asset check for each kind of problem."""

from collections.abc import Iterable, Iterator

import dagster as dg

from memsync_pipeline.assets.decorators import Namespace, asset_job, multi_asset_check, schedule
from memsync_pipeline.operations.monitoring import CHECKS, problems
from memsync_pipeline.resources import StoreResource
from memsync_pipeline.store import Store

_ASSETS = dict.fromkeys(CHECKS, "enrichment") | {
    "user_lag": "user_snapshot",
    "tenant_lag": "tenant_snapshot",
    "sources": "sql_sources",
    "erasures": "compaction",
}
_SPECS = [dg.AssetCheckSpec(name, asset=_ASSETS[name], description=text) for name, text in CHECKS.items()]


@multi_asset_check(specs=_SPECS)
def freshness_checks(
    context: dg.AssetCheckExecutionContext, store: StoreResource, namespace: Namespace
) -> Iterator[dg.AssetCheckResult]:
    with store.open() as opened:
        yield from freshness_results(namespace, opened, [key.name for key in context.selected_asset_check_keys])


def freshness_results(namespace: Namespace, store: Store, checks: Iterable[str]) -> Iterator[dg.AssetCheckResult]:
    found = problems(store)
    for check in checks:
        messages = " ".join(problem.message for problem in found if problem.check == check)
        yield dg.AssetCheckResult(
            asset_key=namespace.key(_ASSETS[check]), check_name=check, passed=not messages, description=messages or None
        )


check_freshness = asset_job("check_freshness", "What `memsync status --check` checks.", checks=_SPECS)
regular_checks = schedule("regular_freshness_checks", job_name="check_freshness", cron_setting="freshness_cron")
