"""Keep each topic's parent theme in the store. A theme is a row of `topics` too, so the two never share an id."""

from collections.abc import Mapping, Sequence

import numpy as np

from memsync_pipeline.enrich.topics.grouping import inherited
from memsync_pipeline.enrich.topics.model import OTHER, Topics
from memsync_pipeline.enrich.topics.themes import group_topics, likeness
from memsync_pipeline.enrich.totals import following_theme_users
from memsync_pipeline.model.themes import MAX_THEMES, TWO_LEVELS, is_filler
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.queries import select_in


def update_parents(db: Db, tenant_id: str, tenant_scope_id: int, topics: Topics) -> set[int]:
    """Call it once the totals are written. Returns the scopes whose tree of themes it changed."""
    total = "SELECT n FROM topic_totals WHERE scope_id = :scope AND topic_id = t.topic_id AND measure ="
    rows = db.all(
        f"""SELECT t.topic_id, t.cluster_number, coalesce(t.theme_id, 0) AS theme_id, coalesce(p.pinned, 0) AS pinned,
                   coalesce(({total} 'memories'), 0) AS n, coalesce(({total} 'boilerplate'), 0) AS boilerplate
            FROM topics t LEFT JOIN topics p ON p.topic_id = t.theme_id
            WHERE t.tenant_id = :tenant AND t.cluster_number IS NOT NULL ORDER BY t.cluster_number""",
        tenant=tenant_id,
        scope=tenant_scope_id,
    )
    other_id = next(row.topic_id for row in rows if row.cluster_number == OTHER)
    live = [row for row in rows if row.n and row.cluster_number != OTHER]
    subjects = [row for row in live if not is_filler(row.n, row.boilerplate)]
    is_large = sum(row.n for row in live) >= TWO_LEVELS and sum(row.n > 1 for row in subjects) > MAX_THEMES
    if not (is_large or any(row.theme_id for row in live)):
        return set()

    grouped = [row for row in subjects if row.cluster_number in topics.clusters]
    parents = _parents(db, tenant_id, grouped, topics, other_id, sum(row.n for row in live)) if grouped else {}
    # A topic that takes no more memories has no centroid. It goes where its theme's largest topic went.
    successors = {row.theme_id: parents[row.topic_id] for row in sorted(grouped, key=lambda row: row.n) if row.theme_id}
    kept = set(parents.values())
    for row in subjects:
        parents.setdefault(row.topic_id, row.theme_id if row.theme_id in kept else successors.get(row.theme_id, 0))
    moved = {
        row.topic_id: parent
        for row in live
        if not row.pinned and (parent := parents.get(row.topic_id) or other_id) != row.theme_id
    }
    return move_topics(db, tenant_scope_id, moved) if moved else set()


def move_topics(db: Db, tenant_scope_id: int, parents: Mapping[int, int]) -> set[int]:
    """Give these topics their new themes. Returns the tenant and those of their users who may have two levels."""
    query = """SELECT DISTINCT l.scope_id, t.n FROM leaders l CROSS JOIN topic_totals t
               WHERE l.tenant_scope_id = :scope AND l.topic_id IN :keys AND t.scope_id = l.scope_id
                 AND t.measure = 'memories' AND t.topic_id = 0"""
    sizes = {row.scope_id: row.n for row in select_in(db, query, parents, scope=tenant_scope_id)}
    with following_theme_users(db, tenant_scope_id, sorted(sizes)):
        db.many("UPDATE topics SET theme_id = ? WHERE topic_id = ?", ((theme, key) for key, theme in parents.items()))
    return {tenant_scope_id, *(scope_id for scope_id, size in sizes.items() if size >= TWO_LEVELS)}


def _parents(db: Db, tenant_id: str, rows: Sequence[Row], topics: Topics, other_id: int, total: int) -> dict[int, int]:
    centroids = topics.centroids.centroids([np.flatnonzero(topics.clusters == row.cluster_number) for row in rows])
    sizes = np.array([row.n for row in rows])
    current = np.array([0 if row.theme_id == other_id else row.theme_id for row in rows])
    groups = group_topics(likeness(centroids, topics.embedder), sizes, current, total)
    inside = groups >= 0
    ids = [
        theme_id or db.value("INSERT INTO topics (tenant_id) VALUES (:tenant) RETURNING topic_id", tenant=tenant_id)
        for theme_id in inherited(groups[inside], groups.max() + 1, current[inside], sizes[inside]).tolist()
    ]
    return {row.topic_id: ids[group] if group >= 0 else other_id for row, group in zip(rows, groups, strict=True)}
