"""A load's transactions: long enough to be cheap, and short enough that other writers get their turn."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from memsync_pipeline.ingest.bulk import BulkWriter
from memsync_pipeline.ingest.spool import Spool
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.database import Database
from memsync_pipeline.store.erased import LOCK

T = TypeVar("T")

TURN_SECONDS = 1.1
# A waiting SQLite writer retries every 0.1 s, and would seldom hit the gap between two transactions.
_PAUSE_SECONDS = 0.11


class Turns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._busy_seconds = 0.0
        self._last_seconds = 0.0
        self._free_since = time.monotonic()

    @contextmanager
    def transaction(self) -> Iterator[Db]:
        with self._turn(self._store, expected_seconds=self._last_seconds) as db:
            yield db

    def write_all(self, chunks: Spool[T], write: Callable[[Db, T], None], committed: Callable[[], None]) -> None:
        if not self._store.is_sqlite or len(chunks) < 3:
            for chunk in chunks:
                with self.transaction() as db:
                    write(db, chunk)
                committed()
            return
        # A commit writes a page of each index for each user that it touches, however few rows they got. So a
        # transaction takes as many chunks as fit in a turn, once a first has shown what a commit costs.
        waiting, left = iter(chunks), len(chunks)
        seconds_to_write = 0.0
        with closing(BulkWriter(self._store.settings)) as writer:
            while left:
                with self._turn(writer, expected_seconds=TURN_SECONDS) as db:
                    written = time.monotonic()
                    deadline = written + seconds_to_write
                    for chunk in waiting:
                        write(db, chunk)
                        left -= 1
                        chunk_seconds, written = time.monotonic() - written, time.monotonic()
                        if written + chunk_seconds > deadline:
                            break
                seconds_to_write = TURN_SECONDS - (time.monotonic() - written)
                writer.checkpoint()
                committed()

    @contextmanager
    def _turn(self, database: Database, expected_seconds: float) -> Iterator[Db]:
        if database.is_sqlite and self._busy_seconds and self._busy_seconds + expected_seconds > TURN_SECONDS:
            time.sleep(max(0, self._free_since + _PAUSE_SECONDS - time.monotonic()))
            self._busy_seconds = 0
        with self._store.lock(LOCK), database.write() as db:
            started = time.monotonic()
            yield db
        self._free_since = time.monotonic()
        self._last_seconds = self._free_since - started
        self._busy_seconds += self._last_seconds
