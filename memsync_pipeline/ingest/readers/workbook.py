"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.readers.grid import ROWS_TO_SEARCH, Cells, find_header, named_rows
from memsync_pipeline.ingest.source import Table


def read_workbook(name: str, file: IO[bytes], options: IngestOptions) -> Table:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
        raise _damaged(name) from None
    if options.sheet is None:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    elif not (sheets := [sheet for sheet in book.worksheets if sheet.title.casefold() == options.sheet.casefold()]):
        raise InvalidInput(f"{name} has no sheet {options.sheet!r}. Use one of: {', '.join(book.sheetnames)}.")
    found = []
    for sheet in sheets:
        rows = [cells for _, cells in islice(_rows(name, sheet), ROWS_TO_SEARCH)]
        if header := find_header(rows, options):
            found.append((sheet, header, rows[header.row]))
    found = [candidate for candidate in found if candidate[1].recognised] or found[:1]
    if not found:
        return Table((), "xlsx")
    sheet, header, names = max(found, key=lambda candidate: candidate[1].width > 1)
    others = ", ".join(repr(other.title) for other, _, _ in found if other is not sheet)
    notes = [f"Only the sheet {sheet.title!r} was read. Load {others} with --sheet."] if others else []
    below = islice(_rows(name, sheet), header.row + 1, None)
    return Table(named_rows(names, below), "xlsx", notes=notes)


def _rows(name: str, sheet: Any) -> Iterator[tuple[int, Cells]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would hide rows
    try:
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield line, [_value(cell) for cell in row]
    except Exception:
        raise _damaged(name) from None


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return unescape(value).strip()
    # An id typed as 007 is stored as 7, with a format that shows the zeros.
    if type(value) is int and len(cell.number_format) > 1 and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))
    return value


def _damaged(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is a zip file but no readable xlsx workbook. Unpack it, or save it as xlsx or CSV.")
