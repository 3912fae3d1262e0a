"""What CSV files and worksheets share: finding the header, and naming the cells under it."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low
from typing import Any, NamedTuple

from memsync_pipeline.ingest.normalize.columns import find_column, has_field, plain_name
from memsync_pipeline.ingest.normalize.values import is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Unreadable

ROWS_TO_SEARCH = 50
_IMPORTERS_COLUMNS = frozenset({"value", "newmemory"})

Cells = Sequence[Any]


class Header(NamedTuple):
    """A candidate for the header row. The greater of two is the likelier."""

    recognised: bool
    width: int
    row: int


def find_header(rows: Sequence[Cells], options: IngestOptions) -> Header | None:
    """The first row that names the main column and is as wide as the rows below it; a title is narrower."""
    widths = [sum(not is_blank(cell) for cell in row) for row in rows]
    candidates = [
        Header(_names_main_column(rows[index], options), width, index)
        for index, width in enumerate(widths)
        if width and width >= min(3, median_low([below for below in widths[index + 1 :] if below] or [0]))
    ]
    return next((header for header in candidates if header.recognised), next(iter(candidates), None))


def _names_main_column(cells: Cells, options: IngestOptions) -> bool:
    names = [cell for cell in cells if isinstance(cell, str)]
    return (
        has_field(names, "text")
        or has_field(names, "source_id")
        or any(plain_name(name) in _IMPORTERS_COLUMNS for name in names)
        or any(find_column(names, column) for column in options.map.values())
    )


def named_rows(header: Cells, rows: Iterable[tuple[int, Cells | Unreadable]]) -> Iterator[Numbered]:
    names = _column_names(header)
    for line, cells in rows:
        if isinstance(cells, Unreadable):
            yield line, cells
        elif all(map(is_blank, cells)) or cells == header:
            continue
        elif len(cells) > len(names) and not all(map(is_blank, cells[len(names) :])):
            reason = (
                f"the row has {len(cells)} cells, and the header {len(names)}. Quote text that holds the separator."
            )
            yield line, Unreadable(reason, dict(zip(_column_names([*names, *[""] * len(cells)]), cells, strict=False)))
        else:
            row = dict(zip(names, cells, strict=False))
            if len(cells) < len(names):
                row.update(dict.fromkeys(names[len(cells) :]))
            row.pop("", None)
            yield line, row


def _column_names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        # An unnamed first column is the row number that pandas and R write.
        name = ("" if position == 1 else f"column {position}") if is_blank(cell) else str(cell).strip()
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)
