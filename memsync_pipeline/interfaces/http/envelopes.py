"""Errors as each family of routes writes them: Cerememory's under /v1, MemorySync's elsewhere."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.failures import failure_of
from memsync_pipeline.model.fields import describe_problem

_MAX_DETAILS = 20


class ErrorDetail(TypedDict):
    field: str
    message: str


class ErrorBody(TypedDict):
    code: str
    message: str
    details: list[ErrorDetail] | None


class MemoryRouteError(TypedDict):
    error: ErrorBody
    request_id: str


class WhyRouteError(ErrorBody):
    retry_after: None
    request_id: str


def is_why_route(path: str) -> bool:
    # The `memorysync` client has routes under /v1/memory, and reads only its own envelope.
    return path == "/readiness" or (path.startswith("/v1/") and not path.startswith("/v1/memory"))


def _envelope(
    request: Request,
    status: int,
    code: str,
    message: str,
    details: list[ErrorDetail] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    error = ErrorBody(code=code, message=message, details=details)
    body: MemoryRouteError | WhyRouteError
    if is_why_route(request.scope["path"]):
        body = WhyRouteError(**error, retry_after=None, request_id=request.state.request_id)
    else:
        body = MemoryRouteError(error=error, request_id=request.state.request_id)
        if (status, code) == (400, "VALIDATION_ERROR"):
            status = 422
    return Response(json.dumps(body), status, headers, "application/json")


def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _invalid(request, error)
    if isinstance(error, HTTPException):
        return _unserved(request, error)
    codes, message = failure_of(error)
    headers = {"WWW-Authenticate": "Bearer"} if codes.status == 401 else None
    return _envelope(request, codes.status, codes.code, message, headers=headers)


def _invalid(request: Request, error: RequestValidationError) -> Response:
    problems = error.errors()[:_MAX_DETAILS]
    for problem in problems:
        if isinstance(cause := problem.get("ctx", {}).get("error"), InvalidInput):
            return error_response(request, cause)
    details = [_detail(problem) for problem in problems]
    return _envelope(request, 400, "VALIDATION_ERROR", "{field} {message}.".format_map(details[0]), details)


def _detail(problem: Mapping[str, Any]) -> ErrorDetail:
    unknown = "is not supported here. Remove it; /docs lists the fields"
    path, wording = describe_problem({**problem, "loc": problem["loc"][1:]}, unknown)
    return ErrorDetail(field=path.lstrip(".")[:200] or "The body", message=wording)


def _unserved(request: Request, error: HTTPException) -> Response:
    if error.status_code not in (404, 405):
        return _envelope(request, error.status_code, "VALIDATION_ERROR", error.detail)
    route = f"{request.method} {request.scope['path'][:200]}"
    message = f"memsync-pipeline does not serve {route}. /docs lists the routes that it does."
    return _envelope(request, error.status_code, "NOT_SUPPORTED", message, headers=error.headers)
