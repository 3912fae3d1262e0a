"""The routes that correct a tenant's themes and insights."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import Field

from memsync_pipeline.interfaces.http.context import Context
from memsync_pipeline.interfaces.http.guard import GuardedRoute
from memsync_pipeline.interfaces.request_fields import Request
from memsync_pipeline.interfaces.serving.errors import Forbidden
from memsync_pipeline.model.corrections import ListedCorrection
from memsync_pipeline.pipeline import corrections

router = APIRouter(route_class=GuardedRoute, tags=["Corrections"])


async def _tenant_of(call: Context) -> str:
    if call.caller.acts_for_user():
        raise Forbidden("Corrections are the tenant's. Use a key of the tenant, and name no end user.")
    return call.caller.owner.tenant_id


TenantId = Annotated[str, Depends(_tenant_of)]


class RenameRequest(Request):
    title: str


class MergeRequest(Request):
    theme_ids: list[int] = Field(max_length=1000, description="The others join the first.")


@router.post("/v1/themes/{theme_id}/rename")
def rename_theme(call: Context, tenant_id: TenantId, theme_id: int, body: RenameRequest) -> ListedCorrection:
    """Give a theme or topic your own title."""
    return corrections.rename_theme(call.store, tenant_id, theme_id, body.title)


@router.post("/v1/themes/merge")
def merge_themes(call: Context, tenant_id: TenantId, body: MergeRequest) -> ListedCorrection:
    """Make one theme of several themes or topics."""
    return corrections.merge_themes(call.store, tenant_id, body.theme_ids)


@router.post("/v1/themes/{theme_id}/hide")
def hide_theme(call: Context, tenant_id: TenantId, theme_id: int) -> ListedCorrection:
    """Count a theme's or topic's memories under "Other"."""
    return corrections.hide_theme(call.store, tenant_id, theme_id)


@router.post("/v1/insights/{insight_id}/dismiss")
def dismiss_insight(call: Context, tenant_id: TenantId, insight_id: str) -> ListedCorrection:
    """Drop a wrong insight from the tenant's snapshot or a user's."""
    return corrections.dismiss(call.store, insight_id, tenant_id)


@router.get("/v1/corrections")
def list_corrections(call: Context, tenant_id: TenantId) -> list[ListedCorrection]:
    """Oldest first."""
    return corrections.list_corrections(call.store, tenant_id)


@router.delete("/v1/corrections/{correction_id}")
def undo_correction(call: Context, tenant_id: TenantId, correction_id: int) -> ListedCorrection:
    return corrections.undo(call.store, correction_id, tenant_id)
