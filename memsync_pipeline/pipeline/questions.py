"""Answers to a user's own questions, each with every write that was committed before it was asked."""

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Snapshot
from memsync_pipeline.pipeline.reads import published_snapshot, read_snapshot
from memsync_pipeline.pipeline.refresh import publish
from memsync_pipeline.sample.privacy import is_anonymous
from memsync_pipeline.snapshots.brief import DEFAULT_TOKENS, write_brief
from memsync_pipeline.snapshots.browse.users import UserHealth, rank_users, with_reasons
from memsync_pipeline.snapshots.shared import as_end_user_sees
from memsync_pipeline.store import Store
from memsync_pipeline.store.scopes import read_states
from memsync_pipeline.warehouse.slices.comparison import Comparison, compare_by
from memsync_pipeline.warehouse.slices.filters import Slice, checked_key
from memsync_pipeline.warehouse.slices.listing import KeyCount, MemoryPage, keys_of, page_of
from memsync_pipeline.warehouse.slices.selection import answer, risk_id_of
from memsync_pipeline.warehouse.slices.snapshot import snapshot_of


def _published(store: Store, wanted: Slice) -> Slice:
    read_snapshot(store, wanted.scope)
    with store.read() as db:
        is_behind = db.first("SELECT 1 FROM outbox LIMIT 1")
    if is_behind:
        publish(store)
    return wanted


def list_users(
    store: Store,
    tenant_id: str,
    *,
    at_risk: bool = False,
    risk: int | str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[UserHealth]:
    """Gravest first. `at_risk` keeps those with an open risk, and `risk` those who have that one of the tenant's."""
    if offset < 0 or (limit is not None and limit < 1):
        raise InvalidInput("Use a limit of 1 or more, and an offset of 0 or more.")
    if is_anonymous(scope := Scope(tenant_id), store.settings):
        raise InvalidInput(
            f"min_users is {store.settings.min_users}, so a tenant's answers name no user. "
            "Read a user's own snapshot, or set min_users to 1."
        )

    if published_snapshot(store, scope).version == 0:
        raise NotFound(f"There is no {scope}. `memsync show` lists the scopes.")
    with store.read() as db:
        [tenant] = read_states(db, [scope])
        ranked = rank_users(db, tenant, at_risk=at_risk, risk_id=None if risk is None else risk_id_of(db, tenant, risk))
        return with_reasons(db, tenant, ranked[offset : offset + (limit or len(ranked))].to_dicts())


def slice_snapshot(store: Store, wanted: Slice) -> Snapshot:
    return answer(store, _published(store, wanted), snapshot_of)


def compare(store: Store, wanted: Slice, by: str) -> Comparison:
    key = checked_key(by)
    return answer(store, _published(store, wanted), lambda selection: compare_by(selection, key))


def slice_memories(store: Store, wanted: Slice, *, limit: int = 50, before: str | None = None) -> MemoryPage:
    return answer(store, _published(store, wanted), lambda selection: page_of(selection, limit, before))


def slice_keys(store: Store, wanted: Slice) -> list[KeyCount]:
    return answer(store, _published(store, wanted), keys_of)


def brief(store: Store, scope: Scope, max_tokens: int = DEFAULT_TOKENS, *, for_end_user: bool = False) -> str:
    """`for_end_user` tells of a tenant only what its end users may see."""
    stored = published_snapshot(store, scope)
    snapshot = (as_end_user_sees(store, stored) if for_end_user else stored).parsed()
    with store.read() as db:
        return write_brief(db, snapshot, store.settings, max_tokens)
