"""Spread a large refresh over processes, since its work is mostly Python and threads would take turns."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import contextmanager
from typing import Any, TypeVar

from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store
from memsync_pipeline.tuning import collect_garbage_seldom

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_BY_DEFAULT = 4
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_IDLE_SECONDS = 5


class Workers:
    """The processes of one refresh. They take a second or two to start, so they wait until the caller says it pays."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pool: Any = None
        self.count = _worker_count(store.settings)

    def run(
        self, work: Callable[[Store, Task], Result], tasks: Sequence[Task], *, worthwhile: bool
    ) -> Iterator[tuple[Task, Result]]:
        """Yields each task as it ends."""
        if self.count == 1 or len(tasks) < 2 or not worthwhile:
            yield from ((task, work(self._store, task)) for task in tasks)
            return
        running = {self._submit(_run, self._store.settings, work, task): task for task in tasks}
        with _explained():
            for finished in as_completed(running):
                yield running[finished], finished.result()

    def start(self, work: Callable[..., Result], *arguments: object) -> Callable[[], Result]:
        """Hand over one task that needs no store. Returns a function that waits for its result."""
        return _explained()(self._submit(work, *arguments).result)

    def _submit(self, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        if self._pool is None:
            # Unlike multiprocessing, loky does not run the caller's script again in each worker.
            from loky import ProcessPoolExecutor

            self._pool = ProcessPoolExecutor(
                self.count, timeout=_IDLE_SECONDS, initializer=_prepare, initargs=(os.getpid(),), env=_ONE_THREAD
            )
        with _explained():
            future: Future[Result] = self._pool.submit(work, *arguments)
        return future

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise RefreshFailed(
            "A worker process died, perhaps for lack of memory. Finished work is kept: run the refresh again, "
            "with MEMSYNC_WORKERS=1 if it recurs."
        ) from None


def _prepare(parent_id: int) -> None:
    collect_garbage_seldom()
    threading.Thread(target=_leave_with, args=(parent_id,), daemon=True).start()


def _leave_with(parent_id: int) -> None:
    """A worker would wait for ever to hand a large result to a parent that was killed."""
    while os.getppid() == parent_id:
        time.sleep(1)
    os._exit(1)


def _worker_count(settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return settings.workers or min(cores, MOST_BY_DEFAULT)


def _run(settings: Settings, work: Callable[[Store, Task], Result], task: Task) -> Result:
    with Store(settings) as store:
        return work(store, task)
