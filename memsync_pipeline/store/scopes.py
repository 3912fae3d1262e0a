"""Each scope's cursors: how far enrichment and its snapshot have read the change log."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from memsync_pipeline.model import times
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store.database import Db
from memsync_pipeline.store.sets import chunks


class ScopeState(NamedTuple):
    """A row of `scopes`, which describes the columns."""

    scope_id: int
    tenant_id: str
    user_id: str
    change_cursor: int
    material_cursor: int
    dirty_since: str | None
    highest_id: int
    snapshot_cursor: int
    content_cursor: int
    watermark: int
    version: int
    fingerprint: str | None
    computed_at: str | None

    @property
    def scope(self) -> Scope:
        return Scope.from_key(self.tenant_id, self.user_id)

    @property
    def is_unused(self) -> bool:
        """It has never had a memory: recalls and events may come first, or for an id that is mistyped."""
        return not (self.highest_id or self.version)


_STATES = f"SELECT {', '.join(ScopeState._fields)} FROM scopes"


def users_by_tenant(scopes: Iterable[Scope]) -> dict[str, list[str]]:
    """The store's user keys ('' for the tenant itself), by tenant."""
    grouped: dict[str, list[str]] = defaultdict(list)
    for scope in dict.fromkeys(scopes):
        grouped[scope.tenant_id].append(scope.user_id or "")
    return grouped


def read_states(db: Db, scopes: Iterable[Scope]) -> list[ScopeState]:
    """In id order. A scope that enrichment has never seen has no state."""
    return sorted(
        ScopeState(*row)
        for tenant_id, users in users_by_tenant(scopes).items()
        for some in chunks(users)
        for row in db.all(f"{_STATES} WHERE tenant_id = :tenant AND user_id IN :users", tenant=tenant_id, users=some)
    )


def lock_scopes(db: Db, ids: Iterable[int]) -> None:
    """Keep others from changing these scopes until this write transaction ends. In SQLite nobody else can."""
    if not db.is_sqlite:
        # Everyone locks in id order, so nobody deadlocks.
        db.run("SELECT 1 FROM scopes WHERE scope_id IN :ids ORDER BY scope_id FOR UPDATE", ids=list(ids))


def lock_states(db: Db, scopes: Collection[Scope]) -> list[ScopeState]:
    if not db.is_sqlite:
        lock_scopes(db, (state.scope_id for state in read_states(db, scopes)))
    return read_states(db, scopes)


def scope_ids(db: Db, tenant_id: str, users: Collection[str]) -> dict[str, int]:
    states = read_states(db, (Scope.from_key(tenant_id, user) for user in users))
    return {state.user_id: state.scope_id for state in states}


def create_scopes(db: Db, tenant_id: str, users: Iterable[str]) -> None:
    db.many(
        "INSERT INTO scopes (tenant_id, user_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
        ((tenant_id, user) for user in sorted(users)),
    )


@dataclass(slots=True)
class Progress:
    """What a batch of changes means for one scope."""

    changes: int = 0
    dirty_since: str | None = None
    material: bool = False
    removal: bool = False
    highest_id: int = 0

    def add(self, other: "Progress") -> None:
        self.changes += other.changes
        self.dirty_since = min(filter(None, (self.dirty_since, other.dirty_since)), default=None)
        self.material |= other.material
        self.removal |= other.removal
        self.highest_id = max(self.highest_id, other.highest_id)


def material_change() -> Progress:
    """For a change that enrichment itself makes, such as moving a memory to another topic."""
    return Progress(changes=1, dirty_since=times.to_stored(times.now()), material=True)


def move_cursors(db: Db, tenant_scope_id: int, by_user: Mapping[int, Progress]) -> None:
    """Apply each user's progress, and all of it to their tenant."""
    tenant = Progress()
    for progress in by_user.values():
        tenant.add(progress)
    db.many(
        """UPDATE scopes SET change_cursor = change_cursor + ?,
               dirty_cursor = CASE WHEN ? THEN change_cursor + 1 ELSE dirty_cursor END,
               material_cursor = CASE WHEN ? THEN change_cursor + 1 ELSE material_cursor END,
               removal_cursor = CASE WHEN ? THEN change_cursor + 1 ELSE removal_cursor END,
               dirty_since = coalesce(dirty_since, ?),
               highest_id = CASE WHEN ? > highest_id THEN ? ELSE highest_id END
           WHERE scope_id = ?""",
        (
            (p.changes, bool(p.dirty_since), p.material, p.removal, p.dirty_since, p.highest_id, p.highest_id, scope_id)
            for scope_id, p in sorted({**by_user, tenant_scope_id: tenant}.items())
            if p.changes
        ),
    )
