"""What routes take from the request."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from memsync_pipeline.interfaces.serving.access import Caller
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Store


class Call(NamedTuple):
    snapshots: Snapshots
    caller: Caller

    @property
    def store(self) -> Store:
        return self.snapshots.store

    @property
    def user(self) -> Scope:
        return self.caller.user()

    @property
    def user_or_default(self) -> Scope:
        """For the clients of a protocol that has no users."""
        return self.caller.user(or_default=True)


async def call_of(request: Request) -> Call:
    return Call(request.app.state.snapshots, request.state.caller)


Context = Annotated[Call, Depends(call_of)]
