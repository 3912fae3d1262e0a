"""The sensor's job on several machines: plan, enrich in shards, plan, write snapshots in shards, publish."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from memsync_pipeline.assets.reporting import report_refresh
from memsync_pipeline.assets.wiring import Step, Wiring, discreet
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.pipeline import shards


def sharded_job(wiring: Wiring, name: str, executor: dg.ExecutorDefinition) -> dg.JobDefinition:
    """Only shard ids pass between its steps; the store has the rest."""

    def op(body: Callable[..., Any], **options: Any) -> dg.OpDefinition:
        decorate = dg.op(name=wiring.name(body.__name__), required_resource_keys=wiring.resource_keys, **options)
        return decorate(discreet(body))

    @contextmanager
    def live_step(context: dg.OpExecutionContext) -> Iterator[Step]:
        if context.run.is_finished:
            raise RefreshFailed("This step's run ended while the step was queued. A later run does its work.")
        with wiring.step(context) as step:
            yield step

    def planned(context: dg.OpExecutionContext, stage: shards.Stage) -> Iterator[dg.DynamicOutput[int]]:
        def is_over(run_id: str) -> bool:
            run = context.instance.get_run_by_id(run_id)
            return run is None or run.is_finished

        with live_step(context) as step:
            shards.release_runs(step.store, is_over)
            shard_ids = shards.plan_shards(step.store, context.run.run_id, stage)
        for number, shard_id in enumerate(shard_ids, 1):
            yield dg.DynamicOutput(shard_id, mapping_key=f"{number:03d}")

    def plan_enrichment(context: dg.OpExecutionContext) -> Iterator[dg.DynamicOutput[int]]:
        """Split the dirty users into shards of whole tenants."""
        yield from planned(context, "enrich")

    def enrich_shard(context: dg.OpExecutionContext, shard_id: int) -> int:
        """Apply the pending changes of the shard's tenants."""
        with live_step(context) as step:
            context.add_output_metadata({"users": shards.enrich_shard(step.store, shard_id)})
        return shard_id

    def plan_snapshots(context: dg.OpExecutionContext, enriched: list[int]) -> Iterator[dg.DynamicOutput[int]]:
        """Split the dirty users again, evenly, with those that enrichment has dirtied."""
        yield from planned(context, "snapshot")

    def snapshot_shard(context: dg.OpExecutionContext, shard_id: int) -> int:
        """Sample, synthesise and commit the shard's users."""
        with live_step(context) as step:
            users = shards.snapshot_shard(step.store, context.run.run_id, shard_id, step.synthesiser)
        context.add_output_metadata({"users": users})
        return shard_id

    def publish_shards(context: dg.OpExecutionContext, written: list[int]) -> None:
        """Publish once, then report."""
        with live_step(context) as step:
            result = shards.publish_shards(step.store, context.run.run_id, step.synthesiser)
            report_refresh(wiring, step, context, result)
            shards.release_runs(step.store, lambda run_id: run_id == context.run.run_id)

    @dg.job(name=name, executor_def=executor)
    def job() -> None:
        """Refresh every dirty user on the workers, except those that failed a moment ago, and publish."""
        enriched = op(plan_enrichment, out=dg.DynamicOut(int))().map(op(enrich_shard))
        written = op(plan_snapshots, out=dg.DynamicOut(int))(enriched.collect()).map(op(snapshot_shard))
        op(publish_shards)(written.collect())

    return job
