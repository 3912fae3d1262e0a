"""Remove every trace of a record, a user or a tenant from the why plane."""

from collections import defaultdict
from typing import NamedTuple

from memsync_pipeline.model.fields import dump_json
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.erasure.traces import Traces
from memsync_pipeline.search.index import purge_records, purge_scope
from memsync_pipeline.store import Db, Row, outbox
from memsync_pipeline.store.queries import column_json, hold, in_scope, run_in, select_in
from memsync_pipeline.store.writes import delete_memories
from memsync_pipeline.why.links import (
    LOST_SUPPORT,
    OUTBOX_KIND,
    bury_entries,
    links_touching,
    load_owners,
    queue_links,
    relink,
    select_links,
    settle_tombstones,
)

_OWNED_TABLES = ("journal", "revisions", "tombstones", "links", "standings")


class ErasedRecord(NamedTuple):
    user_id: str
    source_id: str
    uuid: str
    memory_id: int | None
    """None for a journal entry."""


def erase_records(db: Db, scope: Scope, source_id: str | None, traces: Traces) -> list[ErasedRecord]:
    """Delete the scope's memories and entries, or those with this source_id or UUID, and all that is ours of them.

    Dream summaries go with an entry that they were made from, and with each other. Where a surviving record has an
    edge to an erased one, a tombstone stays that holds no more than the id in that edge, so that it is undermined.
    Returns the records that were live.
    """
    hold(db, "links", scope.tenant_id)
    memories, entries = _doomed(db, scope, source_id)
    if scope.user_id is not None or source_id is not None:
        deleted = _named(db, "tombstones", "tombstone_id, node", scope, None if source_id is None else {source_id})
        traces.note(db, memories, entries, deleted)
    # Also those whose delete is still waiting, since their changes go too.
    doomed = {*(row.memory_id for row in memories), *traces.memory_ids}
    if scope.user_id is None and source_id is None:
        doomed.update(db.column("SELECT memory_id FROM standings WHERE tenant_id = :tenant_id", **scope.key))
    outbox.mark_unpublished(db, OUTBOX_KIND, sorted(doomed))
    delete_memories(db, [row.memory_id for row in memories])
    if scope.user_id is None and source_id is None:
        for table in (*_OWNED_TABLES, "link_queue"):
            db.run(f"DELETE FROM {table} WHERE tenant_id = :tenant_id", **scope.key)
    else:
        for user_id in {row.user_id for row in entries}:
            bury_entries(
                db, Scope(scope.tenant_id, user_id), [row.entry_id for row in entries if row.user_id == user_id]
            )
        _scrub(db, scope, None if source_id is None else {source_id, *(row.uuid for row in (*memories, *entries))})
    if source_id is None:
        db.run(f"DELETE FROM revisions WHERE {in_scope(scope)}", **scope.key)
        purge_scope(db, scope)
    return [
        *(ErasedRecord(row.user_id, row.source_id, row.uuid, row.memory_id) for row in memories),
        *(ErasedRecord(row.user_id, row.source_id, row.uuid, None) for row in entries),
    ]


def _named(db: Db, table: str, columns: str, scope: Scope, names: set[str] | None) -> list[Row]:
    sql = f"SELECT {columns}, user_id, source_id, uuid FROM {table} WHERE {in_scope(scope)}"
    if names is None:
        return list(db.all(sql, **scope.key))
    rows = (
        row for key in ("source_id", "uuid") for row in select_in(db, f"{sql} AND {key} IN :keys", names, **scope.key)
    )
    return list({row[0]: row for row in rows}.values())


def _doomed(db: Db, scope: Scope, source_id: str | None) -> tuple[list[Row], list[Row]]:
    if source_id is None:
        return _named(db, "memories", "memory_id", scope, None), _named(db, "journal", "entry_id", scope, None)
    memories = {row[0]: row for row in _named(db, "memories", "memory_id, metadata", scope, {source_id})}
    entries = _named(db, "journal", "entry_id, record", scope, {source_id})
    relatives = [(row.user_id, _twins(row)) for row in memories.values()]
    relatives += [(row.user_id, set(column_json(row.record, dict).get("derived_memory_ids", ()))) for row in entries]
    for user_id, uuids in relatives:
        user = Scope(scope.tenant_id, user_id)
        memories |= {row[0]: row for row in _named(db, "memories", "memory_id, metadata", user, uuids)}
    for row in entries:
        _dream_again(db, Scope(scope.tenant_id, row.user_id), row)
    return list(memories.values()), entries


def _twins(memory: Row) -> set[str]:
    """An episodic dream summary and its semantic one have the same text."""
    metadata = column_json(memory.metadata, dict)
    match metadata:
        case {"_dream": dict(), "_derived": {"semantic_ids": list(uuids)}}:
            return set(map(str, uuids))
        case {"_dream": dict(), "_origin": {"raw_summary_record_id": str(uuid)}}:
            return {uuid}
    return set()


def _dream_again(db: Db, user: Scope, erased: Row) -> None:
    """Give the rest of an erased entry's group back to the next tick."""
    summaries = set(column_json(erased.record, dict).get("derived_memory_ids", ()))
    if not summaries:
        return
    sql = f"""
        SELECT entry_id, record FROM journal WHERE {in_scope(user)} AND dreamed = 1
        AND session_id = (SELECT session_id FROM journal WHERE entry_id = :erased)"""
    for entry_id, record in db.all(sql, erased=erased.entry_id, **user.key):
        rest = column_json(record, dict)
        if not summaries.isdisjoint(rest.get("derived_memory_ids", ())):
            rest["derived_memory_ids"] = [uuid for uuid in rest["derived_memory_ids"] if uuid not in summaries]
            rest["metadata"] = {
                key: value for key, value in rest["metadata"].items() if key not in ("_dream", "_derived")
            }
            sql = "UPDATE journal SET dreamed = 0, record = :record WHERE entry_id = :id"
            db.run(sql, record=dump_json(rest), id=entry_id)


def _scrub(db: Db, scope: Scope, names: set[str] | None) -> None:
    """Clear up after the deletes, and after any earlier delete of the same records."""
    tenant_id = scope.tenant_id
    # Edges that enrichment has yet to see decide which tombstones must stay, too.
    pending = db.column("SELECT row_id FROM changes WHERE tenant_id = :tenant_id AND linked = 1", **scope.key)
    pending += db.column("SELECT node FROM link_queue WHERE tenant_id = :tenant_id", **scope.key)
    while settled := settle_tombstones(db, tenant_id):
        pending += settled
    graves = _named(db, "tombstones", "tombstone_id, node", scope, names)
    erased = {row.node for row in graves}
    touched = relink(db, tenant_id, {*pending, *erased})

    named_as: defaultdict[int, set[str | None]] = defaultdict(set)
    for link in links_touching(db, tenant_id, erased):
        if link.owner_node not in erased:
            named_as[link.source_node or 0].add(link.source_ref)
            named_as[link.target_node or 0].add(link.target_ref)
    lost = [link for link in select_links(db, tenant_id, "owner_node", erased) if link.field == LOST_SUPPORT]
    survivors = load_owners(db, tenant_id, {link.target_node or 0 for link in lost} - erased)
    supported: defaultdict[int, list[dict[str, str]]] = defaultdict(list)
    for link in lost:
        if target := survivors.get(link.target_node or 0):
            supported[link.owner_node].append({"target_id": target.uuid, "relation": link.relation})
    kept = [row for row in graves if row.node in named_as or row.node in supported]
    db.many(
        "UPDATE tombstones SET user_id = ?, source_id = ?, digest = '', meta = ? WHERE tombstone_id = ?",
        (
            (
                "" if names is None else row.user_id,
                row.source_id if row.source_id in named_as[row.node] else row.uuid,
                dump_json({"context_edges": supported[row.node]}) if row.node in supported else None,
                row.tombstone_id,
            )
            for row in kept
        ),
    )
    gone = {row.tombstone_id for row in graves} - {row.tombstone_id for row in kept}
    run_in(db, "DELETE FROM tombstones WHERE tombstone_id IN :keys", gone)
    touched |= relink(db, tenant_id, erased)
    run_in(db, "DELETE FROM standings WHERE tenant_id = :tenant_id AND memory_id IN :keys", erased, **scope.key)
    run_in(db, "DELETE FROM link_queue WHERE tenant_id = :tenant_id AND node IN :keys", erased, **scope.key)

    for user_id in {row.user_id for row in graves} if names else ():
        purge_records(db, Scope(tenant_id, user_id), [row.node for row in graves if row.user_id == user_id])
    waiting = touched - erased - {0}
    if users := {owner.user_id for owner in load_owners(db, tenant_id, waiting).values() if owner.is_live}:
        queue_links(db, Scope(tenant_id, min(users)), waiting)
    elif waiting:
        db.insert("link_queue", ("tenant_id", "node"), ((tenant_id, node) for node in waiting))
