"""Each of the why plane's calls, from a checked request to the reply's JSON."""

from itertools import islice
from typing import Any, get_args

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.interfaces.serving.errors import Unconfirmed, UnsupportedCue
from memsync_pipeline.interfaces.why_plane import requests
from memsync_pipeline.interfaces.why_plane.replies import Reply
from memsync_pipeline.model.fields import new_uuid
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.records import Gate, MemoryChange, NewEntry, NewMemory, StoreName
from memsync_pipeline.pipeline import recall as recalling
from memsync_pipeline.pipeline.why import walk
from memsync_pipeline.search import ranking as search
from memsync_pipeline.store import Store, memories
from memsync_pipeline.store.records import StoredEntry, StoredMemory
from memsync_pipeline.why import dream, graph, journal
from memsync_pipeline.why.archive import exporting, importing


def _new_memory(request: requests.StoreRequest) -> NewMemory:
    fields = dict(request)
    if context := fields.pop("context"):
        fields["metadata"] = (request.metadata or {}) | {"_context": context}
    return NewMemory(**fields)


def _stored(memory: StoredMemory, request: requests.StoreRequest) -> Reply:
    return {
        "record_id": memory.uuid,
        "memory_id": memory.memory_id,
        "store": memory.store,
        "initial_fidelity": _fidelity(memory),
        "associations_created": len(request.associations or ()),
    }


def _fidelity(memory: StoredMemory) -> float:
    return float(memory.rest.get("fidelity", {}).get("score", 1.0))


def encode(store: Store, user: Scope, request: requests.StoreRequest) -> Reply:
    return _stored(memories.store_memory(store, user, _new_memory(request)).memory, request)


def encode_batch(store: Store, user: Scope, request: requests.BatchRequest) -> Reply:
    new = [_new_memory(record) for record in request.records]
    written = memories.store_memories(store, user, new, link_neighbours=request.infer_associations)
    return {
        "results": [_stored(one.memory, record) for one, record in zip(written, request.records, strict=True)],
        "associations_inferred": 2 * max(len(written) - 1, 0) if request.infer_associations else 0,
    }


def update(store: Store, user: Scope, record_id: str, request: requests.UpdateRequest) -> Reply:
    written = memories.update_memory(store, user, record_id, MemoryChange(**dict(request)))
    return {"record_id": written.memory.uuid, "changed_fields": list(written.changed_fields)}


def _stored_raw(entry: StoredEntry) -> Reply:
    names = ("session_id", "visibility", "secrecy_level")
    return {"record_id": entry.uuid} | {name: getattr(entry, name) for name in names}


def encode_raw(store: Store, user: Scope, request: requests.StoreRawRequest) -> Reply:
    return _stored_raw(journal.store_entry(store, user, NewEntry(**dict(request))))


def encode_raw_batch(store: Store, user: Scope, request: requests.BatchRawRequest) -> Reply:
    entries = journal.store_entries(store, user, [NewEntry(**dict(record)) for record in request.records])
    return {"results": [_stored_raw(entry) for entry in entries]}


def recall(store: Store, user: Scope, request: requests.RecallRequest, *, newest_first: bool = False) -> Reply:
    cue, period = request.cue, request.cue.temporal or requests.TimeRange()
    in_range = memories.matching(stores=request.stores, start=period.start, end=period.end)
    faded = 0

    def wanted(memory: StoredMemory) -> bool:
        nonlocal faded
        if not in_range(memory):
            return False
        is_faded = _fidelity(memory) < (request.min_fidelity or 0)
        faded += is_faded
        return not is_faded

    if cue.text:
        found = recalling.recall(
            store, user, cue.text, limit=request.limit, where=wanted, record_recalls=request.reconsolidate
        )
    elif any((cue.model_extra or {}).values()):
        raise UnsupportedCue("This server searches by cue.text and cue.temporal only. Send one of those.")
    else:
        with store.read() as db:
            listed = memories.each_memory(db, user, newest_first=newest_first) if cue.temporal else ()
            dated = list(islice(filter(wanted, listed), request.limit))
            hits = recalling.with_standings(db, user, [search.Hit(memory, 1.0, "", "") for memory in dated])
        found = search.Results(hits, len(dated), len(dated))
    with store.read() as db:
        records = memories.memory_records(db, [hit.memory for hit in found.hits])
    return {
        "memories": [_recalled(hit, record) for hit, record in zip(found.hits, records, strict=True)],
        "activation_trace": None,
        "total_candidates": found.candidates,
        "query_metadata": {
            "total_records_scanned": found.searched,
            "stores_searched": get_args(StoreName) if request.stores is None else request.stores,
            "fidelity_filtered": faded,
        },
    }


def _recalled(hit: search.Hit, record: dict[str, Any]) -> Reply:
    return {
        "record": record,
        "memory_id": hit.memory.memory_id,
        "relevance_score": hit.score,
        "matched_field": hit.field or None,
        "excerpt": hit.excerpt or None,
        **hit.standing_json(),
        "activation_path": None,
        "rendered_content": record["content"],
    }


def _gate(request: requests.Gated) -> Gate:
    return Gate(**request.model_dump(include=set(Gate.model_fields)))


def recall_raw(store: Store, user: Scope, request: requests.RecallRawRequest) -> Reply:
    period = request.temporal or requests.TimeRange()
    found = journal.recall_entries(
        store,
        user,
        request.query,
        session_id=request.session_id,
        start=period.start,
        end=period.end,
        gate=_gate(request),
        limit=request.limit,
    )
    return {"records": [hit.entry.record() for hit in found.hits], "total_candidates": found.candidates}


def recall_graph(store: Store, user: Scope, request: requests.GraphRequest) -> Reply:
    try:
        found = walk(
            store,
            user,
            request.center_id,
            depth=request.depth,
            limit_nodes=request.limit_nodes,
            edge_types=request.edge_types,
        )
    except NotFound:
        found = graph.Graph()
    return found.to_json(include_meta=request.include_meta)


def dream_tick(store: Store, user: Scope, request: requests.DreamRequest) -> Reply:
    return dream.dream_tick(
        store,
        user,
        session_id=request.session_id,
        gate=_gate(request),
        max_groups=request.max_groups,
        promote_semantic=request.promote_semantic,
        dry_run=request.dry_run,
    ).to_json()


def forget(store: Store, user: Scope, request: requests.ForgetRequest) -> Reply:
    if not request.confirm:
        raise Unconfirmed("Nothing was deleted. Set confirm to true.")
    selectors = []
    if request.store:
        selectors.append(memories.matching(stores=[request.store]))
    if period := request.temporal_range:
        selectors.append(memories.matching(start=period.start, end=period.end))
    where = (lambda memory: any(picks(memory) for picks in selectors)) if selectors else None
    deleted = memories.forget_memories(store, user, request.record_ids or (), where=where, cascade=request.cascade)
    return {"records_deleted": len(deleted)}


def export_archive(store: Store, user: Scope, request: requests.ExportRequest) -> Reply:
    if request.encrypt != bool(request.encryption_key):
        raise InvalidInput("encrypt and encryption_key go together. Send both, or neither for a plain archive.")
    archive = exporting.export_archive(
        store,
        user,
        stores=request.stores,
        include_raw_journal=request.include_raw_journal,
        key=request.encryption_key or None,
    )
    return {
        "archive_id": new_uuid(),
        "size_bytes": len(archive.data),
        "record_count": archive.record_count,
        "checksum": archive.checksum,
        "archive_data": list(archive.data),
    }


def import_archive(store: Store, user: Scope, request: requests.ImportRequest) -> Reply:
    return importing.import_archive(
        store,
        user,
        request.archive_data,
        strategy=request.strategy,
        conflict_resolution=request.conflict_resolution,
        key=request.decryption_key,
    ).to_json()
