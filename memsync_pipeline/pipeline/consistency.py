"""Bring a scope's links, standings and totals up to date, and check them against its rows."""

from memsync_pipeline.enrich import enrich
from memsync_pipeline.enrich.recount import Mismatch, check_facts, forget_enrichment, recount
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Store
from memsync_pipeline.why.links import queue_links
from memsync_pipeline.why.verify import wrong_links, wrong_standings


def catch_up(store: Store, scope: Scope) -> None:
    """Bring links and standings up to date with every write that bears on the scope."""
    of_user = "" if scope.user_id is None else "AND (user_id = :user_id OR linked = 1)"
    sql = f"SELECT 1 FROM changes WHERE tenant_id = :tenant_id AND op <> 'recall' {of_user} LIMIT 1"
    with store.read() as db:
        if not db.first(sql, **scope.key):
            return

    if reason := enrich(store, [scope]).get(scope):
        raise RefreshFailed(f"The edges of {scope} are out of date. {reason}. `memsync status` lists failing scopes.")


def check_links(store: Store, tenant_id: str, *, repair: bool = False) -> int:
    """Count the tenant's records whose links or standing are wrong. A repair dirties the snapshots that it changes.

    Pending changes are applied first. If more arrive meanwhile, nothing can be said and the count is 0.
    """
    tenant, wrong = Scope(tenant_id), set()
    for find_wrong in (wrong_links, wrong_standings):
        catch_up(store, tenant)
        with store.read() as db:
            busy = db.first(
                "SELECT 1 FROM changes WHERE tenant_id = :tenant_id AND op <> 'recall' LIMIT 1", **tenant.key
            )
            nodes = set() if busy else find_wrong(db, tenant)
            user_id = db.value("SELECT max(user_id) FROM scopes WHERE tenant_id = :tenant_id", **tenant.key)
        wrong |= nodes
        if repair and nodes and user_id:
            with store.write() as db:
                queue_links(db, Scope(tenant_id, user_id), nodes)
            catch_up(store, tenant)
    return len(wrong)


def check_totals(
    store: Store, tenant_id: str, users: list[Scope], *, is_misread: bool, repair: bool
) -> tuple[list[Mismatch], list[Mismatch]]:
    """Where enrichment's rows differ from the memories, and the totals from those rows. Each rests on the one before.

    `is_misread` says that what enrichment inferred is damaged, so that a repair must infer it again.
    """
    unlogged = check_facts(store, users, repair=repair)
    if repair and is_misread:
        forget_enrichment(store, tenant_id)
    if repair and (unlogged or is_misread):
        enrich(store, [Scope(tenant_id)])
    return unlogged, recount(store, tenant_id, users, repair=repair)
