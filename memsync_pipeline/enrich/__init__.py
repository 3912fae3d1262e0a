"""The first stage: drain the change log into facts, running totals and cursors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from memsync_pipeline.enrich.ahead import Answers, Result, Spread, Task, read_ahead
from memsync_pipeline.enrich.batch import Change, apply_changes
from memsync_pipeline.errors import InvalidSettings, RefreshFailed, StoreError
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import MAX_LIST, Store
from memsync_pipeline.store.failures import backing_off, describe, record_failure
from memsync_pipeline.store.scopes import users_by_tenant

READ_AHEAD = 200
"""From this many changes on, the models read them before the tenant is locked."""
_NOT_ONE_USERS_FAULT = (StoreError, InvalidSettings, RefreshFailed)


def enrich(store: Store, scopes: Iterable[Scope], spread: Spread | None = None) -> dict[Scope, str]:
    """Apply the pending changes of these scopes. Returns the users whose changes failed, each with the reason."""
    failed: dict[Scope, str] = {}
    for tenant_id, users in users_by_tenant(scopes).items():
        if len(users) == 1 and users[0]:
            # Someone may be waiting, so leave the rest of the tenant, but for what this user's decisions may rest on.
            with store.read() as db:
                linked = db.column(
                    "SELECT DISTINCT user_id FROM changes WHERE tenant_id = :tenant AND linked = 1", tenant=tenant_id
                )
                failing = backing_off(db) if linked else set()
            others = [user for user in linked if user != users[0] and Scope(tenant_id, user) not in failing]
            failed |= _drain_each(store, tenant_id, [*others, *users], spread)
            continue
        try:
            _drain(store, Scope(tenant_id), spread)
        except _NOT_ONE_USERS_FAULT:
            raise
        except Exception:
            with store.read() as db:
                waiting = db.column("SELECT DISTINCT user_id FROM changes WHERE tenant_id = :tenant", tenant=tenant_id)
            failed |= _drain_each(store, tenant_id, waiting, spread)
    return failed


def apply_deletes(store: Store, user: Scope) -> None:
    """Apply only the pending deletes of a user whose other changes fail."""
    _drain(store, user, None, "AND op = 'delete'")


def _drain_each(store: Store, tenant_id: str, users: list[str], spread: Spread | None) -> dict[Scope, str]:
    failed = {}
    for scope in (Scope(tenant_id, user) for user in users):
        try:
            _drain(store, scope, spread)
        except _NOT_ONE_USERS_FAULT:
            raise
        except Exception as error:
            failed[scope] = f"Enrichment failed: {describe(error)}"
            with store.write() as db:
                record_failure(db, scope, failed[scope])
            # Whatever row is in the way, the tenant's snapshot must stop citing what this user has deleted.
            apply_deletes(store, scope)
    return failed


def _drain(store: Store, scope: Scope, spread: Spread | None, only: str = "") -> None:
    only += " AND user_id = :user_id" if scope.user_id else ""

    def pending(which: str, **values: object) -> list[Change]:
        query = f"SELECT {', '.join(Change._fields)} FROM changes WHERE tenant_id = :tenant_id {only} AND {which}"
        with store.read() as db:
            return list(map(Change._make, db.all(query, **scope.key, **values)))

    def following(after: int) -> list[Change]:
        return pending(f"change_id > :after ORDER BY change_id LIMIT {MAX_LIST}", after=after)

    def begin(changes: list[Change]) -> Callable[[], Answers]:
        memory_ids = list({change.row_id for change in changes if change.op not in ("event", "recall", "delete")})
        if len(memory_ids) < READ_AHEAD:
            return partial(Answers, store)
        return read_ahead(store, scope.tenant_id, memory_ids, spread or partial(_in_turn, store))

    with ExitStack() as stack:
        changes = following(0)
        if len(changes) >= READ_AHEAD and not scope.user_id:
            # Whoever else wants the whole tenant would read the same memories, so they queue. A user's read does not.
            stack.enter_context(store.lock("backlog", scope.tenant_id))
            changes = following(0)
        finish = begin(changes)
        while changes:
            answers, first, last, chosen = finish(), changes[0].change_id, changes[-1].change_id, set(changes)
            # A short batch ends the work, or a steady writer could keep it going for ever.
            changes = following(last) if len(changes) == MAX_LIST else []
            finish = begin(changes)
            with store.lock("tenant", scope.tenant_id):
                left = pending("change_id BETWEEN :first AND :last ORDER BY change_id", first=first, last=last)
                if left := [change for change in left if change in chosen]:
                    apply_changes(store, scope.tenant_id, left, answers)


def _in_turn(
    store: Store, work: Callable[[Store, Task], Result], tasks: Sequence[Task]
) -> Iterator[tuple[Task, Result]]:
    return ((task, work(store, task)) for task in tasks)
