"""Tell a file's format from its content, and open it."""

import gzip
import os
import re
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, cast

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import IngestOptions, Progress
from memsync_pipeline.ingest.readers.delimited import read_delimited
from memsync_pipeline.ingest.readers.json_files import is_json, read_json
from memsync_pipeline.ingest.readers.text import TextFile
from memsync_pipeline.ingest.source import Numbered, Table
from memsync_pipeline.store import Store
from memsync_pipeline.why.archive import MAX_ARCHIVE_BYTES, is_archive

_ROWS_PER_REPORT = 2_000
_ARCHIVE_HEAD = 2**16
_SQLITE = b"SQLite format 3\x00"
_MARKUP = re.compile(r"\s*<(!doctype|html|\?xml)\b", re.IGNORECASE)
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as plain xlsx or CSV",
    b"%PDF-": "a PDF document. Export the memories as CSV or JSON",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    _SQLITE: "a database that is compressed or piped. Give the plain file",
}
_DATABASE_QUERIES = {
    "history": "SELECT * FROM history ORDER BY rowid",
    "store": "SELECT * FROM store ORDER BY created_at, rowid",
}


@contextmanager
def open_table(store: Store, path: Path, options: IngestOptions, progress: Progress | None) -> Iterator[Table | bytes]:
    """The file's rows, or the bytes of a CMA archive."""
    with ExitStack() as stack:
        raw = _open_seekable(store, path, stack)
        size = raw.seek(0, os.SEEK_END)
        try:
            is_database = _begins(raw, _SQLITE) and path.is_file()
            table = Table(_database_rows(path), "SQLite") if is_database else _read(path, raw, options)
            if progress and isinstance(table, Table):
                table.rows = _reporting(table.rows, raw, size, progress)
            yield table
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InvalidInput(f"{path} is a gzip file that is damaged or cut off. Export it again.") from None
        except UnicodeError:
            raise InvalidInput(f"{path} is cut off, or in another encoding. Export it again as UTF-8.") from None


def _open_seekable(store: Store, path: Path, stack: ExitStack) -> IO[bytes]:
    try:
        file = stack.enter_context(path.open("rb"))
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Give the path of a readable file.") from None
    if file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile(dir=store.settings.home))  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


def _begins(file: IO[bytes], signature: bytes) -> bool:
    file.seek(0)
    start = file.read(len(signature))
    file.seek(0)
    return start == signature


def _read(path: Path, file: IO[bytes], options: IngestOptions) -> Table | bytes:
    name = str(path)
    if _begins(file, b"\x1f\x8b"):
        file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    # These two are imported on demand, because their libraries are slow to load.
    if _begins(file, b"PAR1"):
        from memsync_pipeline.ingest.readers.parquet import read_parquet

        return read_parquet(name, file)
    if _begins(file, b"PK\x03\x04"):
        from memsync_pipeline.ingest.readers.workbook import read_workbook

        return read_workbook(name, file, options)
    for signature, what in _UNSUPPORTED.items():
        if _begins(file, signature):
            raise InvalidInput(f"{name} is {what}.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    head = file.read(_ARCHIVE_HEAD)
    if suffix == ".cma" or (options.format is None and is_archive(head) and b"\n" in head.strip()):
        return head + file.read(MAX_ARCHIVE_BYTES)
    text = TextFile(name, file, options.encoding)
    if _MARKUP.match(text.head):
        raise InvalidInput(f"{name} is HTML or XML, such as the sign-in page of a failed download. Export CSV or JSON.")
    table = read_json(text) if is_json(text, suffix) else read_delimited(text, options)
    if text.encoding != "utf-8":
        table.format += f", {text.encoding}"
    return table


def _database_rows(path: Path) -> Iterator[Numbered]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="surrogateescape")
            tables = {row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            query = next((query for table, query in _DATABASE_QUERIES.items() if table in tables), None)
            if query is None:
                raise InvalidInput(
                    f"{path} is a SQLite database, but neither Mem0's history nor a LangGraph store. "
                    "Add it to the `sources` setting with a query, and run `memsync pull`."
                )
            yield from enumerate(map(dict, database.execute(query)), 1)
    except sqlite3.Error as error:
        raise InvalidInput(f"Cannot read the SQLite database {path}: {error}. Copy it again.") from None


def _reporting(rows: Iterable[Numbered], file: IO[bytes], size: int, progress: Progress) -> Iterator[Numbered]:
    for count, row in enumerate(rows):
        if count % _ROWS_PER_REPORT == 0:
            progress("reading", file.tell(), size)
        yield row
