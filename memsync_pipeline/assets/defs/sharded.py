"""The sensor's job on several machines. Only shard ids pass between its steps; the store has the rest."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from memsync_pipeline.assets.celery_executor import open_executor
from memsync_pipeline.assets.decorators import Function, Namespace
from memsync_pipeline.assets.defs.refresh import report_refresh
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.pipeline.cluster import shards
from memsync_pipeline.pipeline.cluster.requirements import require_cluster
from memsync_pipeline.resources import StoreResource, SynthesiserResource, WarehouseResource
from memsync_pipeline.synthesis.synthesisers import open_synthesiser

ShardIds = Iterator[dg.DynamicOutput[int]]


def sharded_job(namespace: Namespace, name: str) -> dg.JobDefinition:
    require_cluster(namespace.settings)

    def op(function: Function, **options: Any) -> Any:
        return namespace.define(dg.op, function, name=namespace.name(function.__name__), **options)

    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def executor(_context: dg.InitExecutorContext) -> Any:
        """It takes no run config, which would put Redis's password in Dagster's storage."""
        return open_executor(namespace.settings)

    @dg.job(name=namespace.name(name), executor_def=executor)
    def job() -> None:
        """Refresh every dirty user on the workers, except those that failed a moment ago, and publish."""
        enriched = op(plan_enrichment, out=dg.DynamicOut(int))().map(op(enrich_shard))
        written = op(plan_snapshots, out=dg.DynamicOut(int))(enriched.collect()).map(op(snapshot_shard))
        op(publish_shards)(written.collect())

    return job


def plan_enrichment(context: dg.OpExecutionContext, store: StoreResource) -> ShardIds:
    """Split the dirty users into shards of whole tenants."""
    yield from _plan(context, store, "enrich")


def enrich_shard(context: dg.OpExecutionContext, shard_id: int, store: StoreResource) -> int:
    """Apply the pending changes of the shard's tenants."""
    _live_run(context)
    with store.open() as opened:
        context.add_output_metadata({"users": shards.enrich_shard(opened, shard_id)})
    return shard_id


def plan_snapshots(context: dg.OpExecutionContext, enriched: list[int], store: StoreResource) -> ShardIds:
    """Split the dirty users again, evenly, with those that enrichment has dirtied."""
    yield from _plan(context, store, "snapshot")


def snapshot_shard(
    context: dg.OpExecutionContext, shard_id: int, store: StoreResource, synthesiser: SynthesiserResource
) -> int:
    """Sample, synthesise and commit the shard's users."""
    with store.open(synthesiser) as opened:
        users = shards.snapshot_shard(opened, _live_run(context), shard_id, open_synthesiser(opened))
    context.add_output_metadata({"users": users})
    return shard_id


def publish_shards(
    context: dg.OpExecutionContext,
    written: list[int],
    store: StoreResource,
    synthesiser: SynthesiserResource,
    warehouse: WarehouseResource,
    namespace: Namespace,
) -> None:
    """Publish once, then report."""
    with store.open(synthesiser) as opened:
        result = shards.publish_shards(opened, _live_run(context), open_synthesiser(opened))
        report_refresh(context, namespace, opened, warehouse, result)
        shards.release_runs(opened, lambda run_id: run_id == context.run.run_id)


def _plan(context: dg.OpExecutionContext, store: StoreResource, stage: shards.Stage) -> ShardIds:
    with store.open() as opened:
        shards.release_runs(
            opened, lambda run_id: not (run := context.instance.get_run_by_id(run_id)) or run.is_finished
        )
        shard_ids = shards.plan_shards(opened, _live_run(context), stage)
    return (dg.DynamicOutput(shard_id, mapping_key=f"{number:03d}") for number, shard_id in enumerate(shard_ids, 1))


def _live_run(context: dg.OpExecutionContext) -> str:
    if context.run.is_finished:
        raise RefreshFailed("This step's run ended while the step was queued. A later run does its work.")
    return context.run.run_id
