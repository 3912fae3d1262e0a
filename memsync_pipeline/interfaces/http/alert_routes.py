"""/v1/alerts."""

from typing import Annotated

from fastapi import APIRouter, Query

from memsync_pipeline.interfaces.http.context import Context
from memsync_pipeline.interfaces.http.guard import GuardedRoute
from memsync_pipeline.interfaces.serving.trackers import managed_tenant
from memsync_pipeline.operations.alerts.selection import AlertPage, tenant_alerts

router = APIRouter(route_class=GuardedRoute, tags=["Alerts"])


@router.get("/v1/alerts")
def list_alerts(call: Context, after: Annotated[int, Query(ge=0)] = 0) -> AlertPage:
    """What the server's alert rules choose for this tenant, oldest first. Pass `cursor` as `after` next time."""
    return tenant_alerts(call.store, managed_tenant(call.caller), after)
