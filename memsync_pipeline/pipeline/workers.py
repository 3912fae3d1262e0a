"""Spread a large refresh over processes, since its work is mostly Python and threads would take turns."""

import gc
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any, TypeVar

from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model.evidence import MemoryText
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store
from memsync_pipeline.tuning import collect_garbage_seldom

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_BY_DEFAULT = 4
# By default loky takes the models and a batch for a leak, and restarts the worker with a warning.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e9"}


class Workers:
    """This process and others. Those take a second or two to start, and this one does not wait for them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pool: Any = None
        self.count = _worker_count(store.settings)
        # The pool would queue several tasks for each process, which this one could then not take.
        self._feeders = ThreadPoolExecutor(max(self.count - 1, 1))

    @property
    def are_started(self) -> bool:
        return self._pool is not None

    def start(self) -> None:
        """Until this is called, all tasks run here."""
        if self.count > 1 and self._pool is None:
            # Unlike multiprocessing, loky does not run the caller's script again in each worker.
            from loky import ProcessPoolExecutor

            self._pool = ProcessPoolExecutor(
                self.count - 1, initializer=_prepare, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
            for _ in range(self.count - 1):
                self._feeders.submit(self._elsewhere, _load_models, None)

    def run(self, work: Callable[[Store, Task], Result], tasks: Sequence[Task]) -> Iterator[tuple[Task, Result]]:
        """The others begin at once. This process joins in while the results are read, each as its task ends."""
        if self._pool is None:
            return ((task, work(self._store, task)) for task in tasks)
        return self._join(work, {self._feeders.submit(self._elsewhere, work, task): task for task in tasks})

    def _join(
        self, work: Callable[[Store, Task], Result], tasks: dict[Future[Result], Task]
    ) -> Iterator[tuple[Task, Result]]:
        running: list[Future[Result]] = []
        for future, task in tasks.items():
            if future.cancel():
                yield task, work(self._store, task)
            else:
                running.append(future)
            for ended in [each for each in running if each.done()]:
                running.remove(ended)
                yield tasks[ended], ended.result()
        yield from ((tasks[ended], ended.result()) for ended in as_completed(running))

    def _elsewhere(self, work: Callable[[Store, Task], Result], task: Task) -> Result:
        with _explained():
            result: Result = self._pool.submit(_run, self._store.settings, work, task).result()
        return result

    def close(self) -> None:
        self._feeders.shutdown(wait=False, cancel_futures=True)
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


def _load_models(store: Store, _: None) -> None:
    infer([MemoryText("This is the first sentence.")], store.settings)
    gc.freeze()  # loky may collect garbage between any two tasks


def _leave_with(parent_id: int) -> None:
    """A worker would wait for ever to hand a large result to a parent that was killed."""
    while os.getppid() == parent_id:
        time.sleep(1)
    os._exit(1)


def _worker_count(settings: Settings) -> int:
    if multiprocessing.current_process().daemon:
        return 1  # a pool's own worker may start no process
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return settings.workers or min(cores, MOST_BY_DEFAULT)


def _run(settings: Settings, work: Callable[[Store, Task], Result], task: Task) -> Result:
    with Store(settings) as store:
        return work(store, task)
