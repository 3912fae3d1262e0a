"""Export a scope to a CMA archive."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from memsync_pipeline.model.fields import is_uuid
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import has_reasons, id_slots, meta_problem
from memsync_pipeline.model.why.records import Lapse
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.store.memories import load_memories, memory_records
from memsync_pipeline.store.queries import column_json, in_scope
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.why.archive import (
    HEADER_USER,
    WRITTEN_IDS,
    Archive,
    record_line,
    write_archive,
)
from memsync_pipeline.why.foundations import Foundations
from memsync_pipeline.why.journal import load_entries
from memsync_pipeline.why.links import RIVALRIES, current_links

_UNKNOWN_TARGETS = uuid.UUID("b6a2f3d4-0c1e-4f6b-8d35-7e9a1c4b2d08")


def export_archive(
    store: Store,
    scope: Scope,
    *,
    stores: Sequence[str] | None = None,
    include_raw_journal: bool = False,
    key: str | None = None,
) -> Archive:
    """The scope's memories, and if asked its whole journal, secrets included. With `key` it is encrypted."""
    version, where = "2.0" if include_raw_journal else "1.0", in_scope(scope)
    memory_lines, entry_lines = [], []
    with store.read() as db:
        columns = "user_id, source_id, uuid"
        memories = db.all(f"SELECT memory_id, {columns}, record FROM memories WHERE {where}", **scope.key)
        entries = db.all(f"SELECT entry_id, {columns} FROM journal WHERE {where}", **scope.key)
        entries = entries if include_raw_journal else []
        portable = _Portable([*entries, *memories])
        if stores is not None:
            memories = [row for row in memories if column_json(row.record, dict).get("store", "episodic") in stores]
        lapses = _lapses(db, scope, {row.memory_id for row in memories} | {-row.entry_id for row in entries})
        for part in chunks(_by_user(memories), 1000):
            loaded = list(map(load_memories(db, scope, part).__getitem__, part))
            for memory, record in zip(loaded, memory_records(db, loaded), strict=True):
                if undermined := lapses.get(memory.memory_id):
                    record.setdefault("memsync", {})["undermined"] = undermined
                if not has_reasons(memory.meta) and meta_problem(memory.meta_json):
                    record.setdefault("memsync", {})["extra"] = memory.extra | {"invalid_meta": str(memory.meta_json)}
                memory_lines.append(record_line("memory_record", portable(memory.user_id, record), version=version))
        for part in chunks(_by_user(entries), 1000):
            for entry in map(load_entries(db, scope, part).__getitem__, part):
                record = portable(entry.user_id, entry.record())
                entry_lines.append(record_line("raw_journal_record", record, version=version))
    header = {HEADER_USER: min(portable.users)} if len(portable.users) == 1 else {}
    return write_archive(memory_lines, entry_lines if include_raw_journal else None, header, key)


def _lapses(db: Db, scope: Scope, exported: set[int]) -> dict[int, list[dict[str, Any]]]:
    """From the records themselves, so that a write that no refresh has seen counts too."""
    links = current_links(db, scope)
    foundations = Foundations(db, scope.tenant_id, exported, links)
    lapsed = [(dependent, lapse) for dependent, _, lapse in foundations.lapses()]
    left_out = defaultdict(list)
    for link in links:
        rival, target = link.source_node or 0, link.target_node or 0
        if link.relation in RIVALRIES and not link.is_foreign and foundations.is_live(rival) and rival != target:
            if target not in exported:
                left_out[target].append(RIVALRIES[link.relation])
            elif rival not in exported:
                lapsed.append((target, Lapse(cause=RIVALRIES[link.relation], itself=True)))
    for link, dependent, foundation in foundations.live():
        lapsed += [(dependent, Lapse(cause=cause, via_others=link.is_foreign)) for cause in left_out[foundation]]
    found: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
    for dependent, lapse in sorted(lapsed, key=repr):
        fields = lapse.model_dump(exclude_defaults=True)
        if fields not in found[dependent][-1:] and not (lapse.via_others and scope.user_id):
            found[dependent].append(fields)
    return found


def _by_user(rows: Sequence[Row]) -> list[int]:
    """Their keys in the order that an import writes them, so that a copy exports to the same checksum."""
    return [key for _, key in sorted((row.user_id, row[0]) for row in rows)]


class _Portable:
    """Fits records to a format that has no users and in which every id is a UUID, so that an import can undo it."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.users = {row.user_id for row in rows}
        self._uuids: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for row in rows:
            self._uuids[row.source_id][row.user_id] = row.uuid

    def __call__(self, user_id: str, record: dict[str, Any]) -> dict[str, Any]:
        if len(self.users) > 1:
            record["memsync"] = record.get("memsync", {}) | {"user_id": user_id}
        written = {}
        for index, (container, key) in enumerate(id_slots(record["meta"])):
            if not is_uuid(name := container[key]):
                holders = self._uuids.get(name, {})
                sole = next(iter(holders.values())) if len(holders) == 1 else None
                container[key] = holders.get(user_id) or sole or str(uuid.uuid5(_UNKNOWN_TARGETS, name))
                written[str(index)] = [container[key], name]
        if written:
            record["meta"][WRITTEN_IDS] = written
        return record
