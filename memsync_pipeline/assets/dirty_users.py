"""The job that the dirty-flag sensor launches: one run for the whole dirty set, in one process or on workers."""

import dagster as dg

from memsync_pipeline.assets.reporting import report_refresh
from memsync_pipeline.assets.wiring import Wiring, discreet
from memsync_pipeline.pipeline.cluster_requirements import require_cluster
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.snapshots.freshness import Selection


def dirty_users_job(wiring: Wiring) -> dg.JobDefinition:
    name = wiring.name("refresh_dirty_users")
    if wiring.settings.celery_url is None:
        return _single_process_job(wiring, name)
    require_cluster(wiring.settings)
    from memsync_pipeline.assets.celery_executor import celery_executor
    from memsync_pipeline.assets.sharded import sharded_job

    return sharded_job(wiring, name, celery_executor(wiring.settings))


def _single_process_job(wiring: Wiring, name: str) -> dg.JobDefinition:
    @dg.op(name=wiring.name("refresh_and_publish_users"), required_resource_keys=wiring.resource_keys)
    @discreet
    def refresh_users(context: dg.OpExecutionContext) -> None:
        with wiring.step(context) as step:
            result = refresh(step.store, Selection(kind="user"), back_off=True, synthesiser=step.synthesiser)
            report_refresh(wiring, step, context, result)

    @dg.job(name=name, executor_def=dg.in_process_executor)
    def job() -> None:
        """Refresh every dirty user, except those that failed a moment ago, and publish."""
        refresh_users()

    return job
