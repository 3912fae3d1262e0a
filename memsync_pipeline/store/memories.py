"""Store, read, update and forget single memories. Another user's or tenant's memory is `NotFound`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model.fields import dump_json, exact_time, new_uuid, validated
from memsync_pipeline.model.memory import ATTRIBUTES
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import now
from memsync_pipeline.model.why.content import Content
from memsync_pipeline.model.why.meta import captured_meta, same_meta
from memsync_pipeline.model.why.records import (
    Association,
    MemoryChange,
    MemoryExtension,
    MemoryRecord,
    NewMemory,
)
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.store.queries import (
    MAX_INTEGER,
    hold,
    in_scope,
    only_row,
    owned,
    rows_named,
    select_in,
    writer_of,
)
from memsync_pipeline.store.records import StoredMemory, column_time, memory_columns
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.store.writes import delete_memories, edit_memory, insert_memory

MemoryName = int | str
"""A memory_id; or a UUID, a source_id or the digits of a memory_id."""
MemoryFilter = Callable[[StoredMemory], bool]

SEQUENCE_WEIGHT = 0.7


class Written(NamedTuple):
    memory: StoredMemory
    status: Literal["created", "updated", "unchanged"]
    changed_fields: tuple[str, ...] = ()


def store_memory(store: Store, scope: Scope, memory: NewMemory | Mapping[str, Any]) -> Written:
    """Store one memory. If its `id` is taken this is an edit."""
    new = validated(NewMemory, memory)
    with store.write() as db:
        return write_memory(db, scope, new)


def store_memories(
    store: Store, scope: Scope, memories: Sequence[NewMemory | Mapping[str, Any]], *, link_neighbours: bool = False
) -> list[Written]:
    """Store all of these or none. `link_neighbours` gives each a sequential association with the next, both ways."""
    new = [validated(NewMemory, memory, f"records[{index}]") for index, memory in enumerate(memories)]
    written = []
    with store.write() as db:
        uuids = _batch_uuids(db, scope, new)
        for index, memory in enumerate(_with_neighbours(new, uuids) if link_neighbours else new):
            try:
                written.append(write_memory(db, scope, memory, uuid=uuids[index]))
            except InvalidInput as error:
                raise type(error)(f"records[{index}].{error}") from None
    return written


def _batch_uuids(db: Db, scope: Scope, memories: list[NewMemory]) -> list[str]:
    """The UUID that each will have: a memory whose id is taken keeps the one it has."""
    taken: dict[str, str] = {}
    if names := {memory.id for memory in memories if memory.id is not None}:
        hold(db, "records", scope.tenant_id, writer_of(scope))
        sql = f"SELECT source_id, uuid FROM memories WHERE {in_scope(scope)} AND source_id IN :keys"
        taken = {row.source_id: row.uuid for row in select_in(db, sql, names, **scope.key)}
    return [new_uuid() if memory.id is None else taken.setdefault(memory.id, new_uuid()) for memory in memories]


def _with_neighbours(memories: list[NewMemory], uuids: list[str]) -> list[NewMemory]:
    links = [list(memory.associations or ()) for memory in memories]
    for pair in pairwise(range(len(memories))):
        for one, other in (pair, pair[::-1]):
            links[one].append(
                Association(target_id=uuids[other], association_type="sequential", weight=SEQUENCE_WEIGHT)
            )
    return [memory.model_copy(update={"associations": own}) for memory, own in zip(memories, links, strict=True)]


def write_memory(
    db: Db, scope: Scope, new: NewMemory, *, keep_existing: bool = False, uuid: str | None = None
) -> Written:
    """`store_memory` inside the caller's write transaction."""
    user_id = writer_of(scope)
    if new.id is not None:
        hold(db, "records", scope.tenant_id, user_id)
        sql = f"SELECT * FROM memories WHERE {in_scope(scope)} AND source_id = :source_id"
        if row := db.first(sql, source_id=new.id, **scope.key):
            return Written(StoredMemory.of(row), "unchanged") if keep_existing else _revise(db, row, new)
    at = exact_time(now())
    content = new.checked_content()
    given = {name: value for name in ("emotion", "associations", "metadata") if (value := getattr(new, name))}
    record = MemoryRecord(
        id=uuid or new_uuid(),
        store=new.store or ("semantic" if content.summary else "episodic"),
        created_at=new.created_at or at,
        content=content,
        memsync=MemoryExtension(source_id=new.id, **new.model_dump(include={*ATTRIBUTES, "extra"})),
        **given,
    )
    meta = None if new.meta is None else captured_meta(new.meta, "encode.store", at)
    row = insert_memory(db, memory_columns(record, meta) | scope.key, column_time(at))
    return Written(StoredMemory.of(row), "created")


def _memory_row(db: Db, scope: Scope, name: MemoryName) -> Row:
    rows = rows_named(db, "memories", scope, name)
    if not rows and rows_named(db, "journal", scope, name):
        raise NotFound(f"{name!r} is a journal entry, not a memory. Entries never change; `memsync erase` removes one.")
    return only_row(rows, scope, name, "memory")


def find_memory(db: Db, scope: Scope, name: MemoryName) -> StoredMemory:
    return StoredMemory.of(_memory_row(db, scope, name))


def lock_memory(db: Db, scope: Scope, memory_id: int) -> StoredMemory:
    """The memory, which no other writer can change until the transaction ends."""
    sql = f"SELECT * FROM memories WHERE memory_id = :id AND {in_scope(scope)}" + db.locking("UPDATE")
    rows = db.all(sql, id=min(memory_id, MAX_INTEGER), **scope.key)
    return StoredMemory.of(only_row(list(rows), scope, memory_id, "memory"))


def get_memory(store: Store, scope: Scope, name: MemoryName) -> StoredMemory:
    with store.read() as db:
        return find_memory(db, scope, name)


def load_memories(db: Db, scope: Scope, memory_ids: Sequence[int]) -> dict[int, StoredMemory]:
    """Those of these memories that live in the scope."""
    rows = select_in(db, "SELECT * FROM memories WHERE memory_id IN :keys", memory_ids)
    return {row.memory_id: StoredMemory.of(row) for row in rows if owned(scope, row)}


def each_memory(db: Db, scope: Scope, *, newest_first: bool = False) -> Iterator[StoredMemory]:
    """Every memory of the scope: in the order they were stored, or by their times."""
    order = "coalesce(created_at, '') DESC, memory_id DESC" if newest_first else "memory_id + 0"
    sql = f"SELECT memory_id FROM memories WHERE {in_scope(scope)} ORDER BY {order}"
    for part in chunks(db.column(sql, **scope.key), 1000):
        yield from map(load_memories(db, scope, part).__getitem__, part)


def memory_records(db: Db, memories: Sequence[StoredMemory]) -> list[dict[str, Any]]:
    """The MemoryRecords of one tenant's memories, without associations to those that their user has deleted."""
    records = [memory.record() for memory in memories]
    if targets := {link["target_id"] for record in records for link in record["associations"]}:
        sql = """
            SELECT user_id, uuid FROM tombstones t WHERE tenant_id = :tenant_id AND uuid IN :keys
            AND NOT EXISTS (
                SELECT 1 FROM memories WHERE uuid = t.uuid AND tenant_id = t.tenant_id AND user_id = t.user_id)"""
        deleted = set(map(tuple, select_in(db, sql, targets, tenant_id=memories[0].tenant_id)))
        for memory, record in zip(memories, records, strict=True):
            links = record["associations"]
            record["associations"] = [link for link in links if (memory.user_id, link["target_id"]) not in deleted]
    return records


def get_record(store: Store, scope: Scope, name: MemoryName) -> dict[str, Any]:
    with store.read() as db:
        return memory_records(db, [find_memory(db, scope, name)])[0]


def update_memory(store: Store, scope: Scope, name: MemoryName, change: MemoryChange | Mapping[str, Any]) -> Written:
    with store.write() as db:
        return change_memory(db, scope, name, change)


def change_memory(db: Db, scope: Scope, name: MemoryName, change: MemoryChange | Mapping[str, Any]) -> Written:
    """`update_memory` inside the caller's write transaction."""
    return _revise(db, _memory_row(db, scope, name), validated(MemoryChange, change))


def _revise(db: Db, row: Row, change: MemoryChange) -> Written:
    memory, at = lock_memory(db, Scope(row.tenant_id, row.user_id), row.memory_id), exact_time(now())
    columns: dict[str, Any] = {}
    changed = []
    for name in (*ATTRIBUTES, "metadata"):
        if (value := getattr(change, name)) is not None and value != getattr(memory, name):
            columns[name] = dump_json(value) if isinstance(value, list | dict) else value
            changed.append(name)

    rest = dict(memory.rest)
    if change.created_at not in (None, memory.created_at):
        columns["created_at"], rest["created_at"] = column_time(str(change.created_at)), change.created_at
        changed.append("created_at")
    content = change.content if change.text in (None, memory.text) else _reworded(memory.content, str(change.text))
    if content is not None and content != memory.content:
        content.check_limits()
        columns["text"], rest["content"] = content.text(), content.packed()
        changed.append("content" if columns["text"] == memory.text else "text")
    defaults = {"store": "episodic", "emotion": {}, "associations": []}
    for name, value in change.model_dump(mode="json", exclude_defaults=True, include=set(defaults)).items():
        if value != rest.get(name, defaults[name]):
            rest[name] = value
            changed.append(name)
    if extra := {key: value for key, value in (change.extra or {}).items() if value != memory.extra.get(key)}:
        rest["memsync"] = rest.get("memsync", {}) | {"extra": memory.extra | extra}
        changed += extra
    if change.meta is not None and not same_meta(change.meta, memory.meta_json):
        columns["meta"] = dump_json(captured_meta(change.meta, "encode.update", at))
        changed.append("meta")
    if not changed:
        return Written(memory, "unchanged")
    if rest.get("content") == {}:
        del rest["content"]
    columns["record"] = dump_json(rest) if rest else None
    return Written(StoredMemory.of(edit_memory(db, memory.memory_id, columns)), "updated", tuple(changed))


def _reworded(content: Content, text: str) -> Content:
    """New text keeps the pictures and sounds, but not a summary or an embedding of the old text."""
    reworded = Content.of_text(text)
    reworded.blocks += [block for block in content.blocks if block.modality not in ("text", "structured")]
    return reworded


def forget_memories(
    store: Store,
    scope: Scope,
    names: Sequence[MemoryName] = (),
    *,
    where: MemoryFilter | None = None,
    cascade: bool = False,
    dry_run: bool = False,
) -> list[int]:
    """Delete the named memories and those that `where` picks. Returns their ids; unknown names are skipped.

    `cascade` adds the targets of the named memories' associations. Edges to a deleted memory stay.
    """
    with store.read() as db:
        found = [(name, rows) for name in names if (rows := rows_named(db, "memories", scope, name))]
        named = [StoredMemory.of(only_row(rows, scope, name, "memory")) for name, rows in found]
        doomed = {memory.memory_id for memory in named}
        for memory in named if cascade else ():
            owner = Scope(memory.tenant_id, memory.user_id)
            for link in memory.associations:
                doomed.update(row.memory_id for row in rows_named(db, "memories", owner, link["target_id"]))
        if where is not None:
            doomed.update(memory.memory_id for memory in each_memory(db, scope) if where(memory))
    if doomed and not dry_run:
        with store.write() as db:
            delete_memories(db, sorted(doomed))
    return sorted(doomed)


def matching(
    *,
    stores: Sequence[str] | None = None,
    start: str | None = None,
    end: str | None = None,
) -> MemoryFilter:
    """A filter that all of these must pass. Both times are inclusive, and undated memories pass neither."""
    first, last = (None if bound is None else checked_time(bound) for bound in (start, end))

    def passes(memory: StoredMemory) -> bool:
        if first or last:
            moment = memory.created_at and column_time(memory.created_at)
            if not moment or (first and moment < first) or (last and moment > last):
                return False
        return stores is None or memory.store in stores

    return passes


def checked_time(value: object) -> str:
    try:
        return column_time(exact_time(value))
    except ValueError as error:
        raise InvalidInput(f"A bound of the time range {error}.") from None
