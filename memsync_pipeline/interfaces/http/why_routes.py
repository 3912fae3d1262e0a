"""The /v1 routes of the why plane, which the `cerememory` client calls."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Response
from fastapi.responses import JSONResponse

from memsync_pipeline.interfaces.http.context import Context
from memsync_pipeline.interfaces.http.guard import IMPORT_PATH, GuardedRoute
from memsync_pipeline.interfaces.why_plane import calls, replies, requests
from memsync_pipeline.model.fields import Uuid
from memsync_pipeline.model.why.records import MemoryRecord
from memsync_pipeline.store.memories import get_record
from memsync_pipeline.why.stats import record_stats

router = APIRouter(route_class=GuardedRoute, tags=["Why plane"])

RecordId = Annotated[Uuid, Path(json_schema_extra={"format": "uuid"})]


@router.post("/v1/encode", response_model=replies.Stored)
def encode(call: Context, body: requests.StoreRequest) -> Response:
    """Store a memory with the reasons for it."""
    return JSONResponse(calls.encode(call.store, call.user_or_default, body))


@router.post("/v1/encode/batch", response_model=replies.StoredBatch)
def encode_batch(call: Context, body: requests.BatchRequest) -> Response:
    """Store all of these memories, or none."""
    return JSONResponse(calls.encode_batch(call.store, call.user_or_default, body))


@router.post("/v1/encode/raw", response_model=replies.StoredRaw)
def encode_raw(call: Context, body: requests.StoreRawRequest) -> Response:
    """Add a verbatim entry to the journal."""
    return JSONResponse(calls.encode_raw(call.store, call.user_or_default, body))


@router.post("/v1/encode/raw/batch", response_model=replies.StoredRawBatch)
def encode_raw_batch(call: Context, body: requests.BatchRawRequest) -> Response:
    """Add all of these entries, or none."""
    return JSONResponse(calls.encode_raw_batch(call.store, call.user_or_default, body))


@router.patch("/v1/encode/{record_id}", status_code=204)
def update_record(call: Context, record_id: RecordId, body: requests.UpdateRequest) -> None:
    calls.update(call.store, call.user_or_default, record_id, body)


@router.post("/v1/recall/query", response_model=replies.RecallReply)
def recall(call: Context, body: requests.RecallRequest) -> Response:
    """Search the user's memories and their reasons."""
    return JSONResponse(calls.recall(call.store, call.user_or_default, body))


@router.post("/v1/recall/raw", response_model=replies.RecallRawReply)
def recall_raw(call: Context, body: requests.RecallRawRequest) -> Response:
    """Search the journal, or without a query list it, oldest first."""
    return JSONResponse(calls.recall_raw(call.store, call.user_or_default, body))


@router.post("/v1/recall/graph", response_model=replies.GraphReply)
def recall_graph(call: Context, body: requests.GraphRequest) -> Response:
    """Follow associations and meta edges. An unknown centre gives an empty graph."""
    return JSONResponse(calls.recall_graph(call.store, call.user_or_default, body))


@router.post("/v1/lifecycle/dream-tick", response_model=replies.DreamReply)
def dream_tick(call: Context, body: requests.DreamRequest) -> Response:
    """Summarise the user's new journal entries as memories."""
    return JSONResponse(calls.dream_tick(call.store, call.user_or_default, body))


@router.delete("/v1/lifecycle/forget", response_model=replies.ForgetReply)
def forget(call: Context, body: requests.ForgetRequest) -> Response:
    """Delete memories. Unknown ids are skipped, and journal entries stay."""
    reply = calls.forget(call.store, call.user_or_default, body)
    if reply["records_deleted"]:
        call.snapshots.publish_soon()
    return JSONResponse(reply)


@router.post("/v1/lifecycle/export", response_model=replies.ExportReply)
def export_archive(call: Context, body: requests.ExportRequest) -> Response:
    """The user's records as a CMA archive."""
    return JSONResponse(calls.export_archive(call.store, call.user_or_default, body))


@router.post(IMPORT_PATH, response_model=replies.ImportReply)
def import_archive(call: Context, body: requests.ImportRequest) -> Response:
    """Import a whole CMA archive into the user's records, or nothing of it."""
    reply = calls.import_archive(call.store, call.user_or_default, body)
    if reply["deleted"]:
        call.snapshots.publish_soon()
    return JSONResponse(reply)


@router.get("/v1/introspect/record/{record_id}", response_model=MemoryRecord)
def record(call: Context, record_id: RecordId) -> Response:
    return JSONResponse(get_record(call.store, call.user_or_default, record_id))


@router.get("/v1/introspect/stats")
def stats(call: Context) -> dict[str, Any]:
    """Counts of the user's records."""
    return record_stats(call.store, call.user_or_default)
