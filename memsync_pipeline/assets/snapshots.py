"""The assets of a user or a tenant: three samples, the routed synthesis and the snapshot."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

import dagster as dg
from pydantic import Field

from memsync_pipeline.assets.metadata import (
    Metadata,
    rewritten_since,
    sample_metadata,
    snapshot_metadata,
    synthesis_metadata,
)
from memsync_pipeline.assets.partitions import Kind, partition_key, partitions_name, scope_of
from memsync_pipeline.assets.previews import allow_previews
from memsync_pipeline.assets.wiring import Step, Wiring
from memsync_pipeline.enrich import enrich
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model.evidence import STRATEGIES, Strategy
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline import stages
from memsync_pipeline.pipeline.refresh import SCOPES_PER_TRANSACTION, commit_snapshots, publish
from memsync_pipeline.pipeline.stages import Effort
from memsync_pipeline.store.sets import chunks

SAMPLE_ASSETS: dict[Strategy, str] = {
    "importance": "top_importance",
    "topic": "top_per_topic",
    "recency": "most_recent",
}
_SAMPLED = {
    "importance": "the most important (setting top_k)",
    "topic": "the most important of each topic (settings per_topic and max_topics)",
    "recency": "the newest (setting last_n)",
}
_FAILURES_LOGGED = 10

EFFORT_HELP = (
    "needed: synthesise only after material changes. recompute: always. "
    "force: always, and count the result as rewritten even if it is the same."
)


class SynthesisConfig(dg.Config):
    effort: Effort = Field(default="needed", description=EFFORT_HELP)


def log_failures(step: Step, failed: Mapping[Scope, str]) -> None:
    for scope, reason in list(failed.items())[:_FAILURES_LOGGED]:
        step.context.log.warning(f"Failed: {scope}. {reason}")
    if len(failed) > _FAILURES_LOGGED:
        step.context.log.warning(f"{len(failed):,} scopes failed in all. `memsync status` lists them.")


def _run_stage(
    step: Step,
    context: dg.AssetExecutionContext,
    kind: Kind,
    stage: Callable[[Sequence[Scope]], Mapping[Scope, str]],
    metadata: Callable[[Scope, bool], Metadata],
    *,
    last: bool = False,
) -> None:
    """Enrich the run's partitions, run `stage` on them, publish, and report. `stage` returns the scopes that failed."""
    scopes = [scope_of(key, kind) for key in context.partition_keys]
    failed = enrich(step.store, scopes)
    for some in chunks([scope for scope in scopes if scope not in failed], SCOPES_PER_TRANSACTION):
        failed |= stage(some)
    publish(step.store, step.synthesiser)
    log_failures(step, failed)
    # Failing earlier would keep the other partitions of a backfill from their snapshots.
    if (ours := [scope for scope in scopes if scope in failed]) and (last or len(ours) == len(scopes)):
        raise RefreshFailed(f"{len(ours)} of {len(scopes)} partitions failed, first {ours[0]}. {failed[ours[0]]}")
    previews = allow_previews(step)
    for scope in scopes:
        shown = {"failed": failed[scope]} if scope in failed else metadata(scope, previews)
        context.add_asset_metadata(shown, partition_key=partition_key(scope))


def snapshot_definitions(wiring: Wiring, kind: Kind) -> dg.Definitions:
    partitions = dg.DynamicPartitionsDefinition(name=partitions_name(wiring, kind))

    def asset(name: str, deps: Sequence[str], description: str) -> Callable[[Callable[..., None]], dg.AssetsDefinition]:
        return wiring.asset(
            f"{kind}_{name}",
            group=f"{kind}s",
            deps=deps,
            description=description,
            kinds={"parquet", "duckdb"},
            partitions_def=partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
        )

    def sample_asset(strategy: Strategy) -> dg.AssetsDefinition:
        @asset(SAMPLE_ASSETS[strategy], ["enrichment"], f"One row per sampled memory: {_SAMPLED[strategy]}.")
        def sample(context: dg.AssetExecutionContext) -> None:
            def draw(scopes: Sequence[Scope]) -> dict[Scope, str]:
                stages.sample(step.store, scopes, strategy)
                return {}

            def metadata(scope: Scope, previews: bool) -> Metadata:
                return sample_metadata(step.store, scope, strategy, previews=previews)

            with wiring.step(context) as step:
                _run_stage(step, context, kind, draw, metadata)

        return sample

    @asset(
        "synthesis",
        [f"{kind}_{name}" for name in SAMPLE_ASSETS.values()],
        "One row per content type in the sample, synthesised by its profile.",
    )
    def synthesis(context: dg.AssetExecutionContext, config: SynthesisConfig) -> None:
        written: set[Scope] = set()

        def synthesise(scopes: Sequence[Scope]) -> dict[Scope, str]:
            result = stages.synthesise(step.store, scopes, step.synthesiser, config.effort)
            written.update(result.written)
            return result.failed

        def metadata(scope: Scope, previews: bool) -> Metadata:
            outcome = "synthesised" if scope in written else "kept (no material change)"
            return {"outcome": outcome} | synthesis_metadata(step.store, scope, previews=previews)

        with wiring.step(context) as step:
            _run_stage(step, context, kind, synthesise, metadata)

    @asset("snapshot", [f"{kind}_synthesis"], f"One row per {kind}: the current snapshot and its watermark.")
    def snapshot(context: dg.AssetExecutionContext) -> None:
        rewritten: set[Scope] = set()
        started = datetime.fromtimestamp(context.instance.get_run_stats(context.run.run_id).start_time or 0, UTC)

        def commit(scopes: Sequence[Scope]) -> dict[Scope, str]:
            result = commit_snapshots(step.store, scopes, step.synthesiser)
            rewritten.update(result.rewritten)
            return result.failed

        def metadata(scope: Scope, previews: bool) -> Metadata:
            # After a delete, an earlier step's publish has already rewritten the snapshot.
            is_new = scope in rewritten or rewritten_since(step.store, scope, started)
            return snapshot_metadata(step.store, scope, rewritten=is_new, previews=previews)

        with wiring.step(context) as step:
            _run_stage(step, context, kind, commit, metadata, last=True)

    assets = [*map(sample_asset, STRATEGIES), synthesis, snapshot]
    job = wiring.asset_job(
        f"recompute_{kind}",
        assets,
        f"Recompute the snapshot of the chosen {kind}s, stage by stage, whether or not it is dirty.",
        config={"ops": {synthesis.op.name: {"config": {"effort": "recompute"}}}},
    )
    return dg.Definitions(assets=assets, jobs=[job])
