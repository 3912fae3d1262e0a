"""SQLite, set up for the long transactions of a large load."""

import os
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress

import sqlalchemy as sa

from memsync_pipeline.settings import Settings
from memsync_pipeline.store.database import STORE_FILE, Database

_CACHE_KIB = 256 * 1024
_LONGEST_LOG_BYTES = 256 * 2**20


class BulkWriter(Database):
    """Commits do not wait for the disk: a second thread syncs the log and copies it into the store meanwhile.

    A power cut can lose the last transactions whole, but only until `close` returns.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        sa.event.listen(self.engine, "connect", _configure)
        self._path = settings.home / STORE_FILE
        self._log = settings.home / f"{STORE_FILE}-wal"
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._copying: Future[None] | None = None

    def checkpoint(self) -> None:
        """Call it after each commit."""
        # The log only starts again from its beginning if all of it is copied when a transaction begins.
        if self._log.exists() and self._log.stat().st_size > _LONGEST_LOG_BYTES:
            self._wait()
            self._copy("PASSIVE")
        elif self._copying is None or self._copying.done():
            self._wait()
            self._copying = self._thread.submit(self._copy, "PASSIVE")

    def close(self) -> None:
        try:
            self._wait()
            if self._log.exists():
                # A reader can hold a checkpoint back, and with it the sync.
                with self._log.open("r+b") as log:
                    os.fsync(log.fileno())
                self._copy("PASSIVE")
                self._copy("TRUNCATE")
        finally:
            self._thread.shutdown()
            super().close()

    def _wait(self) -> None:
        copying, self._copying = self._copying, None
        if copying:
            copying.result()

    def _copy(self, mode: str) -> None:
        # Without a timeout, it gives way to any reader or writer. A copy that fails is left to the next one.
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._path, timeout=0)) as connection:
            connection.execute(f"PRAGMA wal_checkpoint({mode})")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")  # holds all that one transaction changes
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    # Cuts the file back when the log starts again, so that its size tells when the log has outgrown the limit.
    connection.execute(f"PRAGMA journal_size_limit = {_LONGEST_LOG_BYTES}")
