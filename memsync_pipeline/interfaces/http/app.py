"""Put the routes together, with the health checks and the OpenAPI page."""

from importlib.metadata import version
from typing import Any

import anyio
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from memsync_pipeline.errors import StoreError
from memsync_pipeline.interfaces.http import (
    alert_routes,
    corrections,
    intelligence,
    memory_routes,
    question_routes,
    tracker_routes,
    why_routes,
)
from memsync_pipeline.interfaces.http.envelopes import MemoryRouteError, WhyRouteError, error_response
from memsync_pipeline.interfaces.http.guard import PUBLIC_PATHS, STATIC_PATH, Guard, look_up
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.store import Store

WAITING_READERS = 256

_DESCRIPTION = """Write memories with their reasons, and read cited snapshots of them.

A key from `memsync keys create` decides the tenant. `X-End-User-ID` names the user, unless the key is bound to one.
Until the first key is created, programs on the server's own machine need none."""

_health = APIRouter(tags=["Health"])


def _is_reachable(store: Store) -> bool:
    try:
        with store.read() as db:
            db.first("SELECT 1 FROM scopes LIMIT 1")
    except StoreError:
        return False
    return True


@_health.head("/health", include_in_schema=False)  # as load balancers and uptime monitors ask
@_health.get("/health")
async def health(request: Request) -> Response:
    """200 while the server runs. `status` is `degraded` if the store does not answer."""
    is_up = await look_up(request.app.state.snapshots.store, _is_reachable)
    return JSONResponse({"status": "ok" if is_up else "degraded", "db": "ok" if is_up else "unreachable"})


@_health.head("/readiness", include_in_schema=False)
@_health.get("/readiness", responses={503: {"description": "The store does not answer."}})
async def readiness(request: Request) -> Response:
    if await look_up(request.app.state.snapshots.store, _is_reachable):
        return JSONResponse({"status": "ready"})
    return JSONResponse({"status": "not_ready", "reason": "The store does not answer."}, 503)


@_health.get("/", include_in_schema=False)
async def front_page() -> Response:
    return RedirectResponse("docs")


async def _refuse(request: Request, error: Exception) -> Response:
    return error_response(request, error)


def build_app(snapshots: Snapshots, keyless_tenant: str) -> FastAPI:
    app = FastAPIOffline(
        title="memsync-pipeline",
        version=version("memsync-pipeline"),
        description=_DESCRIPTION,
        redoc_url=None,
        static_url=STATIC_PATH,
        swagger_ui_parameters={"validatorUrl": None},  # or the page sends its address to a third party
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        telemetry={"logs": False},  # they would hold the messages of exceptions, which may quote a memory
    )
    app.state.snapshots = snapshots
    app.state.recomputing = anyio.CapacityLimiter(WAITING_READERS)
    app.include_router(_health)
    for router, envelope in (
        (intelligence.router, MemoryRouteError),
        (memory_routes.router, MemoryRouteError),
        (why_routes.router, WhyRouteError),
        (alert_routes.router, WhyRouteError),
        (tracker_routes.router, WhyRouteError),
        (question_routes.router, WhyRouteError),
        (corrections.router, WhyRouteError),
    ):
        app.include_router(router, responses={"4XX": {"model": envelope, "description": "Refused."}})
    app.add_exception_handler(HTTPException, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    app.add_middleware(Guard, store=snapshots.store, keyless_tenant=keyless_tenant)
    describe_routes = app.openapi
    app.openapi = lambda: app.openapi_schema or _with_headers(describe_routes())  # type: ignore[method-assign]
    return app


def _with_headers(description: dict[str, Any]) -> dict[str, Any]:
    """Add what the guard reads, which the routes do not declare."""
    description["components"]["securitySchemes"] = {
        "api_key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        "bearer": {"type": "http", "scheme": "bearer"},
    }
    user = {
        "name": "X-End-User-ID",
        "in": "header",
        "description": "The user to act for, unless the key is bound to one.",
        "schema": {"type": "string", "minLength": 1, "maxLength": 200},
    }
    for path, operations in description["paths"].items():
        for operation in operations.values() if path not in PUBLIC_PATHS else ():
            operation["security"] = [{"api_key": []}, {"bearer": []}]
            operation["parameters"] = [user, *operation.get("parameters", ())]
    return description
