"""/memory/intelligence."""

import hashlib
import zlib
from functools import partial
from typing import Any, Literal

import anyio.to_thread
import orjson
from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError

from memsync_pipeline.interfaces import request_fields
from memsync_pipeline.interfaces.http.context import call_of
from memsync_pipeline.interfaces.http.guard import GuardedRoute, look_up
from memsync_pipeline.interfaces.serving.snapshots import shortened
from memsync_pipeline.model.snapshot import Snapshot
from memsync_pipeline.snapshots.shared import as_end_user_sees
from memsync_pipeline.snapshots.stored import StoredSnapshot, clean_snapshot

router = APIRouter(route_class=GuardedRoute, tags=["Snapshots"])


class SnapshotRequest(request_fields.Request):
    scope: Literal["user", "tenant"] = "user"
    force: bool = Field(default=False, description="Recompute even if nothing has changed.")
    limit: int | None = Field(default=None, ge=1, description="At most this many insights in each list.")
    end_user_id: str | None = Field(default=None, description="The user, if not named by `X-End-User-ID`.")


_DOCUMENTED: dict[str, Any] = {
    "response_model": Snapshot,
    "responses": {304: {"description": "`If-None-Match` holds the snapshot's ETag."}},
    # The query is parsed by hand, because FastAPI's way costs more than the rest of a clean read.
    "openapi_extra": {
        "parameters": [
            {"name": name, "in": "query", "schema": schema.get("anyOf", [schema])[0]}
            | ({"description": schema["description"]} if "description" in schema else {})
            for name, schema in SnapshotRequest.model_json_schema()["properties"].items()
        ]
    },
}


@router.get("/memory/intelligence", **_DOCUMENTED)
async def get_snapshot(request: Request) -> Response:
    """The user's or the tenant's snapshot, with every write that was acknowledged before the request.

    A request that acts for an end user gets of the tenant's only what three or more users share, without quotes or ids.
    """
    return await _answer(request, None)


@router.post("/memory/intelligence", **_DOCUMENTED)
async def post_snapshot(request: Request, body: SnapshotRequest | None = None) -> Response:
    """The same as GET. Fields of the body win over those of the query."""
    return await _answer(request, body)


def _asked(request: Request, body: SnapshotRequest | None) -> SnapshotRequest:
    if not request.scope["query_string"]:
        return body or SnapshotRequest()
    try:
        return SnapshotRequest.model_validate(
            {**request.query_params, **(body.model_dump(exclude_unset=True) if body else {})}
        )
    except ValidationError as error:
        raise RequestValidationError([one | {"loc": ("query", *one["loc"])} for one in error.errors()]) from None


async def _answer(request: Request, body: SnapshotRequest | None) -> Response:
    call, asked = await call_of(request), _asked(request, body)
    scope = call.caller.snapshot_scope(asked.scope, asked.end_user_id)
    is_shared = scope.user_id is None and call.caller.acts_for_user(asked.end_user_id)
    force = asked.force and not is_shared
    snapshot = None if force else await look_up(call.store, clean_snapshot, scope)
    if snapshot is None:
        # Threads of their own, so that readers who wait for a slow model hold up no other route.
        read = partial(call.snapshots.read, scope, force=force)
        snapshot = await anyio.to_thread.run_sync(read, limiter=request.app.state.recomputing)
    if is_shared:
        snapshot = await look_up(call.store, as_end_user_sees, snapshot)
    etag = _etag(snapshot, asked.limit)
    headers = {"ETag": etag, "Cache-Control": "private, no-cache", "Vary": "Authorization, X-API-Key, X-End-User-ID"}
    known = {tag.strip().removeprefix("W/") for tag in request.headers.get("if-none-match", "").split(",")}
    if not known.isdisjoint({etag.removeprefix("W/"), "*"}):
        return Response(status_code=304, headers=headers)
    content = snapshot.json() if asked.limit is None else orjson.dumps(shortened(snapshot.parsed(), asked.limit))
    return Response(content, headers=headers, media_type="application/json")


def _etag(snapshot: StoredSnapshot, limit: int | None) -> str:
    # The version alone would not do: after an erasure it starts again.
    computed_at = snapshot.computed_at if snapshot.version else None
    identity = (
        snapshot.scope,
        snapshot.version,
        snapshot.watermark,
        computed_at,
        zlib.crc32(snapshot.content.encode()),
        limit,
    )
    tag = f'"{hashlib.blake2b(repr(identity).encode(), digest_size=12).hexdigest()}"'
    return tag if snapshot.version else f"W/{tag}"  # the empty snapshot is stamped anew each time
