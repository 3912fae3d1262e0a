"""The routes, and what happens around every page: the token, errors, downloads and the headers."""

import csv
import io
from collections.abc import Awaitable, Callable, Iterable, Mapping
from itertools import islice

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.interfaces.cli.shared import printable
from memsync_pipeline.interfaces.explorer import actions, details, overviews, searches
from memsync_pipeline.interfaces.explorer.access import Sessions, Visitor, require_own_form
from memsync_pipeline.interfaces.explorer.visit import Page, Refreshing, Visit, address
from memsync_pipeline.interfaces.failures import failure_of
from memsync_pipeline.interfaces.query_output import spreadsheet_cell
from memsync_pipeline.interfaces.report.templating import templates
from memsync_pipeline.interfaces.serving.errors import TooLarge, Unauthenticated
from memsync_pipeline.interfaces.serving.snapshots import Snapshots

MAX_FORM_BYTES = 64 * 1024
MAX_CSV_ROWS = 20_000
PAGES: dict[str, Callable[[Visit], Page]] = {
    "": overviews.tenants,
    "tenant": overviews.tenant,
    "user": overviews.user,
    "users": overviews.users,
    "risks": overviews.risks,
    "trackers": overviews.trackers,
    "decisions": overviews.decisions,
    "corrections": overviews.corrections,
    "theme": details.theme,
    "risk": details.risk,
    "tracker": details.tracker,
    "decision": details.decision,
    "search": searches.search,
    "memories": searches.memories,
    "slice": searches.slice_of,
    "segments": searches.segments,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build_app(snapshots: Snapshots, gate: Sessions) -> Starlette:
    def show(request: Request, params: QueryParams) -> Response:
        name = request.path_params["name"]
        if "token" in params:
            rest = {key: params.getlist(key) for key in params if key != "token"}
            return _signed_in(request, gate, gate.admit(params["token"]), address(name * (name in PAGES), **rest))
        visit = Visit(snapshots, gate.visitor(request), params)
        try:
            if name not in PAGES:
                raise NotFound("There is no such page.")
            page = PAGES[name](visit)
            if table := page.tables.get(visit.text("csv")):
                return _csv(visit.text("csv"), table())
            return _html(request, visit, page)
        except Refreshing:
            return _html(request, visit, Page("refreshing", {}))
        except (InvalidInput, NotFound) as error:
            return _html(request, visit, Page("error", {"message": str(error)}), failure_of(error).codes.status)

    def change(request: Request, form: QueryParams) -> Response:
        name = request.path_params["name"]
        if name == "sign-in":
            require_own_form(request, None, "")
            return _signed_in(request, gate, gate.admit(form.get("key", "").strip()), _local(form.get("back", "")))
        visit = Visit(snapshots, gate.visitor(request), form)
        require_own_form(request, visit.visitor, visit.text("form_token"))
        if name not in actions.ACTIONS:
            raise NotFound("There is no such action.")
        return RedirectResponse(actions.ACTIONS[name](visit) or _local(visit.text("back")), 303)

    def endpoint(answer: Callable[[Request, QueryParams], Response]) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            try:
                params = await _form(request) if request.method == "POST" else request.query_params
                response = await run_in_threadpool(answer, request, params)
            except Unauthenticated as error:
                context = {"message": str(error), "has_token": gate.has_token}
                response = _html(request, None, Page("sign_in", context), 401)
            except Exception as error:
                failure = failure_of(error)
                response = _html(request, None, Page("error", {"message": failure.message}), failure.codes.status)
            response.headers.update(_HEADERS)
            return response

        return respond

    return Starlette(
        routes=[Route("/{name:path}", endpoint(show)), Route("/{name:path}", endpoint(change), methods=["POST"])]
    )


async def _form(request: Request) -> QueryParams:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > MAX_FORM_BYTES:
            raise TooLarge(f"A form holds at most {MAX_FORM_BYTES:,} bytes. Shorten what you typed.")
    return QueryParams(body)


def _local(target: str) -> str:
    """Only one of our own pages, so that a form cannot send anyone elsewhere."""
    return target if target.startswith("/") and target[1:].partition("?")[0] in PAGES else "/"


def _signed_in(request: Request, gate: Sessions, visitor: Visitor, target: str) -> Response:
    response = RedirectResponse(target, 303)
    # Lax, so that a link from Dagster or a colleague opens. No page changes anything.
    response.set_cookie(gate.cookie, visitor.session, httponly=True, secure=request.url.scheme == "https")
    return response


def _html(request: Request, visit: Visit | None, page: Page, status: int = 200) -> Response:
    name, asked = request.path_params["name"], request.query_params
    kept = {key: asked.getlist(key) for key in asked if key not in ("token", "done")}
    shared = {
        "link": visit.link if visit else address,
        "here": lambda **changed: address(name * (name in PAGES), **kept | changed),
        "asked": asked,
        "page": name,
        "known": visit.known if visit else {},
        "form_token": visit.visitor.form_token if visit else "",
    }
    return HTMLResponse(
        printable(templates().get_template(f"{page.template}.html").render(shared, **page.context)), status
    )


def _csv(name: str, table: Iterable[Mapping[str, object]]) -> Response:
    rows = list(islice(table, MAX_CSV_ROWS + 1))
    if len(rows) > MAX_CSV_ROWS:
        raise InvalidInput(f"A download holds at most {MAX_CSV_ROWS:,} rows. Narrow the dates, or use `memsync sql`.")
    file = io.StringIO()
    csv.writer(file).writerows([*map(list, rows[:1]), *(map(spreadsheet_cell, row.values()) for row in rows)])
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    # Without the byte-order mark, Excel guesses another encoding.
    return Response(file.getvalue().encode("utf-8-sig", "replace"), media_type="text/csv", headers=headers)
