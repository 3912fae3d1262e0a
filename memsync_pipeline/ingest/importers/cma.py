"""CMA archives. The why plane reads them, since they also hold a journal and must load whole or not at all."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import value_at
from memsync_pipeline.ingest.options import IngestOptions, IngestResult
from memsync_pipeline.ingest.rejected import clear_rejected
from memsync_pipeline.ingest.source import counted
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import DEFAULT_ID, Scope
from memsync_pipeline.store import Store
from memsync_pipeline.store.erased import LOCK
from memsync_pipeline.why.archive import Line, is_archive, read_archive, record_line, write_archive
from memsync_pipeline.why.archive.importing import import_archive

_ORIGIN = "cma"
_COLUMNS = {"tenant_id": "TEXT", "user_id": "TEXT", "source_id": "TEXT", "row_hash": "BIGINT", "line": "BIGINT"}
_IS_STORED = """EXISTS (SELECT 1 FROM memories m
    WHERE m.tenant_id = a.tenant_id AND m.user_id = a.user_id AND m.source_id = a.source_id)"""

_Entry = tuple[str, str, str, int, int]
"""A memory record in the order of `_COLUMNS`."""


def load(store: Store, result: IngestResult, data: bytes, options: IngestOptions) -> IngestResult:
    if not is_archive(data):
        raise InvalidInput(f"{result.file} is encrypted, or no CMA archive. `memsync import` takes a passphrase.")
    if options.complete:
        raise InvalidInput(f"{result.file} is a CMA archive. To delete what it lacks, use `memsync import`.")
    scope = Scope(options.tenant or DEFAULT_ID, options.user)
    try:
        entries = _entries(scope, data)
        if deleted := _deleted_since(store, entries):
            data = _without(data, deleted)
        imported = import_archive(store, scope, data, restore_erased=options.restore_erased)
    except InvalidInput as error:
        raise InvalidInput(f"{result.file}: {error}") from None
    _remember(store, entries)
    with store.write() as db:
        clear_rejected(db, result.file)
    result.format, result.scopes = "CMA archive", imported.scopes
    result.added, result.edited = imported.added, imported.replaced
    result.unchanged, result.skipped = imported.kept + len(deleted), imported.erased
    if options.tenant is None:
        result.notes.append(f"An archive names no tenant, so it went to tenant {DEFAULT_ID!r}. --tenant names another.")
    if options.user is None and any(scope.user_id == DEFAULT_ID for scope in imported.scopes):
        result.notes.append(f"Records that named no user went to user {DEFAULT_ID!r}. --user names another.")
    if imported.erased:
        result.notes.append(f"Skipped {counted(imported.erased, 'erased record')}. --restore-erased loads them again.")
    return result


def _entries(scope: Scope, data: bytes) -> list[_Entry]:
    header, lines = read_archive(data, None)
    entries = []
    for line in lines:
        user, source_id = _ids(scope.user_id, header, line)
        # The import itself says what is wrong with any other record.
        if line.kind == "memory_record" and all(type(name) is str and name.isprintable() for name in (user, source_id)):
            version = digest(ascii([line.record.get("content"), line.record.get("updated_at")]))
            entries.append((scope.tenant_id, user, source_id, int.from_bytes(version[:8], signed=True), line.number))
    return entries


def owners(data: bytes, options: IngestOptions) -> Iterator[tuple[int, tuple[str, str, str]]]:
    """Each record's line, with its tenant, user and id."""
    header, lines = read_archive(data, None)
    for line in lines:
        user, source_id = _ids(options.user, header, line)
        yield line.number, (options.tenant or DEFAULT_ID, str(user), str(source_id))


def _ids(user: str | None, header: Mapping[str, Any], line: Line) -> tuple[Any, Any]:
    user = user or _own(line, "user_id") or header.get("memsync_user_id") or DEFAULT_ID
    return user, _own(line, "source_id") or value_at(line.record, ["id"])


def _own(line: Line, key: str) -> Any:
    return value_at(line.record, ["memsync", key])


def _deleted_since(store: Store, entries: Iterable[_Entry]) -> set[int]:
    """The lines of the records that were loaded just so before, and whose memories are gone."""
    with store.write() as db, db.staged("archived", _COLUMNS, entries):
        query = f"""SELECT line FROM archived a JOIN loaded_memories l USING (tenant_id, user_id, source_id, row_hash)
            WHERE NOT {_IS_STORED}"""
        return set(db.column(query))


def _without(data: bytes, numbers: set[int]) -> bytes:
    header, lines = read_archive(data, None)
    kept: dict[str, list[bytes]] = {"memory_record": [], "raw_journal_record": []}
    for line in lines:
        if line.number not in numbers:
            kept[line.kind].append(record_line(line.kind, line.record, version="2.0"))
    user = {"memsync_user_id": header.get("memsync_user_id")}
    return write_archive(kept["memory_record"], kept["raw_journal_record"], user, None).data


def _remember(store: Store, entries: Iterable[_Entry]) -> None:
    """Only what is stored, since erased ids must not be kept. A memory that another file gave stays that file's."""
    with store.lock(LOCK), store.write() as db, db.staged("archived", _COLUMNS, entries):
        db.run(
            f"""INSERT INTO loaded_memories (tenant_id, user_id, source_id, row_hash, origin)
            SELECT tenant_id, user_id, source_id, row_hash, :origin FROM archived a WHERE {_IS_STORED}
            ON CONFLICT (tenant_id, user_id, source_id) DO UPDATE SET row_hash = excluded.row_hash
            WHERE loaded_memories.origin = excluded.origin""",
            origin=_ORIGIN,
        )
