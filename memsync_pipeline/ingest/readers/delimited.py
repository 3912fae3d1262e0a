"""CSV with commas, semicolons, tabs or bars."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from itertools import islice

from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.readers.grid import ROWS_TO_SEARCH, Cells, find_header, named_rows
from memsync_pipeline.ingest.readers.text import TextFile
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Table, Unreadable

_SEPARATORS = {",": "CSV", ";": "CSV with semicolons", "\t": "CSV with tabs", "|": "CSV with bars"}
_MOST_NOTES = 5
_NO_SEPARATOR = "\x1f"
_BAD_QUOTE = 'a quote is not closed, or has text after it. Write a quote inside a cell as "".'


def read_delimited(file: TextFile, options: IngestOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    headers = {}
    for separator in _SEPARATORS:
        head = islice(_records(io.StringIO(file.head, newline=""), separator), ROWS_TO_SEARCH)
        rows = [() if isinstance(cells, Unreadable) else cells for _, cells in head]
        if header := find_header(rows, options):
            headers[separator] = header, rows[header.row]
    if not headers:
        return Table((), "CSV")
    separator = max(headers, key=lambda candidate: headers[candidate][0][:2])
    header, names = headers[separator]
    # With one column, a comma is part of the text.
    records = _records(file.lines(), separator if len(names) > 1 else _NO_SEPARATOR)
    notes: list[str] = []
    rows_below = _watched(islice(records, header.row + 1, None), len(names), notes)
    return Table(named_rows(names, rows_below), _SEPARATORS[separator] if len(names) > 1 else "CSV", notes=notes)


class _Cells(list[str]):
    """The cells of a last line that has no line ending."""


class _RowsInACell(list[str]):
    """The cells of a record whose lines each look like a whole row. Two stray quotes do that, and are valid CSV."""


def _watched(
    records: Iterator[tuple[int, Cells | Unreadable]], width: int, notes: list[str]
) -> Iterator[tuple[int, Cells | Unreadable]]:
    for line, cells in records:
        if isinstance(cells, _RowsInACell) and len(notes) < _MOST_NOTES:
            notes.append(f"A quoted cell on line {line} holds lines that look like rows. Check it for a stray quote.")
        if isinstance(cells, _Cells) and len(cells) < width and any(cells):
            yield line, Unreadable("the file ends in the middle of this row. Export it again.", cells, cut_off=True)
        else:
            yield line, cells


class _Feed:
    """Hands lines to the parser, and holds those of the current record so that they can be read again."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._again: deque[str] = deque()
        self._size = 0
        self.held: list[str] = []
        self.exhausted = False

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._lines, None)
        if line is None:
            self.exhausted = True
            raise StopIteration
        self.held.append(line)
        self._size += len(line)
        if self._size > MAX_ROW_BYTES:
            raise csv.Error(TOO_LONG)
        return line

    def release(self, used: int) -> None:
        self._again.extendleft(reversed(self.held[used:]))
        self.held, self._size, self.exhausted = [], 0, False


def _records(lines: Iterator[str], separator: str) -> Iterator[tuple[int, Cells | Unreadable]]:
    """Each record with its first line. A stray quote costs its own line only."""
    feed = _Feed(lines)
    line = 1
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        record: Cells | Unreadable
        try:
            record = [_unwrapped(cell.strip()) for cell in next(reader)]
            used = len(feed.held)
            if used > 1 and _look_like_rows(feed.held, separator, len(record)):
                record = _RowsInACell(record)
            elif feed.held[-1][-1] not in "\r\n":
                record = _Cells(record)
        except StopIteration:
            return
        except csv.Error as error:
            record, used = _recover(feed, separator, too_long=str(error) == TOO_LONG)
        yield line, record
        line += used
        feed.release(used)


def _look_like_rows(lines: list[str], separator: str, width: int) -> bool:
    # One comma a line is ordinary prose.
    return width > (2 if separator == "," else 1) and all(line.count(separator) == width - 1 for line in lines)


def _recover(feed: _Feed, separator: str, *, too_long: bool) -> tuple[Cells | Unreadable, int]:
    first = feed.held[0].rstrip("\r\n")
    if too_long:
        return Unreadable(TOO_LONG, first), 1
    if first.count('"') % 2 == 0 and len(feed.held) == 1:
        if separator in ("\t", _NO_SEPARATOR):  # such files are often written with no quoting at all
            return [cell.strip() for cell in first.split(separator)], 1
        if f'" {separator}' in first or first.endswith('" '):  # cells padded with spaces
            cells = next(csv.reader([first], delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in cells], 1
    return Unreadable(_BAD_QUOTE, first, cut_off=feed.exhausted and feed.held[-1][-1] not in "\r\n"), 1


def _unwrapped(cell: str) -> str:
    """Exports write ="007" to make a spreadsheet keep the zeros."""
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell[2:-1].isdecimal() else cell
