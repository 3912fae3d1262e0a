"""The why plane's views, which every publish writes."""

import dagster as dg

from memsync_pipeline.assets.checks import fits_schemas
from memsync_pipeline.assets.metadata import ROW_COUNT
from memsync_pipeline.assets.streams import enrich_and_publish
from memsync_pipeline.assets.wiring import Wiring, discreet

WHY_VIEWS = {
    "decisions": "One row per decision, with its standing: holds, contested, superseded or undermined.",
    "meta_edges": "One row per typed edge in a memory's meta.",
    "meta_coverage": "One row per user: how many of their memories come with reasons.",
}


def why_assets(wiring: Wiring) -> list[dg.AssetsDefinition]:
    def view_asset(view: str, description: str) -> dg.AssetsDefinition:
        @wiring.asset(view, group="why", deps=["enrichment"], description=description, kinds={"parquet", "duckdb"})
        def publish_view(context: dg.AssetExecutionContext) -> None:
            with wiring.step(context) as step:
                enrich_and_publish(step)
                with step.warehouse.views(step.store, [view]) as connection:
                    metadata = {ROW_COUNT: connection.table(view).shape[0]}
                    if view == "decisions":
                        metadata |= dict(connection.table(view).aggregate("standing, count(*)").fetchall())
            context.add_asset_metadata(metadata)

        return publish_view

    return [view_asset(view, description) for view, description in WHY_VIEWS.items()]


def why_checks(wiring: Wiring) -> list[dg.AssetChecksDefinition]:
    def schema_check(view: str) -> dg.AssetChecksDefinition:
        @dg.asset_check(asset=wiring.key(view), required_resource_keys=wiring.resource_keys)
        @discreet
        def schema(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
            """The view's rows fit their pandera schema."""
            with wiring.step(context) as step, step.warehouse.views(step.store, [view]) as connection:
                verdict = fits_schemas(connection, {view: view})
            return dg.AssetCheckResult(passed=verdict.passed, description=verdict.description)

        return schema

    return [schema_check(view) for view in WHY_VIEWS]
