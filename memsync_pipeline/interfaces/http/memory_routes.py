"""The /memory routes that the `memorysync` client writes and reads memories with."""

import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated

from fastapi import APIRouter, Path, Query
from fastapi.responses import StreamingResponse
from starlette.convertors import IntegerConvertor, register_url_convertor

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.interfaces.http import memory_shapes as shapes
from memsync_pipeline.interfaces.http.context import Context
from memsync_pipeline.interfaces.http.guard import GuardedRoute
from memsync_pipeline.interfaces.http.memory_shapes import MemoryReply, memory_json
from memsync_pipeline.interfaces.serving.deduplication import Added, add_memory, hold_users
from memsync_pipeline.interfaces.serving.feedback import Feedback, give_feedback
from memsync_pipeline.interfaces.serving.relations import Related, relate
from memsync_pipeline.model import times
from memsync_pipeline.model.fields import dump_json
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import parse_meta
from memsync_pipeline.model.why.records import NewMemory
from memsync_pipeline.pipeline.recall import recall
from memsync_pipeline.store import Store, memories
from memsync_pipeline.store.queries import in_scope
from memsync_pipeline.store.records import StoredMemory
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.why.history import memory_history


class _Digits(IntegerConvertor):
    """Leaves /memory/graph and its like to the reply for unserved routes. Bounded, as Python's `int` is."""

    regex = "[0-9]{1,40}"


register_url_convertor("digits", _Digits())
router = APIRouter(prefix="/memory", route_class=GuardedRoute, tags=["Memories"])

IdInPath = Annotated[int, Path(ge=1)]


@router.post("/add")
def add(call: Context, body: shapes.AddRequest) -> MemoryReply | shapes.Skipped:
    """Store one memory, word for word."""
    user, new = call.caller.user(body.end_user_id), body.new_memory()
    with call.store.write() as db:
        hold_users(db, [user])
        added = add_memory(db, user, new, deduplicate=body.deduplicate)
    if added.memory and not added.skipped:
        return memory_json(added.memory)
    return shapes.Skipped(
        status="skipped",
        reason=str(added.skipped),
        memory_ids=_ids(added),
        candidates_extracted=0,
        candidates_stored=0,
    )


def _ids(added: Added) -> list[int]:
    return [added.memory.memory_id] if added.memory else []


@router.post("/bulk-add")
def bulk_add(call: Context, body: shapes.BulkAddRequest) -> shapes.BulkReply:
    """Store several in one transaction. An item with blank or overlong text, or bad meta, is rejected by itself."""
    users = [call.caller.user(item.end_user_id) for item in body.items]
    accepted: dict[int, NewMemory] = {}
    results: dict[int, shapes.BulkResult] = {}
    for index, item in enumerate(body.items):
        try:
            parse_meta(item.meta or {})
            accepted[index] = item.new_memory()
        except InvalidInput as error:
            results[index] = shapes.BulkResult(index=index, status="rejected", memory_ids=[], reason=str(error))
    with call.store.write() as db:
        hold_users(db, users)
        for index, new in accepted.items():
            added = add_memory(db, users[index], new, deduplicate=body.deduplicate)
            results[index] = shapes.BulkResult(
                index=index,
                status="skipped" if added.skipped else "created",
                memory_ids=_ids(added),
                reason=added.skipped,
            )
    counts = Counter(result["status"] for result in results.values())
    return shapes.BulkReply(
        total=len(results),
        created=counts["created"],
        skipped=counts["skipped"],
        rejected=counts["rejected"],
        results=[results[index] for index in sorted(results)],
    )


@router.post("/batch-update", status_code=207)
def batch_update(call: Context, body: shapes.BatchEditRequest) -> shapes.BatchReply:
    """Update several in one transaction. An id that the user does not have is `not_found`."""
    user, results = call.user, []
    with call.store.write() as db:
        # In id order, so that two batches cannot wait for each other's rows.
        for index, item in sorted(enumerate(body.items), key=lambda pair: pair[1].memory_id):
            result = shapes.BatchResult(index=index, memory_id=item.memory_id, status="updated", changed_fields=[])
            try:
                result["changed_fields"] += memories.change_memory(
                    db, user, item.memory_id, item.change()
                ).changed_fields
            except NotFound:
                result["status"] = "not_found"
            except InvalidInput as error:
                raise type(error)(f"items[{index}].{error}") from None
            results.append(result)
    results.sort(key=lambda result: result["index"])
    updated = sum(result["status"] == "updated" for result in results)
    return shapes.BatchReply(total=len(results), updated=updated, not_found=len(results) - updated, results=results)


@router.delete("/forget")
def delete_memories(call: Context, body: shapes.DeleteRequest) -> list[int]:
    """Delete the user's memories by id or by filter, and return their ids. Unknown ids are skipped."""
    where = _delete_filter(body.filters) if body.filters else None
    deleted = memories.forget_memories(call.store, call.user, body.memory_ids or (), where=where, dry_run=body.dry_run)
    if deleted and not body.dry_run:
        call.snapshots.publish_soon()
    return deleted


def _lowered(tags: Iterable[str] | None) -> set[str]:
    return {tag.lower() for tag in tags or ()}


def _delete_filter(filters: shapes.DeleteFilters) -> memories.MemoryFilter:
    in_period = memories.matching(start=filters.after, end=filters.before)
    return lambda memory: (
        in_period(memory)
        and filters.tier in (None, "hot")
        and filters.source in (None, memory.extra.get("source"))
        and filters.event_type in (None, memory.extra.get("event_type"))
        and _lowered(filters.tags) <= _lowered(memory.tags)
    )


def _query_filter(filters: shapes.QueryFilters) -> memories.MemoryFilter:
    in_period = memories.matching(start=filters.since, end=filters.until)
    sources = [source for source in (filters.source, *(filters.sources or ())) if source is not None]

    def passes(memory: StoredMemory) -> bool:
        return (
            in_period(memory)
            and filters.tier in (None, "hot")
            and (not sources or memory.extra.get("source") in sources)
            and (not filters.tags or not _lowered(filters.tags).isdisjoint(_lowered(memory.tags)))
            and (filters.include_summaries or not shapes.is_summary(memory))
        )

    return passes


@router.post("/retrieve", name="retrieve")
@router.post("/query")
def query(call: Context, body: shapes.QueryRequest) -> shapes.QueryReply:
    """Search the user's memories and their reasons. Each hit is recorded as a recall."""
    started = time.perf_counter()
    where = _query_filter(body.filters) if body.filters else None
    limit = min(max(body.k, 1), shapes.MAX_K)
    hits = recall(call.store, call.user, body.query, limit=limit, where=where, record_recalls=True).hits
    found = [memory_json(hit.memory) for hit in hits]
    for memory, hit in zip(found, hits, strict=True):
        memory["score"], memory["matched_field"] = hit.score, hit.field
        memory["standing"], memory["replaced_by"] = hit.standing, hit.replaced_by
    return shapes.QueryReply(
        memories=found,
        context="\n".join(f"- {'(no longer true) ' * bool(hit.replaced_by)}{hit.memory.text}" for hit in hits),
        latency_ms=round((time.perf_counter() - started) * 1000, 1),
        session_id=body.session_id,
    )


@router.get("/export", response_model=shapes.Export)
def export(call: Context) -> StreamingResponse:
    """All of the user's memories, oldest first."""
    user = call.user
    with call.store.read() as db:
        memory_ids = sorted(db.column(f"SELECT memory_id FROM memories WHERE {in_scope(user)}", **user.key))
    return StreamingResponse(_exported(call.store, user, memory_ids), media_type="application/json")


def _exported(store: Store, user: Scope, memory_ids: list[int]) -> Iterator[str]:
    """A transaction for each part, so that a slow reader holds none open."""
    name = str(user.user_id)
    head = {"user_id": zlib.crc32(name.encode()), "end_user_id": name, "generated_at": times.now().isoformat()}
    yield dump_json(head)[:-1] + ',"memories":['
    separator = ""
    for part in chunks(memory_ids, 500):
        with store.read() as db:
            loaded = memories.load_memories(db, user, part)
        if loaded:
            yield separator + ",".join(dump_json(memory_json(loaded[key])) for key in sorted(loaded))
            separator = ","
    yield "]}"


@router.get("/{memory_id:digits}")
def get_memory(call: Context, memory_id: IdInPath) -> MemoryReply:
    return memory_json(memories.get_memory(call.store, call.user, memory_id))


@router.patch("/{memory_id:digits}")
def update_memory(call: Context, memory_id: IdInPath, body: shapes.EditRequest) -> MemoryReply:
    return memory_json(memories.update_memory(call.store, call.user, memory_id, body.change()).memory)


@router.get("/{memory_id:digits}/history")
def history(
    call: Context,
    memory_id: IdInPath,
    limit: Annotated[int, Query(ge=1)] = 100,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> shapes.History:
    """Oldest first. Revision 0 is the creation, and `diff` gives each changed field's `old` and `new` value."""
    revisions = memory_history(call.store, call.user, memory_id)
    return shapes.History(
        memory_id=memory_id,
        total=len(revisions),
        tracked_fields=shapes.TRACKED_FIELDS,
        revisions=[{**revision, "actor": None} for revision in revisions[offset : offset + limit]],
    )


@router.post("/{memory_id:digits}/feedback")
def feedback(call: Context, memory_id: IdInPath, body: shapes.FeedbackRequest) -> Feedback:
    """Move the memory's importance, which dirties its snapshots."""
    return give_feedback(call.store, call.user, memory_id, body.signal, body.comment)


@router.post("/{memory_id:digits}/relations")
def create_relation(call: Context, memory_id: IdInPath, body: shapes.RelationRequest) -> Related:
    """Add an edge to the memory's meta."""
    return relate(
        call.store, call.user, memory_id, body.to_memory_id, body.relationship_type, body.confidence, body.metadata
    )
