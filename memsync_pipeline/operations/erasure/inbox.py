"""Take erased rows out of the inbox's files, and lose nobody else's."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.inbox import InboxFile, inbox_files, is_being_written, is_loaded, mark_loaded
from memsync_pipeline.ingest.loading import ingest_file, row_owners
from memsync_pipeline.ingest.readers.files import open_table
from memsync_pipeline.ingest.rejected import raw_text
from memsync_pipeline.ingest.source import Row, Table, Unreadable
from memsync_pipeline.model.scope import DEFAULT_ID
from memsync_pipeline.operations.erasure.excerpts import clue_for
from memsync_pipeline.operations.erasure.rewriting import Edit, rewrite
from memsync_pipeline.store import Store
from memsync_pipeline.store.erased import erased_rows, line_key
from memsync_pipeline.warehouse.layout import sync

_log = logging.getLogger(__name__)

_NOTES = {
    "inbox_files_removed": "The other rows of the inbox files that were removed ({}): they are in the store.",
    "inbox_files_left": "Inbox files that are links, cannot be read or are still being written ({}). The log names "
    "them: delete those that hold the erased rows, or erase again once they are complete.",
}
_Owner = tuple[str, str, str | None]


class ClearedInbox(NamedTuple):
    """For the receipt, which names no file: a file's name may be a user's."""

    counts: dict[str, int]
    notes: list[str]


def clear_inbox(store: Store, clues: Collection[str]) -> ClearedInbox:
    """Clear it of all that was ever erased. `clues` are to the excerpts and ids just erased. Safe to repeat."""
    outcomes: Counter[str] = Counter()
    with store.lock("inbox"):
        for file in list(inbox_files(store.settings)):
            try:
                outcomes[_clear(store, file, clues)] += 1
            except InvalidInput:
                _log.warning("The inbox file %s was left as it is, and may hold erased rows.", file.name)
                outcomes["inbox_files_left"] += 1
    counts = {name: outcomes[name] for name in ("inbox_files_edited", "inbox_files_removed")}
    return ClearedInbox(counts, [note.format(outcomes[name]) for name, note in _NOTES.items() if outcomes[name]])


def _clear(store: Store, file: InboxFile, clues: Collection[str]) -> str:
    if not file.size:
        return "untouched"
    edit, kept = _survey(store, file, file.path, clues)
    if not (edit.dropped or edit.quoting):
        return "untouched"
    if file.path.is_symlink() or is_being_written(file):
        raise InvalidInput(f"{file.path} is somebody else's to change.")
    draft = file.path.with_name(f".erasing-{file.path.name}")
    try:
        has_others = kept or edit.starts - edit.dropped
        if has_others and rewrite(file.path, draft, edit) and _holds_only(store, file, draft, kept, clues):
            _replace(store, file, draft)
            return "inbox_files_edited"
    finally:
        draft.unlink(missing_ok=True)
    if kept and not is_loaded(store, file):
        ingest_file(store, file.path, file.options)
    for suffix in ("", "-wal", "-shm", "-journal"):
        Path(f"{file.path}{suffix}").unlink(missing_ok=True)
    return "inbox_files_removed"


def _survey(store: Store, file: InboxFile, path: Path, clues: Collection[str]) -> tuple[Edit, Counter[_Owner]]:
    """What must change in the file, and whose rows must stay."""
    options = file.options
    rows = [
        (line, (tenant or options.tenant or DEFAULT_ID, user or options.user or DEFAULT_ID, source_id))
        for line, (tenant, user, source_id) in row_owners(store, path, options)
    ]
    with store.read() as db:
        erased = erased_rows(db, (owner for _, owner in rows))
        is_all_erased = bool(options.tenant and erased_rows(db, [(options.tenant, options.user, None)]))
    edit = Edit({rows[index][0] for index in erased}, lambda item: clue_for(item["excerpt"]) in clues)
    nameless = {line for line, owner in rows if owner[2] is None} - edit.dropped
    loaded = {line for line, _ in rows}
    broken = set()
    with open_table(path, options, store.settings.home) as table, store.read() as db:
        for line, row in edit.read(table) if isinstance(table, Table) else ():
            if line in nameless and erased_rows(db, [line_key(_raw(row))]):
                broken.add(line)
            # An importer passes over some rows, such as the history of a memory that it cannot find.
            elif line not in loaded and (is_all_erased or _names(row, clues)):
                edit.dropped.add(line)
    edit.dropped |= broken
    return edit, Counter(
        owner for index, (line, owner) in enumerate(rows) if index not in erased and line not in broken
    )


def _raw(row: Row | Unreadable) -> str:
    return raw_text(row.raw if isinstance(row, Unreadable) else row)


def _names(row: Row | Unreadable, clues: Collection[str]) -> bool:
    cells = () if isinstance(row, Unreadable) else row.values()
    return any(isinstance(cell, str) and clue_for(cell) in clues for cell in cells)


def _holds_only(store: Store, file: InboxFile, draft: Path, kept: Counter[_Owner], clues: Collection[str]) -> bool:
    """Read as a load would read it, the draft must have exactly the other rows."""
    try:
        edit, rows = _survey(store, file, draft, clues)
    except InvalidInput:
        return False
    return rows == kept and not (edit.dropped or edit.quoting)


def _replace(store: Store, file: InboxFile, draft: Path) -> None:
    shutil.copymode(file.path, draft)
    os.utime(draft, ns=(file.modified_ns, file.modified_ns))
    sync(draft)
    if is_being_written(file):
        raise InvalidInput(f"{file.path} has changed meanwhile.")
    # Loading an old file again would undo what newer ones have changed.
    if is_loaded(store, file):
        mark_loaded(store, file._replace(size=draft.stat().st_size))
    draft.replace(file.path)
    sync(file.path.parent)
