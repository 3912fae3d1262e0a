"""The matches of the tenants' standing questions."""

import dagster as dg

from memsync_pipeline.assets.decorators import Namespace, asset, asset_job, sensor
from memsync_pipeline.assets.instance.runs import request_run
from memsync_pipeline.assets.metadata import view_metadata
from memsync_pipeline.pipeline.partial import match_trackers
from memsync_pipeline.pipeline.tracker_past import has_unread_past, tracker_counts
from memsync_pipeline.resources import StoreResource, SynthesiserResource


@asset(group_name="trackers", deps=["enrichment"], kinds={"duckdb"}, metadata=view_metadata("tracker_matches"))
def tracker_matches(
    context: dg.AssetExecutionContext, store: StoreResource, synthesiser: SynthesiserResource
) -> dg.MaterializeResult[None]:
    """One row per tracker and memory that matches it. Also reads the rest of the past for a new tracker."""
    with store.open(synthesiser) as opened:
        match_trackers(opened)
        trackers, matches = tracker_counts(opened)
    return dg.MaterializeResult(metadata={"dagster/row_count": matches, "trackers": trackers})


@sensor(job_name="match_trackers")
def unread_trackers(
    context: dg.SensorEvaluationContext, store: StoreResource, namespace: Namespace
) -> dg.RunRequest | dg.SkipReason:
    """Launches a run for the trackers that have not read all of the past."""
    with store.open() as opened:
        if not has_unread_past(opened):
            return dg.SkipReason("Every tracker has read the past.")
    return request_run(context.instance, namespace.name("match_trackers"))


match_job = asset_job("match_trackers", "Bring every tracker's matches up to date.", assets=["tracker_matches"])
