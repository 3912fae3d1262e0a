"""Who may do what with trackers. They are the tenant's; one who acts for an end user reads only that user's matches."""

from memsync_pipeline.interfaces.serving.access import Caller
from memsync_pipeline.interfaces.serving.errors import Forbidden
from memsync_pipeline.model.scope import Scope

READ_SECONDS = 10
"""How long a request reads the past. The next refresh reads the rest."""


def reading_scope(caller: Caller, user: str | None = None) -> Scope:
    return caller.user(user) if caller.acts_for_user(user) else caller.owner


def managed_tenant(caller: Caller) -> str:
    if caller.acts_for_user():
        raise Forbidden("This is for the tenant's own staff. Use a key of the tenant, and name no user.")
    return caller.owner.tenant_id
