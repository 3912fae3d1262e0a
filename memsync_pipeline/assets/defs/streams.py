"""The three source streams, their enrichment, and the why plane's views, which every publish writes."""

from collections.abc import Iterator

import dagster as dg

from memsync_pipeline.assets.decorators import Deferred, Namespace, asset, multi_asset
from memsync_pipeline.assets.metadata import ROW_COUNT, enrichment_version, view_metadata
from memsync_pipeline.assets.partitions import sync_partitions
from memsync_pipeline.assets.reporting import STREAMS, WHY_VIEWS, log_failures, stream_events
from memsync_pipeline.pipeline.partial import enrich_everyone
from memsync_pipeline.resources import StoreResource, SynthesiserResource, WarehouseResource

_LOADERS = ("sql_sources", "inbox")
_WRITERS = (*_LOADERS, "dream_tick")


@Deferred
def streams(namespace: Namespace) -> dg.Definitions:
    """External assets: anyone may write to them, and Dagster is only told."""
    return dg.Definitions(
        assets=[
            dg.AssetSpec(
                namespace.key(name),
                deps=[
                    *map(namespace.key, _WRITERS if name == "memories" else _LOADERS),
                    *namespace.upstream.get(name, ()),
                ],
                description=description,
                group_name=namespace.name("streams"),
                kinds={"postgres" if namespace.settings.database_url else "sqlite"},
            )
            for name, description in STREAMS.items()
        ]
    )


@asset(group_name="streams", deps=[*STREAMS, *_WRITERS], kinds={"polars", "duckdb"}, metadata=view_metadata("memories"))
def enrichment(
    context: dg.AssetExecutionContext, store: StoreResource, synthesiser: SynthesiserResource, namespace: Namespace
) -> dg.MaterializeResult[None]:
    """One row per memory, with its topic, importance and signals, once every logged change is applied."""
    with store.open(synthesiser) as opened:
        failed = enrich_everyone(opened).failed
        log_failures(context, failed)
        sync_partitions(namespace, context.instance, opened)
        for event in stream_events(namespace, opened):
            context.log_event(event)
        version = dg.DataVersion(enrichment_version(opened))
    return dg.MaterializeResult(metadata={"failed_users": len(failed)}, data_version=version)


@multi_asset(
    specs=[
        dg.AssetSpec(
            view,
            deps=["enrichment"],
            description=text,
            group_name="why",
            kinds={"duckdb"},
            metadata=view_metadata(view),
        )
        for view, text in WHY_VIEWS.items()
    ]
)
def why_views(
    context: dg.AssetExecutionContext,
    store: StoreResource,
    synthesiser: SynthesiserResource,
    warehouse: WarehouseResource,
) -> Iterator[dg.MaterializeResult[None]]:
    with store.open(synthesiser) as opened:
        log_failures(context, enrich_everyone(opened).failed)
        version = dg.DataVersion(enrichment_version(opened))
        with warehouse.views(opened, WHY_VIEWS) as connection:
            for key in sorted(context.selected_asset_keys):
                rows = connection.table(key.path[-1])
                standings = dict(rows.aggregate("standing, count(*)").fetchall()) if key.path[-1] == "decisions" else {}
                yield dg.MaterializeResult(key, {ROW_COUNT: rows.shape[0], **standings}, data_version=version)
