"""Who may ask which question. HTTP and MCP both answer through these."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from memsync_pipeline.interfaces.serving.access import Caller
from memsync_pipeline.interfaces.serving.errors import Forbidden
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline import questions
from memsync_pipeline.snapshots.browse.users import UserHealth
from memsync_pipeline.warehouse.slices.filters import Slice, parse_slice

Kind = Literal["user", "tenant"]


def require_operator(caller: Caller, what: str) -> None:
    if caller.acts_for_user():
        raise Forbidden(f"An end user cannot read {what}. Act for the tenant, and name no user.")


class Questions(NamedTuple):
    snapshots: Snapshots
    caller: Caller

    def users(self, at_risk: bool, risk: int | str | None, limit: int, offset: int) -> list[UserHealth]:
        require_operator(self.caller, "the list of users")
        tenant_id = self._current("tenant").tenant_id
        return questions.list_users(
            self.snapshots.store, tenant_id, at_risk=at_risk, risk=risk, limit=limit, offset=offset
        )

    def slice(self, kind: Kind, where: Sequence[str], start: str | None, end: str | None) -> Slice:
        if kind == "tenant":
            # No floor would do: the difference between two large slices can be one user.
            require_operator(self.caller, "slices of the tenant, only of their own memories")
        return parse_slice(self._current(kind), where, start, end)

    def brief(self, kind: Kind, max_tokens: int) -> str:
        is_shared = kind == "tenant" and self.caller.acts_for_user()
        return questions.brief(self.snapshots.store, self._current(kind), max_tokens, for_end_user=is_shared)

    def _current(self, kind: Kind) -> Scope:
        """Recomputed here, where callers share the work and it has a deadline."""
        return self.snapshots.read(self.caller.snapshot_scope(kind)).scope
