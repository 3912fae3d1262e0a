"""Answers to a user's own questions, each with every write that was committed before it was asked."""

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Snapshot
from memsync_pipeline.pipeline.reads import published_snapshot, read_snapshot
from memsync_pipeline.pipeline.refresh import publish
from memsync_pipeline.sample.privacy import is_anonymous
from memsync_pipeline.snapshots.brief import DEFAULT_TOKENS, write_brief
from memsync_pipeline.snapshots.shared import as_end_user_sees
from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.slices.comparison import Comparison, compare_by
from memsync_pipeline.warehouse.slices.filters import Slice, checked_key
from memsync_pipeline.warehouse.slices.listing import KeyCount, MemoryPage, keys_of, page_of
from memsync_pipeline.warehouse.slices.selection import SliceRows, answer, risk_id_of
from memsync_pipeline.warehouse.slices.snapshot import snapshot_of
from memsync_pipeline.warehouse.user_health import UserHealth, health_sql, with_reasons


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
    if is_anonymous(Scope(tenant_id), store.settings):
        raise InvalidInput(
            f"min_users is {store.settings.min_users}, so a tenant's answers name no user. "
            "Read a user's own snapshot, or set min_users to 1."
        )

    def ranked(selection: SliceRows) -> list[UserHealth]:
        risk_id = "NULL" if risk is None else str(risk_id_of(selection.db, selection.state, risk))
        health = health_sql(risk_id).format(
            memories=f"(FROM {selection.source})", snapshots=selection.tables["snapshots"]
        )
        condition = f"risk_ids[1] = {risk_id}" if risk is not None else "open_risks > 0" if at_risk else "true"
        rows = selection.rows(
            f"""FROM ({health}) WHERE {condition} ORDER BY severity DESC, last_seen DESC, user_id
                LIMIT {selection.bind(limit and min(limit, 2**40))} OFFSET {selection.bind(min(offset, 2**40))}"""
        )
        return with_reasons(selection.db, selection.state, rows.pl().to_dicts())

    return answer(store, _published(store, Slice(Scope(tenant_id))), ranked)


def slice_snapshot(store: Store, wanted: Slice) -> Snapshot:
    return answer(store, _published(store, wanted), snapshot_of)


def compare(store: Store, wanted: Slice, by: str) -> Comparison:
    key = checked_key(by)
    return answer(store, _published(store, wanted), lambda selection: compare_by(selection, key))


def slice_memories(store: Store, wanted: Slice, *, limit: int = 50, before: str | None = None) -> MemoryPage:
    return answer(store, _published(store, wanted), lambda selection: page_of(selection, limit, before))


def slice_keys(store: Store, scope: Scope) -> list[KeyCount]:
    return answer(store, _published(store, Slice(scope)), keys_of)


def brief(store: Store, scope: Scope, max_tokens: int = DEFAULT_TOKENS, *, for_end_user: bool = False) -> str:
    """`for_end_user` tells of a tenant only what its end users may see."""
    stored = published_snapshot(store, scope)
    snapshot = (as_end_user_sees(store, stored) if for_end_user else stored).parsed()
    with store.read() as db:
        return write_brief(db, snapshot, store.settings, max_tokens)
