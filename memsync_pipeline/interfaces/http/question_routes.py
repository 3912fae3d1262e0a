"""Users at risk, slices, the brief, the feed, the why tree and metrics."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from typing_extensions import TypedDict

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.http.context import Context
from memsync_pipeline.interfaces.http.guard import GuardedRoute
from memsync_pipeline.interfaces.serving.limits import MAX_GRAPH_DEPTH
from memsync_pipeline.interfaces.serving.questions import Kind, Questions, require_operator
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS, Snapshot
from memsync_pipeline.operations.metrics import metrics_text
from memsync_pipeline.pipeline import questions
from memsync_pipeline.pipeline.why import explain, quotable
from memsync_pipeline.snapshots.brief import DEFAULT_TOKENS
from memsync_pipeline.snapshots.browse.users import UserHealth
from memsync_pipeline.snapshots.feed import PAGE, Changes, scope_changes
from memsync_pipeline.warehouse.slices.comparison import Comparison


def _never_shared(response: Response) -> None:
    response.headers["Cache-Control"] = "private, no-cache"


router = APIRouter(route_class=GuardedRoute, tags=["Questions"], dependencies=[Depends(_never_shared)])

Where = Annotated[list[str] | None, Query(description="Like `plan=pro` or `stars<=2`. Repeatable; all must hold.")]
Start = Annotated[str | None, Query(alias="from", description="The first day, like 2026-03-01.")]
End = Annotated[str | None, Query(alias="to", description="The last day.")]
Limit = Annotated[int, Query(ge=1, le=PAGE)]
Position = Annotated[int, Query(ge=0, le=2**62)]


class Users(TypedDict):
    users: list[UserHealth]
    more: bool


def _own_scope(call: Context) -> Scope:
    return call.user if call.caller.acts_for_user() else call.caller.owner


@router.get("/v1/users")
def list_users(
    call: Context,
    at_risk: bool = False,
    risk: Annotated[str | None, Query(description="Only those with this risk of the tenant's: its `id`.")] = None,
    limit: Limit = 100,
    offset: Position = 0,
) -> Users:
    """The tenant's users, gravest first, each with a reason and evidence. Not for an end user."""
    users = Questions(*call).users(at_risk, risk, limit + 1, offset)
    return Users(users=users[:limit], more=len(users) > limit)


@router.get("/v1/slice", response_model=Snapshot)
def slice_snapshot(
    call: Context, response: Response, scope: Kind = "user", where: Where = None, start: Start = None, end: End = None
) -> Response:
    """A snapshot of only the memories that match. An end user can slice only their own."""
    wanted = Questions(*call).slice(scope, where or (), start, end)
    return JSONResponse(questions.slice_snapshot(call.store, wanted), headers=response.headers)


@router.get("/v1/compare")
def compare(
    call: Context, by: str, scope: Kind = "user", where: Where = None, start: Start = None, end: End = None
) -> Comparison:
    """The themes and risks that differ between the values of the key `by`, beyond chance."""
    return questions.compare(call.store, Questions(*call).slice(scope, where or (), start, end), by)


@router.get("/v1/brief", response_class=PlainTextResponse)
def brief(call: Context, scope: Kind = "user", max_tokens: int = DEFAULT_TOKENS) -> str:
    """Plain text for an agent's prompt."""
    return Questions(*call).brief(scope, max_tokens)


@router.get("/v1/changes")
def list_changes(
    call: Context, after: Position = 0, kind: Annotated[list[str] | None, Query()] = None, limit: Limit = PAGE
) -> Changes:
    """Insights that appeared, changed or ended after a cursor, oldest first.

    An end user gets only their own, and the tenant none that tell of a user's private life.
    """
    if not INSIGHT_LISTS.keys() >= set(kind or ()):
        raise InvalidInput(f"kind is unknown. Use one of: {', '.join(INSIGHT_LISTS)}.")
    return scope_changes(call.store, _own_scope(call), after, kind or (), limit)


@router.get("/v1/why/{id:path}")
def why(
    call: Context,
    id: Annotated[str, Path(description="An insight's id, or any id of a record.")],
    depth: Annotated[int, Query(ge=0, le=MAX_GRAPH_DEPTH)] = 6,
) -> dict[str, Any]:
    """The tree of reasoning, like `memsync why --json`, but masked, and for the tenant without private memories."""
    return quotable(call.store, _own_scope(call), explain(call.store, _own_scope(call), id, depth=depth))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(call: Context) -> Response:
    """The pipeline's health for Prometheus, without ids or text. Not for an end user."""
    require_operator(call.caller, "the metrics")
    text = metrics_text(call.store, call.caller.owner.tenant_id if call.caller.has_key else None)
    return Response(text, media_type="text/plain; version=0.0.4")
