"""What happens to every request before its route: the key, the origin, and the body's size and syntax."""

import re
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

import anyio.to_thread
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.http.envelopes import error_response
from memsync_pipeline.interfaces.serving.access import Caller, identify, is_loopback, only_on_loopback, secret_in
from memsync_pipeline.interfaces.serving.errors import ProjectNamed, TooLarge
from memsync_pipeline.interfaces.serving.limits import check_count, check_request
from memsync_pipeline.model.fields import load_json, new_uuid
from memsync_pipeline.store import Store
from memsync_pipeline.store.keys import check_key

Result = TypeVar("Result")

IMPORT_PATH = "/v1/lifecycle/import"
STATIC_PATH = "/docs/static"
PUBLIC_PATHS = frozenset({"/", "/health", "/readiness", "/docs", "/openapi.json"})

_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([^:]+))(?::[0-9]+)?")
_QUICK_BODY_BYTES = 64 * 1024


async def look_up(store: Store, read: Callable[..., Result], *arguments: Any) -> Result:
    """Run one indexed read. On SQLite, whose readers never wait, that is quicker than handing it to a thread."""
    return await anyio.to_thread.run_sync(read, store, *arguments) if store.is_remote else read(store, *arguments)


class Guard:
    """Leaves the `Caller` in the request's state, and lets no error out but in an envelope."""

    def __init__(self, app: ASGIApp, store: Store, keyless_tenant: str) -> None:
        self._app, self._store, self._keyless_tenant = app, store, keyless_tenant

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        request.state.request_id = request_id = new_uuid()
        answering = False

        async def send_with_id(message: Message) -> None:
            nonlocal answering
            if message["type"] == "http.response.start":
                answering = True
                ours = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *ours]
            await send(message)

        try:
            if scope["path"] in PUBLIC_PATHS or scope["path"].startswith(f"{STATIC_PATH}/"):
                if (reason := _foreignness(request)) and not (await look_up(self._store, check_key, None)).required:
                    raise only_on_loopback(reason)
            else:
                request.state.caller = await self._caller(request)
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = error_response(request, error)
            if not answering:  # or else the broken stream tells the caller
                await response(scope, receive, send_with_id)

    async def _caller(self, request: Request) -> Caller:
        headers = request.headers
        secret = secret_in(headers.get("x-api-key"), headers.get("authorization"))
        caller = await look_up(self._store, identify, secret, _named_user(request), self._keyless_tenant)
        if not caller.has_key:
            if reason := _foreignness(request):
                raise only_on_loopback(reason)
            # A link or an image on another site sends no Origin.
            if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
                raise only_on_loopback("this request comes from a web page")
        if "x-project-id" in headers or (request.scope["query_string"] and "project_id" in request.query_params):
            raise ProjectNamed
        return caller


def _named_user(request: Request) -> str | None:
    names = set(request.headers.getlist("x-end-user-id"))
    if len(names) > 1:
        raise InvalidInput("X-End-User-ID is given twice, with different users. Send it once.")
    for name in names:
        try:
            return name.encode("latin-1").decode()
        except UnicodeDecodeError:
            return name
    return None


def _foreignness(request: Request) -> str | None:
    """Why the request may not be from a program on this machine, if there is a reason."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if request.client is None or not is_loopback(request.client.host):
        return "this request comes from another"
    if not (match := _HOST.fullmatch(host)) or not is_loopback(match[1] or match[2]):
        return "this request's Host is not a loopback address"
    if origin not in (None, f"http://{host}"):
        return "this request's Origin is another site"
    return None


class _ReadRequest(Request):
    """A request whose body has been read within its limit, and parsed."""

    raw = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        described = [one["name"] for one in (self.openapi_extra or {}).get("parameters", ())]
        parameters = {*described, *(field.alias for field in self.dependant.query_params)}
        longest = _longest_lists(self.body_field.field_info.annotation) if self.body_field else {}

        async def read_then_handle(original: Request) -> Response:
            # Or `?dry_run=true` on a delete would delete.
            if original.scope["query_string"] and (unknown := original.query_params.keys() - parameters):
                raise InvalidInput(
                    f"This route has no query parameter {min(unknown)[:100]!r}. /docs shows what goes in the body."
                )
            if self.body_field is None:
                return await handle(original)
            settings = original.app.state.snapshots.store.settings
            request = _ReadRequest(original.scope, original.receive)
            is_import = self.path == IMPORT_PATH
            request.raw = await _read(request, settings.max_import_bytes if is_import else settings.max_request_bytes)
            if request.raw:
                # A web page can send any other type to any server without asking first.
                if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
                    raise HTTPException(415, "The body must be JSON. Send the header Content-Type: application/json.")
                is_quick = len(request.raw) < _QUICK_BODY_BYTES
                parse = partial(_parse, request.raw, longest)
                request.parsed = parse() if is_quick else await anyio.to_thread.run_sync(parse)
            return await handle(request)

        return read_then_handle


async def _read(request: Request, limit: int) -> bytes:
    too_large = TooLarge(
        f"The body is over {limit:,} bytes. Send less at a time, or load a file with `memsync ingest`."
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _longest_lists(model: Any) -> dict[str, int]:
    fields = getattr(model, "model_fields", {})
    return {
        name: rule.max_length
        for name, field in fields.items()
        for rule in field.metadata
        if hasattr(rule, "max_length")
    }


def _parse(body: bytes, longest: dict[str, int]) -> Any:
    value = load_json("The body", body)
    for name, limit in longest.items():
        if isinstance(value, dict) and isinstance(value.get(name), list):
            check_count(name, len(value[name]), limit)
    check_request(value)
    return value
