"""The three source streams, and the enrichment that every sample rests on."""

from collections.abc import Mapping, Sequence

import dagster as dg

from memsync_pipeline.assets.metadata import ROW_COUNT
from memsync_pipeline.assets.partitions import sync_partitions
from memsync_pipeline.assets.snapshots import log_failures
from memsync_pipeline.assets.wiring import Step, Wiring
from memsync_pipeline.enrich import enrich
from memsync_pipeline.pipeline.refresh import publish
from memsync_pipeline.snapshots.freshness import Selection, all_scopes

STREAMS = {
    "memories": "One row per live memory in the store.",
    "events": "One row per life-cycle event: created, updated, deduplicated or deleted.",
    "recalls": "One row per time that a user came back to a memory.",
}


def enrich_and_publish(step: Step) -> dict[str, int]:
    with step.store.read() as db:
        changes = db.value("SELECT count(*) FROM changes")
    failed = enrich(step.store, all_scopes(step.store, Selection(kind="tenant")))
    publish(step.store, step.synthesiser)
    log_failures(step, failed)
    return {"changes": changes, "failed_users": len(failed)}


def stream_definitions(wiring: Wiring, feeds: Mapping[str, Sequence[dg.AssetKey]]) -> dg.Definitions:
    """`feeds` names the assets that write to each stream."""

    def stream_asset(table: str) -> dg.AssetsDefinition:
        @wiring.asset(
            table,
            deps=feeds[table],
            description=f"{STREAMS[table]} Writers fill it; materializing counts it.",
            group="streams",
            kinds={"postgres" if wiring.settings.database_url else "sqlite"},
        )
        def stream(context: dg.AssetExecutionContext) -> None:
            with wiring.step(context) as step, step.store.read() as db:
                context.add_asset_metadata({ROW_COUNT: db.value(f"SELECT count(*) FROM {table}")})

        return stream

    @wiring.asset(
        "enrichment",
        deps=STREAMS,
        description="Topics, importance, signals and running totals, for every change not yet applied.",
        group="streams",
        kinds={"python", "parquet"},
    )
    def enrichment(context: dg.AssetExecutionContext) -> None:
        with wiring.step(context) as step:
            context.add_asset_metadata(enrich_and_publish(step))
            sync_partitions(wiring, context.instance, step.store)

    return dg.Definitions(assets=[*map(stream_asset, STREAMS), enrichment])
