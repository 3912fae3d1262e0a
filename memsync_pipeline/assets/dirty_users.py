"""The job that the dirty-flag sensor launches: one run, in one process, for the whole dirty set."""

import dagster as dg

from memsync_pipeline.assets.reporting import report_refresh
from memsync_pipeline.assets.wiring import Wiring, discreet
from memsync_pipeline.intelligence.freshness import Selection
from memsync_pipeline.intelligence.refresh import refresh


def dirty_users_job(wiring: Wiring) -> dg.JobDefinition:
    @dg.op(name=wiring.name("refresh_and_publish_users"), required_resource_keys=wiring.resource_keys)
    @discreet
    def refresh_users(context: dg.OpExecutionContext) -> None:
        with wiring.step(context) as step:
            result = refresh(step.store, Selection(kind="user"), back_off=True, synthesiser=step.synthesiser)
            report_refresh(wiring, step, context, result)

    @dg.job(name=wiring.name("refresh_dirty_users"), executor_def=dg.in_process_executor)
    def job() -> None:
        """Refresh every dirty user, except those that failed a moment ago, and publish."""
        refresh_users()

    return job
