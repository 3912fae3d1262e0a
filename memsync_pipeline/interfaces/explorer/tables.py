"""Rows for the CSV downloads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from memsync_pipeline.snapshots.browse.memories import Quote

ROWS_AT_ONCE = 500

Pager = Callable[[str | None, int], tuple[list[Quote], str | None]]
"""From a cursor and a size to a page of memories and the next cursor."""


def columns(rows: Iterable[Any], names: str) -> Iterator[Mapping[str, object]]:
    for row in rows:
        values = row if isinstance(row, dict) else row._asdict()
        yield {name: values.get(name) for name in names.split()}


def quote_rows(quotes: Iterable[Quote]) -> Iterator[Mapping[str, object]]:
    return columns(quotes, "memory_id source_id user_id day text")


def every_page(pager: Pager) -> Iterator[Mapping[str, object]]:
    cursor = None
    while True:
        quotes, cursor = pager(cursor, ROWS_AT_ONCE)
        yield from quote_rows(quotes)
        if cursor is None:
            return
