"""Run every stage for a set of scopes. The assets, the sensor's run, the CLI and inline reads all come here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from typing import Any, Literal

from memsync_pipeline.enrich import apply_deletes, enrich
from memsync_pipeline.enrich.recount import check_facts, recount
from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.synthesis import Synthesiser
from memsync_pipeline.pipeline.consistency import check_links
from memsync_pipeline.pipeline.reader import prepare_reader
from memsync_pipeline.pipeline.stages import Effort, gather_evidence, needing_synthesis, synthesise
from memsync_pipeline.pipeline.tracker_past import read_past
from memsync_pipeline.pipeline.workers import Workers
from memsync_pipeline.snapshots.commit import commit
from memsync_pipeline.snapshots.freshness import EVERYTHING, Selection, all_scopes, due_scopes
from memsync_pipeline.store import Store, outbox
from memsync_pipeline.store.failures import backing_off, clear_failures, stuck_behind_a_delete
from memsync_pipeline.store.scopes import users_by_tenant
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.synthesis.synthesisers import estimate, open_synthesiser
from memsync_pipeline.warehouse.compaction import compact_if_due
from memsync_pipeline.warehouse.publishing import publish_outbox

SCOPES_PER_TRANSACTION = 100
PARALLEL_SCOPES = 200
PARALLEL_CHANGES = 2000
"""From these sizes on, worker processes save more time than they take to start."""
LOPSIDED = 0.65
"""A tenant with this share of the changes is enriched here, and the others read its memories when they are free."""

OnProgress = Callable[[Literal["changes", "scopes"], int, int], None]
"""Called with what is being counted, how many more are done, and how many there are."""


@dataclass(slots=True)
class Refreshed:
    rewritten: list[Scope] = field(default_factory=list)
    advanced: list[Scope] = field(default_factory=list)
    failed: dict[Scope, str] = field(default_factory=dict)

    def add(self, other: "Refreshed") -> None:
        self.rewritten += other.rewritten
        self.advanced += other.advanced
        self.failed |= other.failed


def refresh(
    store: Store,
    selection: Selection = EVERYTHING,
    *,
    effort: Effort = "needed",
    full: bool = False,
    back_off: bool = False,
    synthesiser: Synthesiser | None = None,
    on_progress: OnProgress | None = None,
) -> Refreshed:
    """Refresh the selected scopes that are due (with more `effort`, all of them), and publish."""
    synthesiser = synthesiser or open_synthesiser(store)
    prepare_reader(store, selection)
    if full:
        rebuild_totals(store, selection)
    with closing(Workers(store)) as workers:
        scopes, failed = _enriched(store, workers, selection, effort, back_off, on_progress)
        result = Refreshed(failed=failed)
        # A model's calls wait on the network and share one budget, so they stay in this process.
        write = partial(write_snapshots, synthesiser=synthesiser, effort=effort)
        if type(synthesiser) is BuiltinSynthesiser and (workers.are_started or len(scopes) >= PARALLEL_SCOPES):
            workers.start()
            results = workers.run(write, _even_tasks(scopes, workers.count))
        else:
            results = ((some, write(store, some)) for some in chunks(scopes, SCOPES_PER_TRANSACTION))
        for some, written in results:
            result.add(written)
            if on_progress:
                on_progress("scopes", len(some), len(scopes))
    result.add(publish(store, synthesiser))
    return result


def _even_tasks(scopes: list[Scope], processes: int) -> list[Sequence[Scope]]:
    """Several for each process, and the tenants first, so that the processes end together."""
    tenants, users = ([scope for scope in scopes if bool(scope.user_id) == is_user] for is_user in (False, True))
    return [
        some
        for alike in (tenants, users)
        for some in chunks(alike, min(len(alike) // (8 * processes) + 1, SCOPES_PER_TRANSACTION))
    ]


def _enriched(
    store: Store, workers: Workers, selection: Selection, effort: Effort, back_off: bool, on_progress: OnProgress | None
) -> tuple[list[Scope], dict[Scope, str]]:
    def selected() -> list[Scope]:
        return due_scopes(store, selection, back_off=back_off) if effort == "needed" else all_scopes(store, selection)

    scopes = selected()
    by_tenant = {tenant_id: list(own) for tenant_id, own in groupby(scopes, lambda scope: scope.tenant_id)}
    with store.read() as db:
        counts = db.all("SELECT tenant_id, count(*) FROM changes GROUP BY tenant_id ORDER BY 2 DESC, 1")
    pending = {tenant_id: count for tenant_id, count in counts if tenant_id in by_tenant}
    total, failed = sum(pending.values()), dict[Scope, str]()
    # Largest first, so that the workers end together. One tenant's changes can only be applied in turn.
    tasks = [by_tenant[tenant_id] for tenant_id in pending]
    if total >= PARALLEL_CHANGES:
        workers.start()
    alone = tasks[:1] if max(pending.values(), default=0) > LOPSIDED * total else []
    others = workers.run(enrich, tasks[len(alone) :])
    for own, failures in chain(((own, enrich(store, own, workers.run)) for own in alone), others):
        failed |= failures
        if on_progress:
            on_progress("changes", pending[own[0].tenant_id], total)
    if selection.user_id is None and selection.kind != "user":
        read_past(store, selection.tenant_id)
    # Enrichment can dirty other users, by regrouping topics or undermining their decisions.
    return [scope for scope in selection.among({*scopes, *selected()}) if scope not in failed], failed


def refresh_scopes(
    store: Store, scopes: Sequence[Scope], synthesiser: Synthesiser, effort: Effort = "needed"
) -> Refreshed:
    """Bring exactly these scopes up to date in the store. `publish` takes them to the warehouse."""
    result = Refreshed(failed=enrich(store, scopes))
    for some in chunks([scope for scope in scopes if scope not in result.failed], SCOPES_PER_TRANSACTION):
        result.add(write_snapshots(store, some, synthesiser, effort))
    return result


def write_snapshots(store: Store, scopes: Sequence[Scope], synthesiser: Synthesiser, effort: Effort) -> Refreshed:
    """The stages after enrichment."""
    failed = synthesise(store, scopes, synthesiser, effort).failed
    result = commit_snapshots(store, [scope for scope in scopes if scope not in failed], synthesiser)
    result.failed |= failed
    return result


def commit_snapshots(store: Store, scopes: Collection[Scope], synthesiser: Synthesiser) -> Refreshed:
    """The snapshot stage. Where material changes have no stored synthesis, it runs that stage first."""
    outcomes = commit(store, scopes)
    result = Refreshed()
    if waiting := [scope for scope, outcome in outcomes.items() if outcome == "waiting"]:
        result.failed = synthesise(store, waiting, synthesiser).failed
        outcomes |= commit(store, [scope for scope in waiting if scope not in result.failed])
    if unknown := [scope for scope in scopes if scope not in outcomes]:
        with store.write() as db:
            clear_failures(db, unknown, provisional_too=True)
    result.rewritten = [scope for scope, outcome in outcomes.items() if outcome == "rewritten"]
    result.advanced = [scope for scope, outcome in outcomes.items() if outcome == "advanced"]
    return result


def publish(store: Store, synthesiser: Synthesiser | None = None) -> Refreshed:
    """Publish what the warehouse lacks, first recomputing each snapshot that may cite a deleted memory.

    One that cannot be recomputed leaves the current views until it can.
    """
    with store.read() as db:
        failing = backing_off(db)
        rows = db.all("SELECT DISTINCT tenant_id, user_id FROM changes WHERE linked = 1 AND op IN ('delete', 'check')")
    deleting = {Scope(*row) for row in rows}
    result = Refreshed(failed=enrich(store, deleting - failing))
    for user in deleting & failing:
        with suppress(Exception):  # their failure is on record, and must not hold up everyone's publish
            apply_deletes(store, user)
    with store.read() as db:
        rows = db.all("SELECT tenant_id, user_id FROM scopes WHERE removal_cursor > snapshot_cursor")
    if citing := EVERYTHING.among({Scope.from_key(*row) for row in rows} - failing - result.failed.keys()):
        result.add(refresh_scopes(store, citing, synthesiser or open_synthesiser(store)))
    with store.read() as db:
        withheld = stuck_behind_a_delete(db)
    if withheld:
        with store.write() as db:
            outbox.mark_unpublished(db, outbox.SCOPE, withheld)
    publish_outbox(store)
    compact_if_due(store)
    return result


def rebuild_totals(store: Store, selection: Selection = EVERYTHING) -> None:
    """Recount from the base rows, keeping what enrichment inferred."""
    users = stored_users(store, selection)
    check_facts(store, users, repair=True)
    enrich(store, users)
    for tenant_id, names in users_by_tenant(users).items():
        recount(store, tenant_id, [Scope(tenant_id, name) for name in names], repair=True)
        check_links(store, tenant_id, repair=True)


def stored_users(store: Store, selection: Selection = EVERYTHING) -> list[Scope]:
    """Every user that has a memory or a snapshot, even if no change of theirs was logged."""
    with store.read() as db:
        rows = db.all("SELECT DISTINCT tenant_id, user_id FROM memories UNION SELECT tenant_id, user_id FROM scopes")
    return selection._replace(kind="user").among({Scope.from_key(*row) for row in rows})


def dry_run(store: Store, selection: Selection = EVERYTHING, *, effort: Effort = "needed") -> dict[str, Any]:
    """What `refresh` would synthesise and ask of a model. It enriches, but calls no model and writes no snapshot."""
    prepare_reader(store, selection)
    with closing(Workers(store)) as workers:
        scopes, _ = _enriched(store, workers, selection, effort, False, None)

    def evidences() -> Iterator[Evidence]:
        for some in chunks(scopes, SCOPES_PER_TRANSACTION):
            yield from gather_evidence(store, some, effort).evidence.values()

    with store.read() as db:
        counts = {"due": len(scopes), "to_synthesise": len(needing_synthesis(db, store, scopes, effort))}
    return counts | estimate(store, evidences())
