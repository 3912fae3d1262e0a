"""The assets of a user or a tenant: three samples, the routed synthesis and the snapshot.

One step runs all that are selected, so that it publishes once.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg
from pydantic import Field

from memsync_pipeline.assets.decorators import Namespace, asset_job, multi_asset
from memsync_pipeline.assets.metadata import SAMPLES, STAGES, view_metadata
from memsync_pipeline.assets.partitions import Kind, missing_scopes, scope_of
from memsync_pipeline.assets.previews import allow_previews
from memsync_pipeline.assets.reporting import as_result, log_failures, scope_events
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.partial import StagesRun, run_stages
from memsync_pipeline.pipeline.stages import Effort
from memsync_pipeline.resources import StoreResource, SynthesiserResource


class SynthesisConfig(dg.Config):
    effort: Effort = Field(
        default="needed",
        description="needed: synthesise only after material changes. recompute: always. "
        "force: always, and count the result as rewritten even if it is the same.",
    )


def _specs(kind: Kind) -> list[dg.AssetSpec]:
    def spec(stage: str, view: str, deps: Sequence[str], grain: str) -> dg.AssetSpec:
        options: dict[str, Any] = {
            "group_name": f"{kind}s",
            "kinds": {"parquet", "duckdb"},
            "metadata": view_metadata(view),
        }
        return dg.AssetSpec(f"{kind}_{stage}", deps=deps, description=f"One row per {grain}.", **options)

    return [
        spec("top_importance", "samples", ["enrichment"], "memory among the most important (setting top_k)"),
        spec(
            "top_per_topic", "samples", ["enrichment"], "memory among each topic's most important (setting per_topic)"
        ),
        spec("most_recent", "samples", ["enrichment"], "memory among the newest (setting last_n)"),
        spec("synthesis", "syntheses", [f"{kind}_{name}" for name in SAMPLES], "content type, written by its profile"),
        spec("snapshot", f"{kind}_snapshots", [f"{kind}_synthesis"], f"{kind}: the current snapshot and its watermark"),
    ]


def stages(
    context: dg.AssetExecutionContext,
    config: SynthesisConfig,
    store: StoreResource,
    synthesiser: SynthesiserResource,
    namespace: Namespace,
) -> Iterator[dg.MaterializeResult[None] | dg.AssetMaterialization]:
    """Run the selected stages of the run's partitions."""
    names = {key.path[-1]: key for key in context.selected_asset_keys}
    kind: Kind = "user" if min(names).startswith("user_") else "tenant"
    keys = {stage: names[f"{kind}_{stage}"] for stage in STAGES if f"{kind}_{stage}" in names}
    partitions = [context.partition_key] if context.has_partition_key else context.partition_keys
    scopes = [scope_of(partition, kind) for partition in partitions]
    with store.open(synthesiser) as opened:
        missing = missing_scopes(opened, scopes)
        result = run_stages(
            opened,
            [scope for scope in scopes if scope not in missing],
            samples=[SAMPLES[stage] for stage in keys if stage in SAMPLES],
            synthesis=config.effort if "synthesis" in keys else None,
            commit="snapshot" in keys,
        )
        log_failures(context, failed := result.failed | missing)
        ours = [scope for scope in scopes if scope in failed]
        # A range's result is shared by all its partitions, so each then gets its own report, up to the cap and later
        # from the sensor. `add_asset_metadata(partition_key=...)` would read the whole set of partitions for each.
        if len(scopes) > 1 and not ours:
            yield from (dg.MaterializeResult(key, {"partitions_in_run": len(scopes)}) for key in keys.values())
        reported = [scope for scope in scopes if scope not in failed][
            : opened.settings.dagster_reported_partitions or 1
        ]
        previews = allow_previews(context.op_execution_context, opened.settings, reported)
        for scope in reported:
            outcomes = {stage: _outcome(result, scope, stage) for stage in keys}
            for event in scope_events(namespace, opened, scope, outcomes, previews=scope in previews):
                yield event if len(scopes) > 1 else as_result(event)
    if ours:
        raise RefreshFailed(f"{len(ours)} of {len(scopes)} partitions failed, first {ours[0]}. {failed[ours[0]]}")


def _outcome(result: StagesRun, scope: Scope, stage: str) -> str:
    if stage == "snapshot":
        return "rewritten" if scope in result.rewritten else "advanced (cursors only)"
    if stage == "synthesis":
        return "synthesised" if scope in result.synthesised else "kept (no material change)"
    return "drawn"


# Each step is named after the asset that takes the config.
users = multi_asset(specs=_specs("user"), name="user_synthesis", partitions="users")(stages)
tenants = multi_asset(specs=_specs("tenant"), name="tenant_synthesis", partitions="tenants")(stages)

recompute_user, recompute_tenant = (
    asset_job(
        f"recompute_{kind}",
        f"Recompute the snapshot of the chosen {kind}s, whether or not it is dirty.",
        assets=[f"{kind}_{stage}" for stage in STAGES],
        config={f"{kind}_synthesis": {"effort": "recompute"}},
    )
    for kind in ("user", "tenant")
)
