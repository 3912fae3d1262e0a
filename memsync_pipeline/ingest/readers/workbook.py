"""Excel workbooks. A small one can stand for a huge grid, so each way to do that has a limit."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.readers.archives import check_expansion
from memsync_pipeline.ingest.readers.grid import ROWS_TO_SEARCH, Cells, find_header, named_rows
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, Table

MAX_COLUMNS = 1_000
MAX_ROWS = 2**20
MAX_CHARACTERS = 2**30
MAX_STRINGS_BYTES = 256 * 2**20
MAX_STYLES_BYTES = 16 * 2**20
_HELD_WHOLE = {"sharedstrings.xml": MAX_STRINGS_BYTES, "styles.xml": MAX_STYLES_BYTES, "workbook.xml": MAX_STYLES_BYTES}
_STRAY_COLUMNS = 20


def read_workbook(name: str, file: IO[bytes], options: IngestOptions) -> Table:
    import openpyxl  # slow to import

    for part in ZipFile(file).infolist():
        if part.filename.endswith((".xml", ".rels")):
            check_expansion(name, part.file_size, part.compress_size)
        if part.file_size > (limit := _HELD_WHOLE.get(part.filename.lower().rpartition("/")[2], part.file_size)):
            raise _too_large(name, f"{limit >> 20} MiB in {part.filename}")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
        raise _damaged(name) from None
    if options.sheet is None:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    elif not (sheets := [sheet for sheet in book.worksheets if sheet.title.casefold() == options.sheet.casefold()]):
        raise InvalidInput(f"{name} has no sheet {options.sheet!r}. Use one of: {', '.join(book.sheetnames)}.")
    heads = ((sheet, [cells for _, cells in islice(_rows(name, sheet), ROWS_TO_SEARCH)]) for sheet in sheets)
    found = [(sheet, header) for sheet, rows in heads if (header := find_header(rows, options))]
    found = [candidate for candidate in found if candidate[1].recognised] or found[:1]
    if not found:
        return Table(name, (), "xlsx")
    sheet, header = max(found, key=lambda candidate: len(candidate[1].names) > 1)
    others = ", ".join(repr(other.title) for other, _ in found if other is not sheet)
    notes = [f"Only the sheet {sheet.title!r} was read. Load {others} with --sheet."] if others else []
    below = islice(_rows(name, sheet, len(header.names) + _STRAY_COLUMNS), header.row + 1, None)
    return Table(name, named_rows(header, below), "xlsx", notes=notes)


def _rows(name: str, sheet: Any, width: int | None = None) -> Iterator[tuple[int, Cells]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state a wrong size, which would hide rows
    characters = 0
    try:
        for line, row in enumerate(sheet.iter_rows(max_col=width), 1):
            cells = [unescape(cell.value).strip() if isinstance(cell.value, str) else _value(cell) for cell in row]
            characters += (length := sum(len(cell) for cell in cells if isinstance(cell, str)))
            if any(cells[MAX_COLUMNS:]) or length > MAX_ROW_BYTES:
                raise _too_large(name, f"{MAX_COLUMNS:,} columns and {MAX_ROW_BYTES >> 20} MiB in a row")
            if line > MAX_ROWS or characters > MAX_CHARACTERS:
                raise _too_large(name, f"{MAX_ROWS:,} rows or {MAX_CHARACTERS >> 30} GiB of text")
            yield line, cells[:MAX_COLUMNS]
    except InvalidInput:
        raise
    except Exception:
        raise _damaged(name) from None


def _value(cell: Any) -> Any:
    # An id typed as 007 is stored as 7, with a format that shows the zeros.
    if type(cell.value) is int and len(cell.number_format) > 1 and not cell.number_format.strip("0"):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _too_large(name: str, limit: str) -> InvalidInput:
    return InvalidInput(f"{name} is past a workbook's limit of {limit}. Save the rows that you need as CSV.")


def _damaged(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is an xlsx workbook that is damaged or cut off. Save it again, or as CSV.")
