"""Spread a large refresh over processes, since its work is mostly Python and threads would take turns."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from typing import TypeVar

from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store
from memsync_pipeline.tuning import collect_garbage_seldom

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_BY_DEFAULT = 4
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_IDLE_SECONDS = 5


def run_tasks(
    store: Store, work: Callable[[Store, Task], Result], tasks: Sequence[Task], *, worthwhile: bool
) -> Iterator[tuple[Task, Result]]:
    """Yields each task as it ends. A worker takes a second or two to start, so the caller says if that pays."""
    workers = _worker_count(store.settings) if worthwhile and len(tasks) > 1 else 1
    if workers == 1:
        yield from ((task, work(store, task)) for task in tasks)
        return
    # Unlike multiprocessing, loky does not run the caller's script again in each worker.
    from loky import ProcessPoolExecutor

    # With a timeout, the workers of a killed parent leave too.
    pool = ProcessPoolExecutor(
        min(workers, len(tasks)), timeout=_IDLE_SECONDS, initializer=collect_garbage_seldom, env=_ONE_THREAD
    )
    try:
        running = {pool.submit(_run, store.settings, work, task): task for task in tasks}
        for finished in as_completed(running):
            yield running[finished], finished.result()
    except BrokenExecutor:
        raise RefreshFailed(
            "A worker process died, perhaps for lack of memory. Finished work is kept: run the refresh again, "
            "with MEMSYNC_WORKERS=1 if it recurs."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _worker_count(settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return settings.workers or min(cores, MOST_BY_DEFAULT)


def _run(settings: Settings, work: Callable[[Store, Task], Result], task: Task) -> Result:
    with Store(settings) as store:
        return work(store, task)
