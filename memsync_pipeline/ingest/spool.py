"""Scratch space on disk, which lets a load see its whole input before it writes, in bounded memory."""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from memsync_pipeline.model.digests import DIGEST_BYTES

T = TypeVar("T")


class Spool(Generic[T]):
    """Items written once and read back in order. The file has no name, so a killed load leaves no text behind."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - `close` ends it
        self._count = 0

    def add(self, item: T) -> None:
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        for _ in range(self._count):
            yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()


class KeyIndex:
    """The digest of each row's key by position, in a private database that SQLite spills to disk as it grows."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("PRAGMA threads = 2")  # for the sort
        self._db.execute("CREATE TABLE keys (position INTEGER PRIMARY KEY, key BLOB)")
        self._db.execute("CREATE TABLE repeats (position INTEGER PRIMARY KEY, occurrence INTEGER, copies INTEGER)")
        self.size = 0

    def extend(self, keys: list[bytes]) -> None:
        if not keys:
            return
        # SQLite cuts one long value apart several times faster than Python binds many short ones.
        self._db.execute(
            f"""INSERT INTO keys
            WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :count)
            SELECT :start + n, substr(:keys, n * {DIGEST_BYTES} + 1, {DIGEST_BYTES}) FROM numbers""",
            {"count": len(keys), "start": self.size, "keys": b"".join(keys)},
        )
        self.size += len(keys)

    def finish(self) -> None:
        self._db.execute("CREATE INDEX by_key ON keys (key)")
        self._db.execute(
            """INSERT INTO repeats
            SELECT position, row_number() OVER (PARTITION BY key ORDER BY position), count(*) OVER (PARTITION BY key)
            FROM keys WHERE key IN (SELECT key FROM keys GROUP BY key HAVING count(*) > 1)"""
        )

    def repeats(self, start: int, stop: int) -> dict[int, tuple[int, int]]:
        """For each position in the range whose key is not unique: which occurrence it is, and of how many."""
        found: Iterable[tuple[int, int, int]] = self._db.execute(
            "SELECT * FROM repeats WHERE position >= ? AND position < ?", (start, stop)
        )
        return {position: (occurrence, copies) for position, occurrence, copies in found}

    def __contains__(self, key: bytes) -> bool:
        return self._db.execute("SELECT 1 FROM keys WHERE key = ?", (key,)).fetchone() is not None

    def close(self) -> None:
        self._db.close()
