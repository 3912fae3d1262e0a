"""A folder whose files are loaded as they arrive. They stay where they are, and each version is loaded once."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import Batch, IngestOptions, IngestResult
from memsync_pipeline.ingest.rejected import Rejection, clear_rejected, file_key, keep_rejected, storable
from memsync_pipeline.ingest.source import Numbered, Unreadable
from memsync_pipeline.model.digests import digest
from memsync_pipeline.settings.sources import InboxRule
from memsync_pipeline.store import Store

_IGNORED_PREFIXES = (".", "~", "_")
_IGNORED_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~", "-wal", "-shm", "-journal")
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class ReadyFile(NamedTuple):
    path: Path
    key: str
    """Changes with the file and with its rule, so that a failed file is tried again once either is corrected."""
    version: str
    rule: InboxRule


class _StillBeingWritten(Exception):
    pass


def ready_files(store: Store) -> list[ReadyFile]:
    """Files that are new or changed and that nobody is still writing, oldest first. Their content is not read."""
    settings = store.settings
    found = []
    for path in _files_under(settings.inbox_folder):
        try:
            version, modified = _version(path), path.stat().st_mtime
        except OSError:
            continue
        # A time far ahead comes from another machine's clock, and must not hold the file back for ever.
        if abs(time.time() - modified) >= settings.inbox_settle_seconds:
            name = path.relative_to(settings.inbox_folder).as_posix()
            rule = next((rule for rule in settings.inbox_rules if fnmatchcase(name, rule.pattern)), InboxRule())
            file = ReadyFile(path, digest((version, rule.model_dump())).hex(), version, rule)
            # Mem0's history database finds its users through the listing that came with it.
            found.append((path.suffix in _DATABASE_SUFFIXES, modified, name, file))
    if not found:
        return []
    with store.read() as db:
        handled = set(db.column("SELECT digest FROM inbox_files"))
    new = [file for *_, file in sorted(found) if handled.isdisjoint((file.version, file.key))]
    return [file for file in new if not _open_for_writing(file.path)]


def load_inbox(store: Store) -> Batch:
    """Load the ready files. One that cannot be loaded is listed among the rejected rows, as line 0."""
    batch = Batch()
    with store.lock("inbox"):
        for file in ready_files(store):
            try:
                batch.results.append(_load(store, file))
                failure = None
            except _StillBeingWritten:
                continue
            except InvalidInput as error:
                failure = storable(str(error))
            with store.write() as db:
                if failure:
                    batch.errors.append(failure)
                    clear_rejected(db, file_key(file.path))
                    rejection = Rejection(None, None, None, 0, failure, "")
                    keep_rejected(db, file_key(file.path), "memories", [rejection], may_repeat=False)
                db.run("INSERT INTO inbox_files (digest) VALUES (:key)", key=file.key if failure else file.version)
    return batch


def _load(store: Store, file: ReadyFile) -> IngestResult:
    # Imported here so that a sensor's tick, which only lists files, does not load the readers.
    from memsync_pipeline.ingest.loading import ingest_file

    def whole(rows: Iterable[Numbered]) -> Iterator[Numbered]:
        # Nothing is written until the last row has been read, so this check comes in time.
        cut_off = False
        for line, row in rows:
            cut_off |= isinstance(row, Unreadable) and row.cut_off
            yield line, row
        if not file.path.exists() or _version(file.path) != file.version:
            raise _StillBeingWritten
        if cut_off:
            raise InvalidInput(f"{file.path} ends in the middle of a row. It will be loaded once it is complete.")

    return ingest_file(store, file.path, IngestOptions.from_settings(file.rule), guard=whole)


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


def _version(path: Path) -> str:
    status = path.stat()
    return digest((storable(path.parent.name), storable(path.name), status.st_size, status.st_mtime_ns)).hex()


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
