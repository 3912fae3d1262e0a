"""A small workbook that stands for a huge one is refused, or read in little memory."""

import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
CAPPED = """
import resource, sys
from pathlib import Path
import openpyxl
from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.readers.files import open_table

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 150 * 2**20,) * 2)
for path in map(Path, sys.argv[1:]):
    try:
        with open_table(path, IngestOptions(), path.parent) as table:
            print(len(list(table.rows)), "rows")
    except InvalidInput as error:
        print(error)
"""


def cell(place, text):
    return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>'


def workbook(rows):
    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        for name in parts.namelist():
            sheet = f"<worksheet {NAMESPACE}><sheetData>{rows}</sheetData></worksheet>"
            book.writestr(name, sheet if name.endswith("sheet1.xml") else parts.read(name))
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.e2e
def test_under_a_cap_on_memory(save):
    header = f'<row r="1">{cell("A1", "text")}</row>'
    far_right = "".join(f'<row r="{n}">{cell(f"A{n}", n)}<c r="XFD{n}"/></row>' for n in range(2, 3_000))
    books = {
        "times its packed size": header + "<row>" + "<c/>" * 5_000_000 + "</row>",
        "1,000 columns": f'<row r="1">{cell("A1", "text")}{cell("XFD1", "last")}</row>{far_right}',
        "2998 rows": header + far_right,
    }
    paths = [save(workbook(rows), f"{number}.xlsx") for number, rows in enumerate(books.values())]

    run = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=True)

    assert all(expected in line for expected, line in zip(books, run.stdout.splitlines(), strict=True))
