"""Check links and standings against the memories and the journal."""

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import in_scope
from memsync_pipeline.why.links import Link, current_links
from memsync_pipeline.why.standing import compute_standings, stored_standings


def wrong_links(db: Db, tenant: Scope) -> set[int]:
    rows = db.all(f"SELECT {', '.join(Link._fields)} FROM links WHERE {in_scope(tenant)}", **tenant.key)
    return {link.owner_node for link in current_links(db, tenant) ^ {Link(*row) for row in rows}}


def wrong_standings(db: Db, tenant: Scope) -> set[int]:
    where = in_scope(tenant)
    sql = f"""
        SELECT memory_id FROM memories WHERE {where} AND (meta IS NOT NULL OR content_type = 'decision')
        UNION SELECT memory_id FROM standings WHERE {where}
        UNION SELECT source_node FROM links WHERE {where} AND source_node IS NOT NULL
        UNION SELECT target_node FROM links WHERE {where} AND target_node IS NOT NULL"""
    nodes = set(db.column(sql, **tenant.key))
    stored, expected = stored_standings(db, tenant.tenant_id, nodes), compute_standings(db, tenant.tenant_id, nodes)
    return {node for node in nodes if stored.get(node) != expected.get(node)}
