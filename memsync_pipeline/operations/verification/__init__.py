"""Check the store, its running totals, the citations and the warehouse against each other.

Work that is merely waiting, such as a logged change or an unpublished row, is not damage.
"""

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.status import is_lost
from memsync_pipeline.operations.verification.damage import Damage
from memsync_pipeline.operations.verification.enrichment import enrichment_fault
from memsync_pipeline.operations.verification.snapshots import check_snapshots
from memsync_pipeline.operations.verification.warehouse import check_warehouse
from memsync_pipeline.pipeline.consistency import check_links, check_totals
from memsync_pipeline.pipeline.refresh import refresh, stored_users
from memsync_pipeline.search.verify import check_index
from memsync_pipeline.snapshots.freshness import Selection
from memsync_pipeline.store import Store
from memsync_pipeline.store.admin.integrity import corruption, missing_triggers
from memsync_pipeline.store.scopes import users_by_tenant
from memsync_pipeline.warehouse.layout import STORE_LOST

__all__ = ["Damage", "verify"]


def verify(store: Store, *, repair: bool = False) -> list[Damage]:
    """What is wrong. With `repair` it is also mended where the memories, events and recalls allow; verify again."""
    # A repair could make a broken store worse, and would publish a lost one over all that is left.
    if broken := corruption(store) or missing_triggers(store) or (is_lost(store) and STORE_LOST):
        return [Damage("database", broken)]
    found: list[Damage] = []
    users = users_by_tenant(stored_users(store))
    for tenant_id in _tenants(store):
        scopes = [Scope(tenant_id, user_id) for user_id in users.get(tenant_id, ())]
        found += _check_totals(store, tenant_id, scopes, repair)
        found += _check_why_plane(store, tenant_id, repair)
        found += check_snapshots(store, tenant_id, repair=repair)
    if repair and found:
        refresh(store, Selection())
    found += check_warehouse(store, repair=repair)
    with store.read() as db:
        if count := db.value("SELECT count(*) FROM unfinished_erasures"):
            found.append(Damage("erasures", f"Unfinished erasures, whose text may still be in files: {count:,}."))
    return found


def _tenants(store: Store) -> list[str]:
    with store.read() as db:
        return sorted(
            db.column(" UNION ".join(f"SELECT tenant_id FROM {t}" for t in ("scopes", "memories", "journal")))
        )


def _check_totals(store: Store, tenant_id: str, users: list[Scope], repair: bool) -> list[Damage]:
    with store.read() as db:
        fault = enrichment_fault(db, tenant_id)
    unlogged, miscounted = check_totals(store, tenant_id, users, is_misread=bool(fault), repair=repair)
    unknown = "differ from what enrichment knows, and no change is logged"
    return [
        *(Damage("facts", f"Memories of {mismatch.scope} {unknown}.") for mismatch in unlogged),
        *([Damage("facts", f"Memories of {Scope(tenant_id)} {fault}.")] if fault else []),
        *(Damage("totals", f"The table {one.table} differs from a recount for {one.scope}.") for one in miscounted),
    ]


def _check_why_plane(store: Store, tenant_id: str, repair: bool) -> list[Damage]:
    found = []
    if count := check_links(store, tenant_id, repair=repair):
        found.append(Damage("links", f"Records of {Scope(tenant_id)} whose links or standing are wrong: {count:,}."))
    if count := check_index(store, tenant_id, repair=repair):
        found.append(Damage("search", f"Users of {Scope(tenant_id)} whose search index is wrong: {count:,}."))
    return found
