"""/v1/trackers."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field, StrictBool

from memsync_pipeline.interfaces import request_fields
from memsync_pipeline.interfaces.http.context import Context
from memsync_pipeline.interfaces.http.guard import GuardedRoute
from memsync_pipeline.interfaces.serving.trackers import READ_SECONDS, managed_tenant, reading_scope
from memsync_pipeline.model.trackers import MAX_PAGE, MatchPage, Tracker, TrackerReport
from memsync_pipeline.pipeline import trackers

router = APIRouter(prefix="/v1/trackers", route_class=GuardedRoute, tags=["Trackers"])


class NewTracker(request_fields.Request):
    name: str
    question: str = Field(description="What to look for, in plain words.")
    examples: list[str] = Field(default=[], description="Texts that should match.")
    counter_examples: list[str] = Field(default=[], description="Texts that should not.")
    replace: bool = Field(default=False, description="Reword an existing tracker; verdicts stay.")


class Verdict(request_fields.Request):
    memory: int | str = Field(description="A memory's number, UUID or own id. It need not have matched.")
    right: StrictBool


@router.get("")
def list_trackers(call: Context) -> list[Tracker]:
    """The tenant's trackers. For an end user, the counts are that user's."""
    return trackers.list_trackers(call.store, reading_scope(call.caller))


@router.post("", status_code=201)
def add_tracker(call: Context, body: NewTracker) -> Tracker:
    """Add a tracker. While `complete` is false, the same request or any refresh reads more of the past."""
    added = trackers.add_tracker(call.store, managed_tenant(call.caller), **body.model_dump(), seconds=READ_SECONDS)
    call.snapshots.publish_soon()
    return added


@router.get("/{name}")
def show_tracker(call: Context, name: str) -> TrackerReport:
    """Its counts, weeks, trend, users and best quotes."""
    return trackers.show_tracker(call.store, reading_scope(call.caller), name)


@router.get("/{name}/matches")
def list_matches(
    call: Context, name: str, after: str | None = None, limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50
) -> MatchPage:
    """Best first. Pass `next` as `after` until it is null."""
    return trackers.tracker_matches(call.store, reading_scope(call.caller), name, after=after, limit=limit)


@router.post("/{name}/verdicts")
def mark_match(call: Context, name: str, body: Verdict) -> Tracker:
    """Say that a memory should or should not match. The tracker learns from it."""
    corrected = trackers.judge_match(call.store, managed_tenant(call.caller), name, body.memory, body.right)
    call.snapshots.publish_soon()
    return corrected


@router.delete("/{name}", status_code=204)
def remove_tracker(call: Context, name: str) -> None:
    trackers.remove_tracker(call.store, managed_tenant(call.caller), name)
    call.snapshots.publish_soon()
