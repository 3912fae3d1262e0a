"""A scope's tree of themes as it is shown: today's counts, under the titles of its snapshot."""

from typing import NamedTuple

import orjson

from memsync_pipeline.enrich.topics.model import OTHER
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES
from memsync_pipeline.model.themes import OTHER_TITLE, Theme
from memsync_pipeline.sample.corrections import count_users
from memsync_pipeline.sample.themes import read_tree
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState


class ShownTheme(NamedTuple):
    id: int
    title: str
    memory_count: int
    user_count: int
    children: list["ShownTheme"]
    """The topics that have a title, largest first."""
    topic_ids: list[int]
    """Every topic that it counts."""

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"children": [child.as_json() for child in self.children]}


def shown_themes(db: Db, state: ScopeState) -> list[ShownTheme]:
    """Largest first, and then "Other": what fits no topic, is in no theme, is filler, is hidden or has no title."""
    stored = db.value("SELECT topic_titles FROM syntheses WHERE scope_id = :id", id=state.scope_id)
    titles: dict[int, str] = dict(orjson.loads(stored or "[]"))
    tree = read_tree(db, state)
    tree.promote(lambda theme: theme.id in titles or bool(theme.label))
    tree.themes.sort(key=lambda theme: -theme.memory_count)

    def shown(theme: Theme, topics: list[Theme]) -> ShownTheme:
        children = [shown(topic, []) for topic in topics if topic.id in titles]
        return ShownTheme(theme.id, titles[theme.id], theme.memory_count, theme.user_count, children, theme.topic_ids)

    themes = [shown(theme, list(theme.with_children())[1:]) for theme in tree.themes if theme.id in titles]
    if rest := tree.size - sum(theme.memory_count for theme in themes):
        strays = [shown(topic, []) for topic in tree.strays if topic.id in titles]
        query = f"SELECT topic_id FROM topic_totals WHERE scope_id = :id AND measure = '{MEMORIES}'"
        placed = {ALL_TOPICS, *(key for theme in themes for key in theme.topic_ids)}
        topic_ids = sorted(set(db.column(query, id=state.scope_id)) - placed)
        themes.append(ShownTheme(other_id(db, state), OTHER_TITLE, rest, 0, strays, topic_ids))
    return themes


def other_id(db: Db, state: ScopeState) -> int:
    """0 in a tenant whose every memory has a writer's label."""
    query = f"SELECT topic_id FROM topics WHERE tenant_id = :tenant AND cluster_number = {OTHER}"
    return int(db.value(query, tenant=state.tenant_id) or 0)


def list_themes(db: Db, state: ScopeState) -> list[ShownTheme]:
    """As `shown_themes`, with the users of "Other" counted."""
    return [
        theme._replace(user_count=theme.user_count or count_users(db, state, theme.topic_ids))
        for theme in shown_themes(db, state)
    ]
