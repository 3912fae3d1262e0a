"""Dagster's Celery executor, set up so that a lost step is run again and a run without workers ends.

As it comes, it waits for ever for the step of a worker that was killed.
"""

import time
from collections.abc import Iterator
from typing import Any

import dagster as dg

from memsync_pipeline.assets.instance.runs import HEARTBEAT_SECONDS, is_dead
from memsync_pipeline.pipeline.cluster.requirements import require_cluster
from memsync_pipeline.settings import Settings

LEASES_KEY = "unacked_index"
"""Redis's sorted set of the steps that workers hold, each with the time from which its timeout counts."""


def open_executor(settings: Settings) -> Any:
    """dagster-celery is optional, and has no public way to watch its steps."""
    url = require_cluster(settings)
    options = {
        # A step stays in Redis until it ends. It is handed out again at once if its process dies, and after the
        # timeout if its whole worker does.
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "broker_transport_options": {
            "visibility_timeout": settings.worker_timeout_seconds,
            "unacked_index_key": LEASES_KEY,
            "unacked_restore_interval": 2,
            "unacked_restore_throttle": 1,
            "unacked_mutex_expire": 5,
            "max_retries": 3,
        },
        "worker_prefetch_multiplier": 1,  # or one worker would keep the largest shards for itself
        "worker_redirect_stdouts": False,  # Dagster captures them
        "result_expires": 3600,
    }
    from dagster_celery.core_execution_loop import core_celery_execution_loop
    from dagster_celery.executor import CeleryExecutor, RetryMode, _submit_task  # type: ignore[attr-defined]

    class WatchfulExecutor(CeleryExecutor):
        def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
            watch = _Watch(plan_context.instance, plan_context.run_id)
            yield from core_celery_execution_loop(  # type: ignore[no-untyped-call]
                plan_context,
                execution_plan,
                lambda *step: _WatchedResult(_submit_task(*step), watch),  # type: ignore[no-untyped-call]
            )

    return WatchfulExecutor(RetryMode.DISABLED, broker=url, backend=url, config_source=options)  # type: ignore[no-untyped-call]


class _Watch:
    """Running steps keep their run's heartbeat, so silence means that no worker has any of them."""

    def __init__(self, instance: dg.DagsterInstance, run_id: str) -> None:
        self._instance = instance
        self._run_id = run_id
        self._checked_at = time.monotonic()

    def check(self) -> None:
        if time.monotonic() - self._checked_at < HEARTBEAT_SECONDS:
            return
        self._checked_at = time.monotonic()
        record = self._instance.get_run_record_by_id(self._run_id)
        if record is None or record.dagster_run.is_finished or is_dead(record):
            raise dg.Failure(
                "No worker has taken this run's steps. Check that `memsync worker` is running with the same "
                "celery_url. The users stay dirty, and the sensor tries again."
            )


class _WatchedResult:
    """The part of Celery's `AsyncResult` that the executor uses."""

    def __init__(self, result: Any, watch: _Watch) -> None:
        self._result = result
        self._watch = watch
        self.revoke = result.revoke

    def ready(self) -> bool:
        self._watch.check()
        return bool(self._result.ready())

    def get(self) -> Any:
        try:
            return self._result.get()
        finally:
            self._result.forget()  # a step's events may hold previews, which no erasure would find in Redis
