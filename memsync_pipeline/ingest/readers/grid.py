"""What CSV files and worksheets share: finding the header, and naming the cells under it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from statistics import median_low
from typing import Any, NamedTuple

from memsync_pipeline.ingest.normalize.columns import PROSE_NAMES, find_column, has_field, is_known_name, plain_name
from memsync_pipeline.ingest.normalize.values import is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Unreadable

ROWS_TO_SEARCH = 50
_OTHER_MAIN_COLUMNS = frozenset({"value", "newmemory", *map(plain_name, PROSE_NAMES)})

Cells = Sequence[Any]


class Header(NamedTuple):
    row: int
    names: list[str]
    recognised: bool
    """It names a column that rows can be loaded by."""
    known: int

    @property
    def score(self) -> tuple[bool, int, int]:
        return self.recognised, self.known, len(self.names)


def find_header(rows: Sequence[Cells], options: IngestOptions) -> Header | None:
    """The first row with the most known names, among those as wide as the rows below them: a title is narrower."""
    widths = [sum(not is_blank(cell) for cell in row) for row in rows]
    mapped = [part for column in options.map.values() for part in (column, *column.split("+"))]
    candidates = []
    for index, width in enumerate(widths):
        if width and width >= min(3, median_low([below for below in widths[index + 1 :] if below] or [0])):
            names = ["" if is_blank(cell) else str(cell).strip() for cell in rows[index]]
            own = {name for name in names if plain_name(name) in _OTHER_MAIN_COLUMNS or find_column(mapped, name)}
            recognised = bool(own) or has_field(names, "text") or has_field(names, "source_id")
            # A word such as "user" or "note" that comes again in its column is a value.
            others = [row for row in rows if row != rows[index]]
            known = sum(
                (name in own or is_known_name(name)) and not any(name in row[at : at + 1] for row in others)
                for at, name in enumerate(names)
            )
            candidates.append(Header(index, names, recognised, known))
    return max(candidates, key=lambda header: header.recognised and 1 + header.known, default=None)


def named_rows(header: Header, rows: Iterable[tuple[int, Cells | Unreadable]]) -> Iterator[Numbered]:
    names = _distinct(header.names)
    for line, cells in rows:
        if isinstance(cells, Unreadable):
            yield line, cells
        elif all(map(is_blank, cells)) or cells[: len(names)] == header.names:
            continue
        elif len(cells) > len(names) and not all(map(is_blank, cells[len(names) :])):
            reason = f"the row has more cells than the header's {len(names)}. Quote text that holds the separator."
            yield line, Unreadable(reason, dict(zip(_distinct(names + [""] * len(cells)), cells, strict=False)))
        else:
            row = dict(zip_longest(names, cells[: len(names)]))
            row.pop("", None)
            yield line, row


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        # An unnamed first column is the row number that pandas and R write.
        name = cell or ("" if position == 1 else f"column {position}")
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)
