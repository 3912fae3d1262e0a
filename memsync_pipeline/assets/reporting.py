"""Tell Dagster what a run over many scopes did. Each report costs about 20 ms, so this comes last and has a cap."""

import dagster as dg

from memsync_pipeline.assets.checks import checks_of, run_checks
from memsync_pipeline.assets.freshness import freshness_results
from memsync_pipeline.assets.metadata import Metadata, sample_metadata, snapshot_metadata, synthesis_metadata
from memsync_pipeline.assets.partitions import KINDS, partition_key, sync_partitions
from memsync_pipeline.assets.previews import allow_previews
from memsync_pipeline.assets.snapshots import SAMPLE_ASSETS, log_failures
from memsync_pipeline.assets.why import WHY_VIEWS
from memsync_pipeline.assets.wiring import Step, Wiring
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.refresh import Refreshed
from memsync_pipeline.store import Store


def report_refresh(wiring: Wiring, step: Step, context: dg.OpExecutionContext, result: Refreshed) -> None:
    """Call this after the publish."""
    outcomes = dict.fromkeys(result.rewritten, True)
    outcomes |= {scope: False for scope in result.advanced if scope not in outcomes}
    reported = list(outcomes)[: step.store.settings.dagster_reported_partitions]
    counts = {"rewritten": len(result.rewritten), "advanced": len(result.advanced), "failed": len(result.failed)}
    context.log.info("Published: {rewritten:,} rewritten, {advanced:,} advanced, {failed:,} failed.".format_map(counts))
    context.add_output_metadata(counts | {"reported_partitions": len(reported)})
    log_failures(step, result.failed)

    sync_partitions(wiring, context.instance, step.store)
    previews = bool(reported) and allow_previews(step)
    for scope in reported:
        for name, metadata in _stage_metadata(step.store, scope, rewritten=outcomes[scope], previews=previews).items():
            key = wiring.key(f"{scope.kind}_{name}")
            context.log_event(dg.AssetMaterialization(key, partition=partition_key(scope), metadata=metadata))

    if outcomes:
        for name in ("enrichment", *WHY_VIEWS):  # every refresh brings these up to date
            context.log_event(dg.AssetMaterialization(wiring.key(name)))

    checked = freshness_results(wiring, step.store, ["failures"])
    for kind in KINDS:
        if scopes := [scope for scope in outcomes if scope.kind == kind]:
            checked += run_checks(wiring, step, checks_of(kind), kind, scopes)
    for check in checked:
        context.log_event(_evaluation(check))  # type: ignore[arg-type]  # it takes these too


def _evaluation(result: dg.AssetCheckResult) -> dg.AssetCheckEvaluation:
    assert result.asset_key and result.check_name
    return dg.AssetCheckEvaluation(
        result.asset_key,
        result.check_name,
        result.passed,
        result.metadata,
        severity=result.severity,
        description=result.description,
    )


def _stage_metadata(store: Store, scope: Scope, *, rewritten: bool, previews: bool) -> dict[str, Metadata]:
    stages = {}
    if rewritten:
        for strategy, name in SAMPLE_ASSETS.items():
            stages[name] = sample_metadata(store, scope, strategy, previews=previews)
        stages["synthesis"] = {"outcome": "synthesised"} | synthesis_metadata(store, scope, previews=previews)
    stages["snapshot"] = snapshot_metadata(store, scope, rewritten=rewritten, previews=previews)
    return stages
