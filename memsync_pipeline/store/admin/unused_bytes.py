"""Zero the unused bytes in a SQLite file's pages, in short transactions. See https://sqlite.org/fileformat.html.

`secure_delete` zeroes a deleted row, but not the copies that stayed behind when a page was split or merged. VACUUM
removes those too, but every writer waits while it writes the whole store twice.

Pages are read and written through `sqlite_dbpage`, so under SQLite's own locks and log. Python's SQLite seldom has that
table, and two copies of SQLite in one process would drop each other's locks. So this file runs as a script.
"""

import struct
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree page. Other pages in use start with a page's number, which is below `_MOST_PAGES`."""
_MOST_PAGES = 2**25
_ZEROS = bytes(65536)
_TURN_SECONDS = 0.3
_PAUSE_SECONDS = 0.11
"""A waiting writer retries every 0.1 s."""
_PAGES_PER_TRANSACTION = 4000


def _leftovers(page: bytes) -> Iterator[tuple[int, int]]:
    """A b-tree page's ranges that are unused and not zero: the gap after its cell pointers, and its free blocks."""
    if header := _HEADER_SIZES.get(page[0]):
        block, cells, end = struct.unpack_from(">HHH", page, 1)
        start, end = header + 2 * cells, end or 65536
        while True:
            if not start <= end <= len(page):
                raise ValueError("A page is damaged.")
            if not _ZEROS.startswith(page[start:end]):
                yield start, end
            if not block:
                return
            if block < end:
                raise ValueError("A page is damaged.")
            start, (block, size) = block + 4, struct.unpack_from(">HH", page, block)
            end = start - 4 + size


def _page(store: Any, number: int) -> bytes:
    rows = store.execute("SELECT data FROM sqlite_dbpage WHERE pgno = ?", [number]).fetchall()
    return rows[0][0] if rows else _ZEROS


def _has_leftovers_elsewhere(store: Any) -> bool:
    """In free pages, or after the end of a long row. Only a writer without `secure_delete` leaves those."""
    (trunk,) = struct.unpack_from(">I", _page(store, 1), 32)
    while trunk:
        page = _page(store, trunk)
        trunk, count, *numbers = struct.unpack(f">{len(page) // 4}I", page)
        # Past `count` a trunk keeps the numbers of the pages that it has given out.
        if max(numbers) >= _MOST_PAGES or not all(_ZEROS.startswith(_page(store, leaf)) for leaf in numbers[:count]):
            return True
    ends = store.execute("SELECT pageno, unused FROM dbstat WHERE pagetype = 'overflow' AND unused > 0")
    return not all(_ZEROS.startswith(_page(store, number)[-unused:]) for number, unused in ends.fetchall())


def _zero(store: Any, numbers: list[int]) -> None:
    store.execute("BEGIN IMMEDIATE")
    for number in numbers:
        page = _page(store, number)  # again: it may have been written since
        zeroed = bytearray(page)
        for start, end in _leftovers(page):
            zeroed[start:end] = _ZEROS[start:end]
        if zeroed != page:
            store.execute("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", [zeroed, number])
    store.execute("COMMIT")


def zero_unused_bytes(path: str, busy_seconds: float) -> bool:
    """False if the file needs a VACUUM instead."""
    import sqlean

    with closing(sqlean.connect(path, timeout=busy_seconds, isolation_level=None)) as store:
        store.execute("PRAGMA synchronous = NORMAL")  # the caller's checkpoint makes it last
        store.execute("BEGIN")
        [(pages, has_maps)] = store.execute("SELECT * FROM pragma_page_count, pragma_auto_vacuum").fetchall()
        if pages >= _MOST_PAGES or has_maps or _has_leftovers_elsewhere(store):
            return False
        everything = store.execute("SELECT pgno, data FROM sqlite_dbpage")
        numbers = [number for number, page in everything if any(_leftovers(page))]
        store.execute("COMMIT")
        pause_at = time.monotonic() + _TURN_SECONDS
        for start in range(0, len(numbers), _PAGES_PER_TRANSACTION):
            if time.monotonic() > pause_at:
                time.sleep(_PAUSE_SECONDS)
                pause_at = time.monotonic() + _TURN_SECONDS
            _zero(store, numbers[start : start + _PAGES_PER_TRANSACTION])
    return True


if __name__ == "__main__":
    sys.exit(not zero_unused_bytes(sys.argv[1], float(sys.argv[2])))
