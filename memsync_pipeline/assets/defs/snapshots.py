"""The assets of a user or a tenant: three samples, the routed synthesis and the snapshot.

One step runs all that are selected, so that it publishes once.
"""

from collections.abc import Iterator, Sequence

import dagster as dg
from pydantic import Field

from memsync_pipeline.assets.decorators import Namespace, asset_job, multi_asset
from memsync_pipeline.assets.metadata import SAMPLES, STAGES, stage_output, view_metadata
from memsync_pipeline.assets.partitions import Kind, missing_scopes, scope_of
from memsync_pipeline.assets.previews import allow_previews
from memsync_pipeline.assets.reporting import log_failures, scope_events
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.partial import StagesRun, run_stages
from memsync_pipeline.pipeline.stages import Effort
from memsync_pipeline.resources import StoreResource, SynthesiserResource
from memsync_pipeline.store import Store

Results = Iterator[dg.MaterializeResult[None] | dg.AssetMaterialization]


class SynthesisConfig(dg.Config):
    effort: Effort = Field(
        default="needed",
        description="needed: synthesise only after material changes. recompute: always. "
        "force: always, and count the result as rewritten even if it is the same.",
    )


def _specs(kind: Kind) -> list[dg.AssetSpec]:
    def spec(stage: str, view: str, deps: Sequence[str], grain: str) -> dg.AssetSpec:
        options = {"group_name": f"{kind}s", "kinds": {"duckdb"}, "metadata": view_metadata(view)}
        return dg.AssetSpec(f"{kind}_{stage}", deps=deps, description=f"One row per {grain}.", **options)  # type: ignore[arg-type]

    return [
        spec("top_importance", "samples", ["enrichment"], "memory among the most important (setting top_k)"),
        spec(
            "top_per_topic", "samples", ["enrichment"], "memory among each topic's most important (setting per_topic)"
        ),
        spec("most_recent", "samples", ["enrichment"], "memory among the newest (setting last_n)"),
        spec("synthesis", "syntheses", [f"{kind}_{name}" for name in SAMPLES], "content type, written by its profile"),
        spec("snapshot", f"{kind}_snapshots", [f"{kind}_synthesis"], f"{kind}: the current snapshot and its watermark"),
    ]


# Each step is named after the asset that takes the config.
@multi_asset(specs=_specs("user"), name="user_synthesis", partitions="users")
def users(
    context: dg.AssetExecutionContext,
    config: SynthesisConfig,
    store: StoreResource,
    synthesiser: SynthesiserResource,
    namespace: Namespace,
) -> Results:
    with store.open(synthesiser) as opened:
        yield from _materialize(context, namespace, opened, "user", config.effort)


@multi_asset(specs=_specs("tenant"), name="tenant_synthesis", partitions="tenants")
def tenants(
    context: dg.AssetExecutionContext,
    config: SynthesisConfig,
    store: StoreResource,
    synthesiser: SynthesiserResource,
    namespace: Namespace,
) -> Results:
    with store.open(synthesiser) as opened:
        yield from _materialize(context, namespace, opened, "tenant", config.effort)


def _materialize(
    context: dg.AssetExecutionContext, namespace: Namespace, store: Store, kind: Kind, effort: Effort
) -> Results:
    keys = {stage: key for stage in STAGES if (key := namespace.key(f"{kind}_{stage}")) in context.selected_asset_keys}
    partitions = [context.partition_key] if context.has_partition_key else context.partition_keys
    scopes = [scope_of(partition, kind) for partition in partitions]
    missing = missing_scopes(store, scopes)
    result = run_stages(
        store,
        [scope for scope in scopes if scope not in missing],
        samples=[SAMPLES[stage] for stage in keys if stage in SAMPLES],
        synthesis=effort if "synthesis" in keys else None,
        commit="snapshot" in keys,
    )
    log_failures(context, failed := result.failed | missing)
    done = [scope for scope in scopes if scope not in failed]
    # A range's result is shared by all its partitions, so each gets a report of its own, up to the cap and then from
    # the sensor. `add_asset_metadata(partition_key=...)` would read the whole set of partitions for each.
    reported = done[: store.settings.dagster_reported_partitions or 1]
    previews = allow_previews(context.op_execution_context, store.settings, reported)

    if len(scopes) == len(done) == 1:
        for stage, key in keys.items():
            metadata, version = stage_output(store, done[0], stage, previews=bool(previews))
            metadata = {"outcome": _outcome(result, done[0], stage)} | metadata
            yield dg.MaterializeResult(key, metadata, data_version=dg.DataVersion(version))
        return
    if done == scopes:
        for key in keys.values():
            yield dg.MaterializeResult(key, {"outcome": f"one of {len(scopes):,} partitions in this run"})
    for scope in reported:
        outcomes = {stage: _outcome(result, scope, stage) for stage in keys}
        yield from scope_events(namespace, store, scope, outcomes, previews=scope in previews)
    if ours := [scope for scope in scopes if scope in failed]:
        raise RefreshFailed(f"{len(ours)} of {len(scopes)} partitions failed, first {ours[0]}. {failed[ours[0]]}")


def _outcome(result: StagesRun, scope: Scope, stage: str) -> str:
    if stage == "snapshot":
        return "rewritten" if scope in result.rewritten else "advanced (cursors only)"
    if stage == "synthesis":
        return "synthesised" if scope in result.synthesised else "kept (no material change)"
    return "drawn"


recompute_user, recompute_tenant = (
    asset_job(
        f"recompute_{kind}",
        f"Recompute the snapshot of the chosen {kind}s, whether or not it is dirty.",
        assets=[f"{kind}_{stage}" for stage in STAGES],
        config={f"{kind}_synthesis": {"effort": "recompute"}},
    )
    for kind in ("user", "tenant")
)
