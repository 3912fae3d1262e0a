"""Each user's best and newest memory, indexed by tenant, from which a tenant's sample is filled."""

from collections.abc import Collection, Iterable

from memsync_pipeline.intelligence.enrichment.facts import Fact
from memsync_pipeline.model.evidence import ALL_TOPICS
from memsync_pipeline.store import Db

BY_IMPORTANCE = "importance DESC, memory_id DESC"
BY_RECENCY = "created_at DESC, memory_id DESC"


def update_leaders(db: Db, touched: Iterable[Fact]) -> None:
    topics = {(fact.scope_id, fact.topic_id) for fact in touched}
    users = {(scope_id, ALL_TOPICS) for scope_id, _ in topics}
    db.many("DELETE FROM leaders WHERE scope_id = ? AND topic_id = ?", sorted(topics | users))
    insert = (
        "INSERT INTO leaders (scope_id, topic_id, tenant_scope_id, importance, memory_id) "
        "SELECT scope_id, {topic}, tenant_scope_id, importance, memory_id FROM facts "
        f"WHERE {{match}} AND copies > 0 ORDER BY {BY_IMPORTANCE} LIMIT 1"
    )
    db.many(insert.format(topic="topic_id", match="scope_id = ? AND topic_id = ?"), sorted(topics))
    db.many(insert.format(topic=ALL_TOPICS, match="scope_id = ?"), sorted(user[:1] for user in users))


def update_newest(db: Db, scope_ids: Collection[int]) -> None:
    """Set these users' `newest_at`, `newest_id` and `as_of`."""
    newest = f"FROM facts f WHERE f.scope_id = scopes.scope_id AND copies > 0 ORDER BY {BY_RECENCY} LIMIT 1"
    newest_at = f"coalesce((SELECT created_at {newest}), '')"
    repeated_at = (
        "coalesce((SELECT max(created_at) FROM facts f WHERE f.scope_id = scopes.scope_id AND copies = 0), '')"
    )
    db.many(
        f"""UPDATE scopes SET newest_at = {newest_at}, newest_id = (SELECT memory_id {newest}),
                as_of = {"max" if db.is_sqlite else "greatest"}(active_at, {newest_at}, {repeated_at})
            WHERE scope_id = ?""",
        ((scope_id,) for scope_id in sorted(scope_ids)),
    )
