"""What a page is asked, and what it answers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.interfaces.explorer.access import Visitor
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.model.scope import Scope, checked_scope
from memsync_pipeline.model.snapshot import Snapshot
from memsync_pipeline.store import Store
from memsync_pipeline.store.scopes import ScopeState, read_states
from memsync_pipeline.warehouse.slices.filters import Slice, parse_slice

PAGE_SIZE = 25

Table = Callable[[], Iterable[Mapping[str, object]]]


class Page(NamedTuple):
    template: str
    context: Mapping[str, Any]
    tables: Mapping[str, Table] = {}
    """What `?csv=NAME` downloads."""


class Refreshing(Exception):
    """More changes are being applied than a page should wait for."""


def address(page: str, /, **params: object) -> str:
    """Ids are any text, so they go in the query and never in the path."""
    query = urlencode({name: value for name, value in params.items() if value not in (None, "")}, doseq=True)
    return f"/{page}?{query}".removesuffix("?")


@dataclass
class Visit:
    snapshots: Snapshots
    visitor: Visitor
    params: QueryParams
    """Of the address, or of the form that was sent."""
    known: dict[str, Any] = field(default_factory=dict)
    """The tenant and the user, once they are checked."""

    @property
    def store(self) -> Store:
        return self.snapshots.store

    @property
    def scope(self) -> Scope:
        scope = checked_scope(self.text("tenant") or self.visitor.tenant_id or "", self.text("user") or None)
        if self.visitor.tenant_id not in (None, scope.tenant_id):
            raise NotFound(f"There is no {scope.tenant} for this key.")
        self.known.update(tenant=scope.tenant_id, user=scope.user_id)
        return scope

    @property
    def slice(self) -> Slice:
        where = [one for one in self.params.getlist("where") if one.strip()]
        return parse_slice(self.scope, where, self.text("from") or None, self.text("to") or None)

    def text(self, name: str) -> str:
        return self.params.get(name, "")

    def number(self, name: str, default: int | None = None) -> int:
        text = self.text(name) or str(default)
        if not (text.isascii() and text.isdigit() and len(text) <= 19 and int(text) < 2**63 - 2**20):
            raise InvalidInput(f"The address needs a whole number for `{name}`. Go back, and follow the link again.")
        return int(text)

    def read(self) -> tuple[ScopeState, Snapshot]:
        """The scope's state and snapshot, with every earlier write in them."""
        if (stored := self.snapshots.read_unless_behind(self.scope)) is None:
            raise Refreshing
        if stored.version == 0:
            raise NotFound(f"There is no {self.scope}.")
        with self.store.read() as db:
            return read_states(db, [self.scope])[0], stored.parsed()

    def link(self, page: str, **params: object) -> str:
        """Within this page's tenant and user, unless `params` name others."""
        return address(page, **self.known | params)
