"""The first stage: drain the change log into facts, running totals and cursors."""

from collections.abc import Iterable

from memsync_pipeline.enrich.batch import Change, StartInference, apply_changes, infer_here
from memsync_pipeline.errors import InvalidSettings, RefreshFailed, StoreError
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import MAX_LIST, Store
from memsync_pipeline.store.failures import backing_off, describe, record_failure
from memsync_pipeline.store.scopes import users_by_tenant

_NOT_ONE_USERS_FAULT = (StoreError, InvalidSettings, RefreshFailed)


def enrich(store: Store, scopes: Iterable[Scope], start_inference: StartInference = infer_here) -> dict[Scope, str]:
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
            failed |= _drain_each(store, tenant_id, [*others, *users], start_inference)
            continue
        try:
            _drain(store, Scope(tenant_id), start_inference)
        except _NOT_ONE_USERS_FAULT:
            raise
        except Exception:
            with store.read() as db:
                waiting = db.column("SELECT DISTINCT user_id FROM changes WHERE tenant_id = :tenant", tenant=tenant_id)
            failed |= _drain_each(store, tenant_id, waiting, start_inference)
    return failed


def apply_deletes(store: Store, user: Scope) -> None:
    """Apply only the pending deletes of a user whose other changes fail."""
    _drain(store, user, infer_here, "AND op = 'delete'")


def _drain_each(store: Store, tenant_id: str, users: list[str], start_inference: StartInference) -> dict[Scope, str]:
    failed = {}
    for scope in (Scope(tenant_id, user) for user in users):
        try:
            _drain(store, scope, start_inference)
        except _NOT_ONE_USERS_FAULT:
            raise
        except Exception as error:
            failed[scope] = f"Enrichment failed: {describe(error)}"
            with store.write() as db:
                record_failure(db, scope, failed[scope])
            # Whatever row is in the way, the tenant's snapshot must stop citing what this user has deleted.
            apply_deletes(store, scope)
    return failed


def _drain(store: Store, scope: Scope, start_inference: StartInference, only: str = "") -> None:
    # A short batch ends the work, or a steady writer could keep it going for ever.
    size = MAX_LIST
    while size == MAX_LIST and _pending(store, scope, only, limit=1):
        with store.lock("tenant", scope.tenant_id):
            changes = _pending(store, scope, only, limit=MAX_LIST)
            if changes:
                apply_changes(store, scope.tenant_id, changes, start_inference)
        size = len(changes)


def _pending(store: Store, scope: Scope, only: str, limit: int) -> list[Change]:
    of_user = "AND user_id = :user_id" if scope.user_id else ""
    with store.read() as db:
        rows = db.all(
            f"SELECT {', '.join(Change._fields)} FROM changes WHERE tenant_id = :tenant_id {of_user} {only} "
            "ORDER BY change_id LIMIT :limit",
            **scope.key,
            limit=limit,
        )
    return list(map(Change._make, rows))
