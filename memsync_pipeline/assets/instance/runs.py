"""Tell a live run from a dead one. Dagster's default launcher leaves a run STARTED if its machine goes down."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile

import dagster as dg
import sqlalchemy as sa

HEARTBEAT_TAG = "memsync/heartbeat"
HEARTBEAT_SECONDS = 15
SILENT_SECONDS = 120
"""A started run that has been silent this long is dead. Should it live after all, commits are compare-and-set."""
STARTING_SECONDS = 600
FIRST_RETRY_SECONDS = 10
_FAILURES_COUNTED = 6

_Status = dg.DagsterRunStatus
UNFINISHED = [_Status.QUEUED, _Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]


@contextmanager
def heartbeat(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    stopped = threading.Event()

    def beat() -> None:
        with suppress(sa.exc.OperationalError):  # Dagster's storage is busy; the next beat will do
            instance.add_run_tags(run_id, {HEARTBEAT_TAG: str(int(time.time()))})

    def keep_beating() -> None:
        while not stopped.wait(HEARTBEAT_SECONDS):
            beat()

    beat()
    thread = threading.Thread(target=keep_beating, name="memsync-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def is_dead(record: dg.RunRecord) -> bool:
    """For an unfinished run."""
    status = record.dagster_run.status
    limit = STARTING_SECONDS if status in (_Status.NOT_STARTED, _Status.STARTING) else SILENT_SECONDS
    return status != _Status.QUEUED and time.time() - record.update_timestamp.timestamp() > limit


def why_not_launch(instance: dg.DagsterInstance, job_name: str, *, back_off: bool = True) -> str | None:
    """The reason to launch no run of this job now, if there is one. Marks its dead runs as failed."""
    for record in instance.get_run_records(dg.RunsFilter(job_name=job_name, statuses=UNFINISHED)):
        if not is_dead(record):
            return f"Run {record.dagster_run.run_id[:8]} has not finished."
        instance.report_run_failed(record.dagster_run, "The run's process has gone silent. A new run takes over.")
    if back_off:
        latest = instance.get_run_records(dg.RunsFilter(job_name=job_name), limit=_FAILURES_COUNTED)
        if failed := list(takewhile(lambda record: record.dagster_run.is_failure, latest)):
            retry_at = failed[0].update_timestamp.timestamp() + FIRST_RETRY_SECONDS * 2 ** (len(failed) - 1)
            if (wait := retry_at - time.time()) > 0:
                return f"Run {failed[0].dagster_run.run_id[:8]} failed. Trying again in {wait:.0f} s."
    return None


def request_run(instance: dg.DagsterInstance, job_name: str) -> dg.RunRequest | dg.SkipReason:
    if reason := why_not_launch(instance, job_name):
        return dg.SkipReason(reason)
    # The same key until another run exists, so that a repeated tick launches nothing and a failed run blocks nothing.
    latest = instance.get_runs(dg.RunsFilter(job_name=job_name), limit=1)
    return dg.RunRequest(f"after-{latest[0].run_id}" if latest else "first")
