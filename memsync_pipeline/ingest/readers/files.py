"""Tell a file's format from its content, and open it."""

import gzip
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, cast
from zipfile import BadZipFile, ZipFile

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import IngestOptions, Progress
from memsync_pipeline.ingest.readers.archives import Members, folder_members, zip_members
from memsync_pipeline.ingest.readers.delimited import read_delimited
from memsync_pipeline.ingest.readers.json_files import is_json, read_json
from memsync_pipeline.ingest.readers.markdown import MARKDOWN
from memsync_pipeline.ingest.readers.parquet import read_parquet
from memsync_pipeline.ingest.readers.sqlite_files import read_sqlite
from memsync_pipeline.ingest.readers.text import TextFile
from memsync_pipeline.ingest.readers.workbook import read_workbook
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, Numbered, Table, counted
from memsync_pipeline.why.archive import MAX_ARCHIVE_BYTES, is_archive

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc")
_CONVERSATIONS = re.compile(r"(.*/)?conversations(-\d+)?\.json")
_ROWS_PER_REPORT = 2_000
_SQLITE = b"SQLite format 3\x00"
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as plain xlsx or CSV",
    rb"%PDF-": "a PDF document. Save its text as Markdown",
    rb"\{\\rtf": "an RTF document. Save its text as Markdown",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)\b)": "HTML or XML, perhaps a sign-in page. Export CSV or JSON",
    rb"\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|7z\xbc\xaf|Rar!\x1a|.{257}ustar": "packed by neither gzip nor zip. Unpack it",
    rb"ARROW1|Obj\x01|ORC[\x00-\x1f]|\x80[\x02-\x05][]}(c\x95]": "Arrow, Avro, ORC or a pickle. Save it as Parquet",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image. Give a file of text",
    rb"SQLite format 3\x00|.{8}DUCK\x40": "a packed, piped or DuckDB database. Give a plain SQLite file, or Parquet",
}
_SUFFIXES_NOT_READ = {".yaml": "YAML", ".yml": "YAML", ".toml": "TOML", ".xml": "XML", ".sql": "SQL"}


@contextmanager
def open_table(
    path: Path, options: IngestOptions, scratch: Path, progress: Progress | None = None
) -> Iterator[Table | bytes]:
    """The rows of a file or folder, or the bytes of a CMA archive. A pipe is first copied to the folder `scratch`."""
    try:
        with ExitStack() as stack:
            if path.is_dir():
                yield _read_members(str(path), folder_members(path), options, stack)
                return
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile(dir=scratch))
                shutil.copyfileobj(pipe, file)
            size = file.seek(0, os.SEEK_END)
            is_database = _head(file).startswith(_SQLITE) and path.is_file()
            table = read_sqlite(path) if is_database else _read(str(path), file, options, stack)
            if progress and isinstance(table, Table):
                table.rows = _reporting(table.rows, file, size, progress)
            yield table
    except (EOFError, zlib.error, gzip.BadGzipFile, BadZipFile, NotImplementedError):
        raise InvalidInput(f"{path} is packed, but damaged or cut off. Export it again.") from None
    except RecursionError:
        raise InvalidInput(f"{path} is nested too deeply. Flatten it.") from None
    except UnicodeError:
        raise InvalidInput(
            f"{path} is damaged, or in another encoding. Save it as UTF-8, or pass --encoding."
        ) from None
    except OSError as error:
        if not error.filename or not Path(error.filename).is_relative_to(path):
            raise
        raise InvalidInput(f"Cannot read {error.filename}: {error.strerror}. Give a readable file or folder.") from None


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(2**16)
    file.seek(0)
    return head


def _read(name: str, file: IO[bytes], options: IngestOptions, stack: ExitStack) -> Table | bytes:
    if _head(file).startswith(b"\x1f\x8b"):
        file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
    head, suffix = _head(file), PurePath(name.lower().removesuffix(".gz")).suffix
    if head.startswith(b"PAR1"):
        return read_parquet(name, file)
    if head.startswith(b"PK\x03\x04"):
        archive = stack.enter_context(ZipFile(file))
        if "xl/workbook.xml" in archive.namelist():
            return read_workbook(name, file, options)
        if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
            raise InvalidInput(f"{name} is an office document, but no xlsx workbook. Save it as xlsx, CSV or Markdown.")
        return _read_members(name, zip_members(name, archive), options, stack)
    if suffix in _MARKDOWN_SUFFIXES or options.format == "markdown":
        return _read_markdown(name, {PurePath(name).name.removesuffix(".gz"): lambda: file}, options)
    for signature, what in _NOT_READ.items():
        if re.match(signature, head, re.DOTALL):
            raise InvalidInput(f"{name} cannot be read: it is {what}.")
    if suffix == ".cma" or (options.format is None and is_archive(head) and b"\n" in head.strip()):
        return file.read(MAX_ARCHIVE_BYTES + 1)
    text = TextFile(name, file, options.encoding)
    if is_json(text, suffix):
        table = read_json(text)
    elif suffix in _SUFFIXES_NOT_READ:
        raise InvalidInput(f"{name} cannot be read: it is {_SUFFIXES_NOT_READ[suffix]}. Convert it to JSON or CSV.")
    else:
        table = read_delimited(text, options)
    if text.encoding != "utf-8":
        table.format += f", {text.encoding}"
    return table


def _read_members(name: str, members: Members, options: IngestOptions, stack: ExitStack) -> Table | bytes:
    """A chat export's conversations; or else the Markdown files; or else the only file."""
    if chats := [path for path in members if _CONVERSATIONS.fullmatch(path)]:
        files = (TextFile(f"{name}/{path}", stack.enter_context(members[path]())) for path in chats)
        return Table(name, enumerate((row for file in files for _, row in read_json(file).rows), 1), "JSON", "row")
    if notes := {path: opener for path, opener in members.items() if path.lower().endswith(_MARKDOWN_SUFFIXES)}:
        table = _read_markdown(name, notes, options)
        if len(members) > len(notes):
            table.notes.append(
                f"Only Markdown was read, and not the {counted(len(members) - len(notes), 'other file')}."
            )
        return table
    if len(members) == 1:
        [(path, opener)] = members.items()
        if not _head(file := stack.enter_context(opener())).startswith((b"PK", b"\x1f\x8b")):
            return _read(f"{name}/{path}", file, options, stack)
    raise InvalidInput(f"{name} holds neither Markdown nor a chat export. Name the files in it, unpacked, instead.")


def _read_markdown(name: str, members: Members, options: IngestOptions) -> Table:
    def documents() -> Iterator[Numbered]:
        for path, opener in members.items():
            with opener() as file:
                text = TextFile(f"{name} ({path})", file, options.encoding).from_start().read(MAX_ROW_BYTES + 1)
            if len(text) > MAX_ROW_BYTES:
                raise InvalidInput(f"{name}: {path} is over {MAX_ROW_BYTES >> 20} MiB. Split it into several files.")
            yield 1, {"path": path, "markdown": text}

    return Table(name, documents(), MARKDOWN, envelope={"paths": list(members)})


def _reporting(rows: Iterable[Numbered], file: IO[bytes], size: int, progress: Progress) -> Iterator[Numbered]:
    for count, row in enumerate(rows):
        if count % _ROWS_PER_REPORT == 0 and not file.closed:
            progress("reading", file.tell(), size)
        yield row
