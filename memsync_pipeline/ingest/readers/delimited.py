"""CSV with commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.readers.grid import ROWS_TO_SEARCH, Cells, find_header, named_rows
from memsync_pipeline.ingest.readers.text import TextFile
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Table, Unreadable

_SEPARATORS = {",": "CSV", ";": "CSV with semicolons", "\t": "CSV with tabs", "|": "CSV with bars"}
_PROSE_SUFFIXES = (".txt", ".text", ".rst", ".org", ".log")
_ONE_COLUMN = "\x1f"  # a separator that never comes, so that a comma is part of the text
_KEPT_ZEROS = re.compile(r'^="(\d+)"$')  # what exports write to make a spreadsheet keep the zeros of 007
_BAD_QUOTE = 'a quote is not closed, or has text after it. Write a quote inside a cell as "".'


def read_delimited(file: TextFile, options: IngestOptions) -> Table:
    """The separator is the one that gives the best header."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    head = file.head.split("\n")[:ROWS_TO_SEARCH]
    headers = {
        separator: header
        for separator in _SEPARATORS
        if (header := find_header(list(csv.reader(head, delimiter=separator, skipinitialspace=True)), options))
    }
    table = Table(file.name, (), "CSV")
    if headers:
        separator = max(headers, key=lambda candidate: headers[candidate].score)
        header = headers[separator]
        if not (header.recognised or options.map) and file.name.lower().endswith(_PROSE_SUFFIXES):
            raise InvalidInput(
                f"{file.name} is plain text, with no header that is known here. Pass --format markdown to load its "
                "paragraphs or, if it is a table, --map text=COLUMN."
            )
        if len(header.names) > 1:
            table.format = _SEPARATORS[separator]
        records = _records(file, separator, len(header.names), table.notes)
        table.rows = named_rows(header, islice(records, header.row + 1, None))
    return table


def _records(file: TextFile, separator: str, width: int, notes: list[str]) -> Iterator[tuple[int, Cells | Unreadable]]:
    """Each record with its first line."""
    separator = separator if width > 1 else _ONE_COLUMN
    lines: list[str] = []

    def watched() -> Iterator[str]:
        for line in file.lines():
            lines.append(line)
            yield line

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        lines.clear()
        start = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if len(lines) > 1:
                raise InvalidInput(f"{file.name}, line {start}: {_BAD_QUOTE} Nothing was loaded.") from None
            if separator in ",;|" or lines[0].count('"') % 2:
                yield start, Unreadable(_BAD_QUOTE, lines[0].rstrip(), cut_off=not lines[0].endswith("\n"))
                continue
            cells = lines[0].split(separator)  # tabbed and one-column files are often written with no quoting
        # Two stray quotes join rows into one cell, and are valid CSV. One comma a line is ordinary prose.
        if len(lines) > 1 and width > 2 and not notes and {line.count(separator) for line in lines} == {width - 1}:
            notes.append(f"A quoted cell on line {start} holds lines that look like rows. Check it for a stray quote.")
        if len(cells) == 1 and cells[0].strip() == "```":  # the fence around a table that was copied from a page
            cells = []
        if sum(map(len, lines)) > MAX_ROW_BYTES:
            yield start, Unreadable(TOO_LONG, lines[0])
        elif len(cells) < width and any(cells) and not lines[-1].endswith("\n"):
            yield start, Unreadable("the file ends in the middle of this row. Export it again.", cells, cut_off=True)
        else:
            cells = list(map(str.strip, cells))
            yield start, [_KEPT_ZEROS.sub(r"\1", cell) for cell in cells] if '="' in "".join(lines) else cells
