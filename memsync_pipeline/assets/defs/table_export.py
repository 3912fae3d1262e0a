"""The hand-off of the views to tools that read plain Parquet."""

import dagster as dg

from memsync_pipeline.assets.decorators import asset, asset_job, schedule
from memsync_pipeline.operations.table_export import export_tables
from memsync_pipeline.resources import StoreResource, SynthesiserResource

_NOWHERE = "The setting export_to names no folder or bucket."


@asset(group_name="upkeep", deps=["enrichment"], kinds={"parquet"})
def table_export(
    context: dg.AssetExecutionContext, store: StoreResource, synthesiser: SynthesiserResource
) -> dg.MaterializeResult[None]:
    """Every view as a plain Parquet table, in the folder or on S3 where `export_to` says."""
    with store.open(synthesiser) as opened:
        if opened.settings.export_to is None:  # "Materialize all" must not fail for it
            return dg.MaterializeResult(metadata={"skipped": _NOWHERE})
        manifest = export_tables(opened)
    return dg.MaterializeResult(
        metadata={"dagster/uri": manifest["location"], "rows": manifest["rows"], "removed": manifest["removed"]},
        data_version=dg.DataVersion(manifest["export"]),
    )


export_job = asset_job("export_tables", "Write the views as plain Parquet.", assets=["table_export"])
daily_export = schedule(
    "daily_export",
    job_name="export_tables",
    cron_setting="export_cron",
    why_idle=lambda settings: None if settings.export_to else _NOWHERE,
)
