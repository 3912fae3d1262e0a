"""Overwrite the unused bytes in a live SQLite file's pages. See https://sqlite.org/fileformat.html.

`secure_delete` zeroes a deleted row, but not the copies that it left in the middle of a page when rows were moved.
VACUUM removes those too, but writes the whole store twice while every writer waits.

It runs as a script, because closing the file would drop the locks of every connection in the process.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

NEEDS_VACUUM, IS_HELD = 3, 4
"""Exit statuses."""

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree page. Below `_MOST_PAGES` no other page in use starts with one of these."""
_MOST_PAGES = 2**25
_PAGE_SIZE = 4096
_ZEROS = bytes(_PAGE_SIZE)
_PAGES_PER_READ, _PAGES_PER_TURN = 256, 5000


def _gap(page: bytes) -> tuple[int, int]:
    """The bytes between a b-tree page's cell pointers and its cells, if they are not all zero."""
    if page[0] in _HEADER_SIZES:
        cells, end = struct.unpack_from(">HH", page, 3)
        start = _HEADER_SIZES[page[0]] + 2 * cells
        if start < end <= _PAGE_SIZE and not _ZEROS.startswith(page[start:end]):
            return start, end
    return 0, 0


def _keeps_deleted_cells(page: bytes) -> bool:
    block = page[1] << 8 | page[2] if page[0] in _HEADER_SIZES else 0
    while block:
        following, size = struct.unpack_from(">HH", page, block)
        if 0 < following <= block or not _ZEROS.startswith(page[block + 4 : block + size]):
            return True
        block = following
    return False


class _File:
    def __init__(self, path: str, descriptor: int, wait_seconds: float) -> None:
        self._path, self._descriptor, self._wait_seconds = path, descriptor, wait_seconds

    def _connect(self) -> "closing[sqlite3.Connection]":
        return closing(sqlite3.connect(self._path, timeout=120, isolation_level=None))

    def _pages(self, first: int, count: int = 1) -> bytes:
        return os.pread(self._descriptor, count * _PAGE_SIZE, (first - 1) * _PAGE_SIZE)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """With the write lock held and the whole log copied into the file, which nobody else can then change."""
        deadline = time.monotonic() + self._wait_seconds
        with self._connect() as writer, self._connect() as other:
            while True:
                writer.execute("BEGIN IMMEDIATE")
                is_busy, frames, copied = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                if not is_busy and frames == copied:
                    break
                writer.execute("ROLLBACK")
                if time.monotonic() > deadline:
                    raise TimeoutError
                time.sleep(0.05)
            yield
            # A commit makes other connections drop their cached pages, which they might write back.
            writer.execute(f"PRAGMA user_version = {writer.execute('PRAGMA user_version').fetchone()[0]}")
            writer.execute("COMMIT")

    def pages_to_clear(self) -> list[int] | None:
        """None if a writer without `secure_delete` has deleted rows, whose bytes may then lie anywhere."""
        with self._connect() as reader:
            with self._alone():
                # Until this transaction ends, writers only add to the log.
                reader.execute("BEGIN")
                (count,) = reader.execute("PRAGMA page_count").fetchone()
            header = self._pages(1)
            size, reserved, auto_vacuum = struct.unpack_from(">16xH2xB31xI", header)
            if size != _PAGE_SIZE or reserved or auto_vacuum or count >= _MOST_PAGES or self._keeps_free_pages(header):
                return None
            found = []
            for first in range(2, count + 1, _PAGES_PER_READ):
                pages = self._pages(first, _PAGES_PER_READ)
                for number, start in enumerate(range(0, len(pages), _PAGE_SIZE), first):
                    if _keeps_deleted_cells(page := pages[start : start + _PAGE_SIZE]):
                        return None
                    if any(_gap(page)):
                        found.append(number)
            return found

    def _keeps_free_pages(self, header: bytes) -> bool:
        (trunk,) = struct.unpack_from(">I", header, 32)
        while trunk:
            page = self._pages(trunk)
            trunk, count = struct.unpack_from(">II", page)
            # A trunk keeps the numbers of the leaves that it has given out.
            rest = struct.unpack_from(f">{_PAGE_SIZE // 4 - 2}I", page, 8)
            if max(rest) >= _MOST_PAGES or not all(_ZEROS.startswith(self._pages(leaf)) for leaf in rest[:count]):
                return True
        return False

    def clear(self, numbers: list[int]) -> None:
        for start in range(0, len(numbers), _PAGES_PER_TURN):
            with self._alone():
                for number in numbers[start : start + _PAGES_PER_TURN]:
                    first, end = _gap(self._pages(number) or _ZEROS)  # again: it may have been written since
                    os.pwrite(self._descriptor, _ZEROS[first:end], (number - 1) * _PAGE_SIZE + first)
            os.fsync(self._descriptor)


def main(path: str, wait_seconds: float) -> int:
    file = _File(path, os.open(path, os.O_RDWR), wait_seconds)
    try:
        numbers = file.pages_to_clear()
        file.clear(numbers or [])
    except TimeoutError:
        return IS_HELD
    return NEEDS_VACUUM if numbers is None else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], float(sys.argv[2])))
