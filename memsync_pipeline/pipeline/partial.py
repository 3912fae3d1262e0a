"""Refreshes that run only some stages, or only some scopes, for a door that lets its user choose. Each publishes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from memsync_pipeline.enrich import enrich
from memsync_pipeline.enrich.recount import forget_enrichment
from memsync_pipeline.model.evidence import Strategy
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline import stages
from memsync_pipeline.pipeline.reader import fetch_reader, prepare_reader
from memsync_pipeline.pipeline.refresh import (
    SCOPES_PER_TRANSACTION,
    OnProgress,
    Refreshed,
    commit_snapshots,
    publish,
    refresh,
    refresh_scopes,
)
from memsync_pipeline.pipeline.tracker_past import read_past
from memsync_pipeline.snapshots.freshness import Selection, all_scopes, users_with_unread_recalls
from memsync_pipeline.store import Store
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from memsync_pipeline.warehouse.compaction import compact_warehouse


@dataclass(slots=True)
class StagesRun(Refreshed):
    synthesised: list[Scope] = field(default_factory=list)


def run_stages(
    store: Store,
    scopes: Sequence[Scope],
    *,
    samples: Collection[Strategy],
    synthesis: stages.Effort | None,
    commit: bool,
) -> StagesRun:
    """The chosen stages of these scopes. Each first catches up on what it needs of the stages before it."""
    synthesiser = open_synthesiser(store)
    fetch_reader(store.settings)
    result = StagesRun(failed=enrich(store, scopes))
    for some in chunks([scope for scope in scopes if scope not in result.failed], SCOPES_PER_TRANSACTION):
        for strategy in samples:
            stages.sample(store, some, strategy)
        if synthesis:
            written, failed = stages.synthesise(store, some, synthesiser, synthesis)
            result.synthesised += written
            result.failed |= failed
        if commit:
            result.add(commit_snapshots(store, [scope for scope in some if scope not in result.failed], synthesiser))
    result.add(publish(store, synthesiser))
    return result


def enrich_everyone(store: Store) -> Refreshed:
    prepare_reader(store)
    result = Refreshed(failed=enrich(store, all_scopes(store, Selection(kind="tenant"))))
    result.add(publish(store))
    return result


def match_trackers(store: Store) -> Refreshed:
    """Enrich, and read the rest of the past for trackers that have yet to."""
    result = enrich_everyone(store)
    read_past(store)
    result.add(publish(store))
    return result


def recompute_tenants(store: Store) -> Refreshed:
    """Every tenant, dirty or not, and the users who have only been reading: a recall dirties nothing."""
    synthesiser = open_synthesiser(store)
    result = refresh(store, Selection(kind="tenant"), effort="recompute", synthesiser=synthesiser)
    if readers := users_with_unread_recalls(store):
        result.add(refresh_scopes(store, readers, synthesiser))
        result.add(publish(store, synthesiser))
    return result


def rewrite_scopes(store: Store, scopes: Sequence[Scope]) -> Refreshed:
    """Exactly these, dirty or not."""
    result = refresh_scopes(store, scopes, open_synthesiser(store), "force")
    result.add(publish(store))
    return result


def reenrich(store: Store, tenant_id: str | None, on_progress: OnProgress | None = None) -> Refreshed:
    for scope in all_scopes(store, Selection(tenant_id, kind="tenant")):
        forget_enrichment(store, scope.tenant_id)
    return refresh(store, Selection(tenant_id), on_progress=on_progress)


def compact(store: Store) -> dict[str, int]:
    """Empty the change log of idle users, apply retention, and leave the warehouse as one publish."""
    return {"recalls_applied": _apply_waiting_recalls(store), **compact_warehouse(store)}


def _apply_waiting_recalls(store: Store) -> int:
    """A recall dirties nothing, so those of an idle user would stay in the change log for good."""
    with store.read() as db:
        waiting = db.all(
            "SELECT tenant_id, user_id, count(*) FROM changes GROUP BY tenant_id, user_id "
            "HAVING count(*) FILTER (WHERE op <> 'recall') = 0"
        )
    failed = enrich(store, [Scope(tenant_id, user_id) for tenant_id, user_id, _ in waiting])
    return sum(count for tenant_id, user_id, count in waiting if Scope(tenant_id, user_id) not in failed)
