"""A Celery worker for the steps of the sensor's runs."""

import logging
import os
import socket
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import dagster as dg
import redis
from celery import bootsteps, signals
from celery.worker import state
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from memsync_pipeline.assets.celery_executor import LEASES_KEY, open_executor
from memsync_pipeline.pipeline.cluster.requirements import require_cluster
from memsync_pipeline.settings import Settings

_RENEWALS_PER_TIMEOUT = 5

_log = logging.getLogger(__name__)


def run_worker(settings: Settings, processes: int | None, on_ready: Callable[[str], None]) -> int:
    """Returns the exit status after Ctrl-C or SIGTERM, once the running steps have ended."""
    os.environ["MEMSYNC_HOME"] = str(settings.home)
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    warnings.filterwarnings("ignore", category=dg.BetaWarning)  # about Dagster's use of its own API
    import_module("memsync_pipeline.assets.defs.sharded")  # before the fork, so that no step waits for it
    app = make_app(open_executor(settings).app_args())  # type: ignore[no-untyped-call]
    create_task(app)  # type: ignore[no-untyped-call]
    name = f"memsync-{os.getpid()}@{socket.gethostname()}"
    interval = settings.worker_timeout_seconds / _RENEWALS_PER_TIMEOUT
    client = redis.Redis.from_url(require_cluster(settings), socket_connect_timeout=interval, socket_timeout=interval)

    class LeaseRenewal(bootsteps.StartStopStep):  # type: ignore[misc]
        """Started on each connection to Redis, since Celery may drop its timers with the last one."""

        entry: Any = None

        def start(self, consumer: Any) -> None:
            if self.entry:
                self.entry.cancel()
            self.entry = consumer.timer.call_repeatedly(interval, _renew_leases, (client,))

    def ready(**_: Any) -> None:
        on_ready(name)

    app.steps["consumer"].add(LeaseRenewal)
    signals.worker_ready.connect(ready)
    worker = app.Worker(
        hostname=name, concurrency=processes, loglevel="WARNING", quiet=True, without_gossip=True, without_mingle=True
    )
    worker.start()
    return int(worker.exitcode or 0)


def _renew_leases(client: redis.Redis) -> None:
    """Celery takes any step that outlasts the timeout for lost, so a live worker keeps resetting its steps' clocks."""
    requests = {*state.reserved_requests, *state.active_requests}  # a reconnection may empty the first
    if held := {request.message.delivery_tag: time.time() for request in requests}:
        try:
            client.zadd(LEASES_KEY, held, xx=True)
        except redis.RedisError:
            _log.warning("Redis does not answer. Another worker may be handed this one's steps, and wait for them.")
