"""A folder whose files are loaded as they arrive. Only an erasure changes them, and each version is loaded once."""

import hashlib
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.loading import Load
from memsync_pipeline.ingest.options import Batch, IngestOptions
from memsync_pipeline.ingest.rejected import Rejection, clear_rejected, file_key, keep_rejected, storable
from memsync_pipeline.ingest.source import Numbered, Row, Source, Unreadable
from memsync_pipeline.model.digests import digest
from memsync_pipeline.settings import Settings
from memsync_pipeline.settings.sources import InboxRule
from memsync_pipeline.store import Store
from memsync_pipeline.store.queries import insert_row

_IGNORED_PREFIXES = (".", "~", "_")
_IGNORED_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~", "-wal", "-shm", "-journal")
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_TAIL_BYTES = 2**20


class InboxFile(NamedTuple):
    path: Path
    name: str
    """The path within the inbox."""
    rule: InboxRule
    size: int
    modified_ns: int

    @property
    def options(self) -> IngestOptions:
        return IngestOptions.from_settings(self.rule)

    @property
    def version(self) -> str:
        return digest((self.name, self.size, self.modified_ns)).hex()

    @property
    def key(self) -> str:
        """Changes with the file and with its rule, so that a failed file is tried again once either is corrected."""
        return digest((self.version, self.rule.model_dump())).hex()

    @property
    def marks(self) -> tuple[str, ...]:
        """What `inbox_files` may hold for it. The last is the first format's, which knew a file by its folder."""
        former = digest((storable(self.path.parent.name), storable(self.path.name), self.size, self.modified_ns))
        return self.version, self.key, former.hex()


class _StillBeingWritten(Exception):
    pass


def inbox_files(settings: Settings) -> Iterator[InboxFile]:
    """Every file that is or will be loaded."""
    for path in _files_under(settings.inbox_folder):
        name = storable(path.relative_to(settings.inbox_folder).as_posix())
        rule = next((rule for rule in settings.inbox_rules if fnmatchcase(name, rule.pattern)), InboxRule())
        if state := _state(path):
            yield InboxFile(path, name, rule, *state)


def ready_files(store: Store) -> list[InboxFile]:
    """Files that are new or changed and that nobody is still writing, oldest first. Their content is not read."""
    settle = store.settings.inbox_settle_seconds
    # A time far ahead comes from another machine's clock, and must not hold the file back for ever.
    found = [file for file in inbox_files(store.settings) if abs(time.time() - file.modified_ns / 1e9) >= settle]
    if not found:
        return []
    with store.read() as db:
        handled = set(db.column("SELECT digest FROM inbox_files"))
    # Mem0's history database finds its users through the listing that came with it.
    found.sort(key=lambda file: (file.path.suffix in _DATABASE_SUFFIXES, file.modified_ns, file.name))
    return [file for file in found if handled.isdisjoint(file.marks) and not _open_for_writing(file.path)]


def is_loaded(store: Store, file: InboxFile) -> bool:
    """Whether this version's rows are in the store. One that failed is marked under its `key` instead."""
    with store.read() as db:
        return bool(db.first("SELECT 1 FROM inbox_files WHERE digest IN :marks", marks=[*{*file.marks} - {file.key}]))


def mark_loaded(store: Store, file: InboxFile) -> None:
    with store.write() as db:
        db.run("INSERT INTO inbox_files (digest) VALUES (:version) ON CONFLICT DO NOTHING", version=file.version)


def is_being_written(file: InboxFile) -> bool:
    return _state(file.path) != (file.size, file.modified_ns) or _open_for_writing(file.path)


def load_inbox(store: Store) -> Batch:
    """Load the ready files. One that cannot be loaded is listed among the rejected rows, as line 0."""
    batch = Batch()
    with store.lock("inbox"):
        for file in ready_files(store):
            try:
                _load(store, file, batch)
            except _StillBeingWritten:
                continue
            except InvalidInput as error:
                batch.errors.append(failure := storable(str(error)))
                with store.write() as db:
                    clear_rejected(db, file_key(file.path))
                    rejection = Rejection(None, None, None, 0, failure, "")
                    keep_rejected(db, file_key(file.path), "memories", [rejection], may_repeat=False)
                    insert_row(db, "inbox_files", {"digest": file.key})
    return batch


def _load(store: Store, file: InboxFile, batch: Batch) -> None:
    def whole(rows: Iterable[Numbered]) -> Iterator[Numbered]:
        # Nothing is written until the last row has been read, so this check comes in time.
        cut_off = False
        for line, row in rows:
            cut_off |= isinstance(row, Unreadable) and row.cut_off
            yield line, row
        if _state(file.path) != (file.size, file.modified_ns):
            raise _StillBeingWritten
        if cut_off:
            raise InvalidInput(f"{file.path} ends in the middle of a row. It will be loaded once it is complete.")

    def prepare(source: Source) -> None:
        source.table.rows = whole(source.table.rows)
        source.retired += _half_written(store, file)

    load = Load(store, file_key(file.path), file.options)
    batch.results.append(load.read(file.path, prepare))
    handled: dict[str, Any] = {"digest": file.version}
    if load.last_row and (content := _unended(file.path, file.size)):
        handled |= {"path": digest(file.name).hex(), "size": file.size, "content": content}
        handled |= {"last_key": digest(load.last_row[0]).hex(), "last_hash": load.last_row[1]}
    with store.write() as db:
        db.run("UPDATE inbox_files SET path = NULL WHERE path = :path", path=digest(file.name).hex())
        insert_row(db, "inbox_files", handled)


def _half_written(store: Store, file: InboxFile) -> list[Row]:
    """The last row of the version before, if that ended without a line break and this one carries on from there.

    A CSV row that is cut in its last cell looks whole. It is deleted unless this version has it too.
    """
    with store.read() as db:
        last = db.first("SELECT * FROM inbox_files WHERE path = :path", path=digest(file.name).hex())
        if last is None or last.size >= file.size or _unended(file.path, last.size) != last.content:
            return []
        sql = "SELECT tenant_id, user_id, source_id AS id FROM loaded_memories WHERE row_hash = :hash"
        return [row._asdict() for row in db.all(sql, hash=last.last_hash) if digest(tuple(row)).hex() == last.last_key]


def _unended(path: Path, size: int) -> str | None:
    """A digest of the last part of the file's first `size` bytes, unless they end a line."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, size - _TAIL_BYTES))
        if not (tail := file.read(min(size, _TAIL_BYTES))).endswith(b"\n"):
            return hashlib.blake2b(tail, digest_size=16).hexdigest()
    return None


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(_IGNORED_PREFIXES)]
        for name in names:
            path = Path(parent, name)
            if (
                not name.startswith(_IGNORED_PREFIXES)
                and not name.lower().endswith(_IGNORED_SUFFIXES)
                and path.is_file()
            ):
                yield path


def _state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _open_for_writing(path: Path) -> bool:
    """Linux refuses a read lease on a file that any process has open for writing. Elsewhere we cannot tell."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with path.open("rb") as file:
            # Should a writer come before we close the file, the default signal would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return not _on_network_share(path)
    except OSError:  # another user's file, or a file system without leases
        pass
    return False


def _on_network_share(path: Path) -> bool:
    """NFS and SMB refuse a lease for reasons of their own too."""
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines())
    shares = (mount[1].replace("\\040", " ") for mount in mounts if mount[2].startswith(("nfs", "cifs", "smb")))
    return any(path.resolve().is_relative_to(share) for share in shares)
