"""Import a CMA archive: all of it or nothing."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.fields import MAX_STORED_NESTING, exact_time, validated
from memsync_pipeline.model.scope import DEFAULT_ID, Scope
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.model.unicode import check_marks
from memsync_pipeline.model.why.meta import DREAM_TRIGGER, LEGACY_RATIONALE, Meta, id_slots, parse_meta, stored_meta
from memsync_pipeline.model.why.records import Identity, MemoryRecord, RawRecord
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.store.erased import LOCK, erased_rows
from memsync_pipeline.store.queries import hold, in_scope, insert_row, select_in, update_row
from memsync_pipeline.store.records import StoredEntry, StoredMemory, entry_columns, memory_columns
from memsync_pipeline.store.writes import delete_memories, edit_memory, insert_memory
from memsync_pipeline.why.archive import (
    HEADER_USER,
    MAX_ARCHIVE_BYTES,
    WRITTEN_IDS,
    DamagedArchive,
    Line,
    read_archive,
)
from memsync_pipeline.why.journal import queue_entries
from memsync_pipeline.why.links import bury_entries, queue_links

Strategy = Literal["merge", "replace"]
ConflictResolution = Literal["keep_newer", "keep_existing", "keep_imported"]


@dataclass(slots=True)
class ImportResult:
    added: int = 0
    replaced: int = 0
    kept: int = 0
    """Records whose stored version won."""
    erased: int = 0
    """Records left out because they had been erased."""
    deleted: int = 0
    scopes: set[Scope] = field(default_factory=set)

    @property
    def records_imported(self) -> int:
        return self.added + self.replaced

    def to_json(self) -> dict[str, int]:
        counts = {name: value for name, value in asdict(self).items() if name != "scopes"}
        return {"records_imported": self.records_imported} | counts


class _Incoming(NamedTuple):
    user_id: str
    columns: dict[str, Any]
    updated_at: str


def _with_written_ids(meta: Meta) -> Meta:
    if isinstance(written := meta.get(WRITTEN_IDS), dict):
        del meta[WRITTEN_IDS]
        for index, (container, key) in enumerate(id_slots(meta)):
            match written.get(str(index)):
                case [stand_in, str(name)] if stand_in == container[key]:
                    container[key] = name
        return parse_meta(meta, archived=True, limited=False)
    return meta


def _incoming(line: Line, user_id: str | None, fallback_user: str, at: str) -> _Incoming:
    model: type[MemoryRecord | RawRecord] = MemoryRecord if line.kind == "memory_record" else RawRecord
    record = validated(model, line.record, levels=MAX_STORED_NESTING)
    check_marks(record.content.written_text(), "content")
    legacy = {"capture_status": "legacy", "rationale": LEGACY_RATIONALE}
    given = legacy if record.meta is None else record.meta
    # Another program's dream summary has an edge for each entry of a session, however long.
    meta = _with_written_ids(parse_meta(given, archived=True, limited=given.get("trigger") != DREAM_TRIGGER))
    columns = memory_columns(record, meta) if isinstance(record, MemoryRecord) else entry_columns(record, meta, at)
    # With no time of its own a record is never newer than one that is there, so importing it twice changes nothing.
    return _Incoming(user_id or record.memsync.user_id or fallback_user, columns, record.updated_at or "")


def import_archive(
    store: Store,
    scope: Scope,
    data: bytes,
    *,
    strategy: Strategy = "merge",
    conflict_resolution: ConflictResolution = "keep_newer",
    key: str | None = None,
    restore_erased: bool = False,
) -> ImportResult:
    """Import into the scope's user; or, with none, into the users that the archive names, else `default`.

    `replace` also deletes those users' memories and entries that the archive lacks.
    """
    header, lines = read_archive(data, key)
    incoming: dict[str, defaultdict[str, list[_Incoming]]] = {
        "memories": defaultdict(list),
        "journal": defaultdict(list),
    }
    at, number = exact_time(now()), 1
    seen: set[tuple[str, ...]] = set()
    try:
        fallback_user = validated(Identity, {"user_id": header.get(HEADER_USER)}).user_id or DEFAULT_ID
        for line in lines:
            number, table = line.number, "memories" if line.kind == "memory_record" else "journal"
            record = _incoming(line, scope.user_id, fallback_user, at)
            keys = {(table, record.user_id, name, record.columns[name]) for name in ("uuid", "source_id")}
            if not seen.isdisjoint(keys):
                raise InvalidInput("its id is that of an earlier record, as when several users are imported as one")
            seen |= keys
            incoming[table][record.user_id].append(record)
    except DamagedArchive:
        raise
    except InvalidInput as error:
        raise DamagedArchive.because(f"Line {number}: {error}", "Correct the record at its source") from None

    users = sorted({*incoming["memories"], *incoming["journal"]}) or [scope.user_id or fallback_user]
    importer = _Importer(strategy, "keep_imported" if strategy == "replace" else conflict_resolution, restore_erased)
    with store.lock(LOCK), store.write() as db:
        hold(db, "links", scope.tenant_id)
        for user_id in users:
            importer.erased_uuids.clear()
            for table in ("journal", "memories"):
                importer.write(db, table, Scope(scope.tenant_id, user_id), incoming[table][user_id])
    return importer.result


def import_file(store: Store, scope: Scope, path: Path, **options: Any) -> ImportResult:
    """`import_archive` for a file, which errors then name."""
    with path.open("rb") as file:
        data = file.read(MAX_ARCHIVE_BYTES + 1)
    try:
        return import_archive(store, scope, data, **options)
    except DamagedArchive as error:
        raise DamagedArchive(f"{path}: {error}") from None


def _order(exact: str) -> tuple[str, str]:
    return exact[:19], exact[20:-1].ljust(9, "0")


@dataclass
class _Importer:
    strategy: Strategy
    resolution: ConflictResolution
    restore_erased: bool
    result: ImportResult = field(default_factory=ImportResult)
    erased_uuids: set[str] = field(default_factory=set)

    def write(self, db: Db, table: str, user: Scope, records: list[_Incoming]) -> None:
        key = "memory_id" if table == "memories" else "entry_id"
        records = self._not_erased(db, user, records)
        existing = {
            (name, getattr(row, name)): row
            for name in ("uuid", "source_id")
            for row in select_in(
                db,
                f"SELECT * FROM {table} WHERE {name} IN :keys AND {in_scope(user)}",
                [record.columns[name] for record in records],
                **user.key,
            )
        }
        added, replaced = [], []
        matched: set[int] = set()
        for record in records:
            rows = {
                row[0]: row for name in ("uuid", "source_id") if (row := existing.get((name, record.columns[name])))
            }
            if len(rows) > 1 or not matched.isdisjoint(rows):
                raise DamagedArchive.because(
                    f"Record {record.columns['uuid']} has the UUID of one stored record and the id of another",
                    "Import into a new user",
                )
            matched.update(rows)
            if not rows:
                added.append(_insert(db, table, record.columns | user.key))
            elif self._wins(table, record, row := next(iter(rows.values()))):
                replaced.append(_replace(db, table, row, record.columns))
            else:
                self.result.kept += 1
        if table == "journal":
            queue_entries(db, user, added)
            queue_entries(db, user, replaced, rewritten=True)
        elif replaced:
            queue_links(db, user, [row.memory_id for row in replaced])  # the change log ignores a new UUID
        if self.strategy == "replace":
            stored = db.column(f"SELECT {key} FROM {table} WHERE {in_scope(user)}", **user.key)
            absent = sorted(set(stored) - matched - {row[0] for row in added})
            if table == "journal":
                bury_entries(db, user, absent)
            else:
                delete_memories(db, absent)
            self.result.deleted += len(absent)
        self.result.added += len(added)
        self.result.replaced += len(replaced)
        if records:
            self.result.scopes.add(user)

    def _not_erased(self, db: Db, user: Scope, records: list[_Incoming]) -> list[_Incoming]:
        """Leave out erased records, and dream summaries of erased entries; so the journal must come first."""
        named = [
            (index, name)
            for index, record in enumerate(records)
            for name in {record.columns["source_id"], record.columns["uuid"], *_dream_sources(record.columns["meta"])}
        ]
        covered = erased_rows(db, [(*user, name) for _, name in named], restore=self.restore_erased)
        erased = {index for at, (index, name) in enumerate(named) if at in covered or name in self.erased_uuids}
        self.erased_uuids.update(records[index].columns["uuid"] for index in erased)
        self.result.erased += len(erased)
        return [record for index, record in enumerate(records) if index not in erased]

    def _wins(self, table: str, record: _Incoming, row: Row) -> bool:
        if self.resolution != "keep_newer":
            return self.resolution == "keep_imported"
        if table == "journal":
            return _order(record.updated_at) > _order(StoredEntry.of(row).rest["updated_at"])
        memory = StoredMemory.of(row)
        return _order(record.updated_at) > _order(memory.updated_at or memory.stored_at)


def _insert(db: Db, table: str, columns: dict[str, Any]) -> Row:
    return insert_memory(db, columns, to_stored(now())) if table == "memories" else insert_row(db, table, columns)


def _replace(db: Db, table: str, row: Row, columns: dict[str, Any]) -> Row:
    # The same meta in another key order would count as restated, and clear a decision that an edit undermined.
    if stored_meta(row.meta) == stored_meta(columns["meta"]):
        columns = columns | {"meta": row.meta}
    return edit_memory(db, row[0], columns) if table == "memories" else update_row(db, table, "entry_id", row, columns)


def _dream_sources(meta_json: str | None) -> list[str]:
    """The UUIDs of the entries that a dream summary quotes; none for any other record."""
    meta = stored_meta(meta_json) if meta_json and DREAM_TRIGGER in meta_json else None
    return meta.get("source_record_ids", []) if meta and meta.get("trigger") == DREAM_TRIGGER else []
