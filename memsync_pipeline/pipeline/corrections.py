"""Correct a tenant's themes and insights. Each call returns once the snapshots and the warehouse show it."""

from collections.abc import Callable, Sequence
from functools import partial

from memsync_pipeline.errors import NotFound, RefreshFailed
from memsync_pipeline.model.corrections import Action, Correction, ListedCorrection
from memsync_pipeline.model.scope import Scope, checked_scope, no_such
from memsync_pipeline.model.snapshot import each_insight
from memsync_pipeline.pipeline.reads import published_snapshot
from memsync_pipeline.pipeline.refresh import publish, refresh_scopes
from memsync_pipeline.snapshots import corrections
from memsync_pipeline.snapshots.freshness import EVERYTHING
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.corrections import corrections_for, corrections_where
from memsync_pipeline.store.scopes import ScopeState, read_states
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from memsync_pipeline.why.explain import insight_scope

_LARGEST_ID = 2**63 - 1


def rename_theme(store: Store, tenant_id: str, theme_id: int, title: str) -> ListedCorrection:
    return _correct_themes(store, tenant_id, "rename", [theme_id], corrections.checked_title(title))


def merge_themes(store: Store, tenant_id: str, theme_ids: Sequence[int]) -> ListedCorrection:
    """The others join the first, which keeps its id and title."""
    return _correct_themes(store, tenant_id, "merge", theme_ids)


def hide_theme(store: Store, tenant_id: str, theme_id: int) -> ListedCorrection:
    """Its memories then count under "Other"."""
    return _correct_themes(store, tenant_id, "hide", [theme_id])


def dismiss(store: Store, insight_id: str, tenant_id: str | None = None) -> ListedCorrection:
    """A risk in a tenant's snapshot is dismissed for all its users, and one in a user's for that user."""
    with store.read() as db:
        scope = insight_scope(db, insight_id, None if tenant_id is None else checked_scope(tenant_id, None))
    if scope is not None:
        snapshot = published_snapshot(store, scope).parsed()
        for kind, insight in each_insight(snapshot):
            if insight["id"] == insight_id:
                return _record(store, scope, partial(corrections.dismissal, kind=kind, insight=insight))
    raise NotFound(
        f"No current snapshot has an insight {insight_id[:100]!r}. `memsync show --json` gives the ids, and "
        "`memsync corrections list` those that are already dismissed."
    )


def list_corrections(store: Store, tenant_id: str | None = None) -> list[ListedCorrection]:
    """Oldest first."""
    with store.read() as db:
        found = corrections_where(db, "1 = 1" if tenant_id is None else "tenant_id = :tenant", tenant=tenant_id)
        return corrections.listed(db, found, store.settings)


def undo(store: Store, correction_id: int, tenant_id: str | None = None) -> ListedCorrection:
    """Returns the correction that is no more."""

    def find(db: Db) -> Correction:
        found = corrections_where(db, "correction_id = :id", id=correction_id if 0 < correction_id < _LARGEST_ID else 0)
        if not found or tenant_id not in (None, found[0].scope.tenant_id):
            raise NotFound(f"There is no correction {correction_id}. `memsync corrections list` gives the ids.")
        return found[0]

    with store.read() as db:
        owner = find(db).scope.tenant_id
    with store.lock("tenant", owner), store.write() as db:
        correction = find(db)
        (undone,) = corrections.listed(db, [correction], store.settings)
        scopes = corrections.revert(db, correction)
    _rewrite(store, scopes)
    undone["active"] = False
    return undone


def _correct_themes(
    store: Store, tenant_id: str, action: Action, theme_ids: Sequence[int], title: str | None = None
) -> ListedCorrection:
    tenant = checked_scope(tenant_id, None)
    published_snapshot(store, tenant)
    return _record(
        store, tenant, partial(corrections.theme_correction, action=action, theme_ids=theme_ids, title=title)
    )


def _record(store: Store, scope: Scope, draft: Callable[[Db, ScopeState], Correction]) -> ListedCorrection:
    with store.lock("tenant", scope.tenant_id), store.write() as db:
        if not (states := read_states(db, [scope])):
            raise no_such(scope)
        correction = draft(db, states[0])
        # Two analysts may dismiss one insight at the same moment.
        for earlier in corrections_for(db, scope) if correction.insight_id else ():
            if earlier.insight_id == correction.insight_id:
                corrections.revert(db, earlier)
        scopes = corrections.record(db, correction)
        (recorded,) = corrections.listed(db, [correction], store.settings)
    _rewrite(store, scopes)
    return recorded


def _rewrite(store: Store, scopes: list[Scope]) -> None:
    synthesiser = open_synthesiser(store)
    failed = refresh_scopes(store, EVERYTHING.among(set(scopes)), synthesiser).failed
    publish(store, synthesiser)
    for scope, reason in failed.items():
        raise RefreshFailed(
            f"The change is stored, but the snapshot of {scope} could not be rewritten. {reason}. "
            "`memsync status` lists failing scopes."
        )
