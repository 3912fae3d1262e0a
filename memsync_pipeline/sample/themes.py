"""Read a scope's tree of themes from the running totals."""

from memsync_pipeline.enrich.topics.model import OTHER
from memsync_pipeline.enrich.totals import THEME_USERS
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES
from memsync_pipeline.model.themes import TWO_LEVELS, Theme, Tree, is_filler
from memsync_pipeline.sample.corrections import correct_tree
from memsync_pipeline.store import Db
from memsync_pipeline.store.corrections import corrections_for
from memsync_pipeline.store.scopes import ScopeState

MAX_TOPICS = 1000
"""Writers may give any number of labels. The largest are read."""
FLAT_TOPICS, FLAT_SHARE = 10, 0.7
"""A user keeps one level while this many topics hold this share of their memories."""


def read_tree(db: Db, state: ScopeState) -> Tree:
    """With an analyst's corrections."""
    return correct_tree(db, state, grouped_tree(db, state), corrections_for(db, state.scope))


def grouped_tree(db: Db, state: ScopeState) -> Tree:
    """As enrichment grouped it."""
    rows = db.all(
        f"""SELECT s.topic_id, s.n, s.users, t.label, t.cluster_number, t.theme_id, p.cluster_number AS parent_number,
                   (SELECT n FROM topic_totals b WHERE b.scope_id = s.scope_id AND b.topic_id = s.topic_id
                      AND b.measure = 'boilerplate') AS boilerplate,
                   (SELECT n FROM topic_totals u WHERE u.scope_id = s.scope_id AND u.topic_id = t.theme_id
                      AND u.measure = '{THEME_USERS}') AS theme_users
            FROM topic_totals s LEFT JOIN topics t ON t.topic_id = s.topic_id
            LEFT JOIN topics p ON p.topic_id = t.theme_id
            WHERE s.scope_id = :id AND s.measure = '{MEMORIES}'
            ORDER BY s.n DESC, s.topic_id DESC LIMIT {MAX_TOPICS}""",
        id=state.scope_id,
    )
    size = next((row.n for row in rows if row.topic_id == ALL_TOPICS), 0)
    rows = [
        row
        for row in sorted(rows, key=lambda row: (-row.n, row.topic_id))
        if row.topic_id != ALL_TOPICS
        and row.cluster_number != OTHER
        and (row.label or not is_filler(row.n, row.boilerplate or 0))
    ]
    leading, held = sum(row.n for row in rows[:FLAT_TOPICS]), sum(row.n for row in rows)
    is_flat = bool(state.user_id) and (size < TWO_LEVELS or leading >= FLAT_SHARE * held)
    themes: dict[int, Theme] = {}
    strays = []
    for row in rows:
        topic = Theme(row.topic_id, row.n, row.users, row.label)
        if row.parent_number == OTHER and not state.user_id:
            strays.append(topic)
        elif is_flat or row.theme_id is None or row.parent_number == OTHER:
            themes[topic.id] = topic
        else:
            parent = themes.setdefault(row.theme_id, Theme(row.theme_id, 0, row.theme_users or 1))
            parent.memory_count += topic.memory_count
            parent.children.append(topic)
    return Tree(sorted(themes.values(), key=lambda theme: (-theme.memory_count, theme.id)), strays, size)
