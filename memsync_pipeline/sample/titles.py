"""Title a scope's themes from a few memories of each.

A name stands while its theme is about as large as it was, and the memories that it was drawn from are unchanged.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

import orjson

from memsync_pipeline.enrich.leaders import BY_IMPORTANCE
from memsync_pipeline.enrich.titles.naming import Namer
from memsync_pipeline.enrich.topics.regrouping import TINY_TENANT
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.themes import TWO_LEVELS, UNNAMED, Name, Theme, Tree
from memsync_pipeline.sample.privacy import SHARED_BY
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.queries import select_in
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import top_rows_sql
from memsync_pipeline.text.masking import mask

VERSION = 7
"""Raise this when the same memories get other titles, so that stored names are reconsidered."""
READ_PER_TOPIC, READ_PER_USERS_TOPIC = 24, 16
TOPICS_PER_THEME = 3
"""A theme is read as much as this many topics."""
NAMED_IN_TENANT, NAMED_FOR_USER = 50, 14
NAMED_CHILDREN_FOR_USER = 4
MIN_CHILD = 5
CORE = 0.8
"""A topic with this share of a titled theme goes by that title. A new one of its own would be second best."""
LARGE_SHARE, LARGE_SIZE, LEAST_IF_LARGE = 0.08, 150, (0.25, 0.3)
"""A theme this large is too much to leave without a title, and has its topics to say the rest."""
MAIN_SHARE, MAIN_SIZE, LEAST_IF_MAIN, LEAST_IF_USERS_MAIN = 0.06, 8, (0.5, 0.3), (0.3, 0.3)
"""For one of a scope's main subjects a plain title will do, and a user's topic has nothing to be shown in its place."""
MIN_READABLE = 0.25
"""Where less of a topic may be read, what is left is not typical of it, and would give a false title."""
GROWTH = 1.15
SETTLED = 8
"""In a tiny scope, a smaller group is named afresh when it changes or the scope grows: early guesses are poor."""

_SHUFFLED = "((memory_id * 648055) % 1048573), memory_id"
"""The order of the index `facts_shuffled`."""


def name_themes(
    db: Db,
    state: ScopeState,
    tree: Tree,
    sample: Sequence[Memory],
    read: Callable[[Collection[int]], list[Memory]],
    settings: Settings,
    *,
    guarded: bool,
) -> None:
    """Sets the `name` of those that may be shown. When `guarded`, private memories are not read."""
    left_out = {"boilerplate", "private"} if guarded else {"boilerplate"}
    sample = [memory for memory in sample if left_out.isdisjoint(memory.signals)]
    levels = _worth_naming(tree, sample, is_user=bool(state.user_id))
    themes = [theme for level in levels for theme in level]
    stored = stored_names(db, state)
    earlier = {theme.id: stored[theme.id] for theme in themes if theme.id in stored}
    rows = _rows(db, {key for name in earlier.values() for key in name.read})

    def digest(theme: Theme, memory_ids: Sequence[int]) -> str:
        found = [rows[key] for key in memory_ids if key in rows and rows[key].topic_id in theme.topic_ids]
        parts: tuple[object, ...] = (
            VERSION,
            guarded,
            settings.min_users,
            bool(theme.label),
            [tuple(row)[:-1] for row in found],
        )
        if not _is_settled(theme, tree):
            parts += (int(math.log(tree.size, GROWTH)),)
        return hashlib.blake2b(orjson.dumps(parts), digest_size=8).hexdigest()

    def stands(theme: Theme) -> bool:
        name = earlier.get(theme.id, UNNAMED)
        return name.size / GROWTH < theme.memory_count < name.size * GROWTH and name.digest == digest(theme, name.read)

    for theme in themes:
        if not (_is_settled(theme, tree) or (stands(theme) and earlier[theme.id].size == theme.memory_count)):
            earlier.pop(theme.id, None)
    members = _members(db, state, [theme for theme in themes if not stands(theme)], left_out)
    memories = {memory.memory_id: memory for memory in read({key for own in members.values() for key in own})}
    rows |= _rows(db, memories.keys() - rows.keys())
    shared_by, unread_by = settings.min_users if settings.min_users > 1 else SHARED_BY, SHARED_BY * guarded
    tenant_id = state.tenant_id if tree.size >= TWO_LEVELS else ""
    namer = (
        Namer(list(memories.values()), sample, tenant_id, shared_by=shared_by, unread_by=unread_by) if members else None
    )

    taken = [theme.label for theme in themes if theme.label]
    for level in levels:
        kept = {t.id: earlier[t.id].title for t in level if t.id in earlier and earlier[t.id].title not in taken}
        cores = _cores(levels[0])
        for theme in level:
            title = kept.pop(theme.id, "")
            if namer is None or theme.id not in members:
                # If a theme has just taken a topic's title, the topic is that theme's core, and needs none.
                is_free = theme.label or title == earlier[theme.id].title
                theme.name = earlier[theme.id] if is_free else earlier[theme.id]._replace(title="", shared_title="")
            else:
                own = [memories[key] for key in members[theme.id] if key in memories]
                if theme.label:
                    name = namer.labelled(own, mask(theme.label))
                else:
                    others, is_top = [*taken, *kept.values()], level is levels[0]
                    was_split = len(theme.children) > 1 and theme.id in earlier and not earlier[theme.id].title
                    least = _lower_bar(theme, tree, is_user=bool(state.user_id)) if is_top else None
                    name = namer.name(own, others, others if is_top else (), title, least=least, was_split=was_split)
                ids = [memory.memory_id for memory in own]
                theme.name = name._replace(size=theme.memory_count, read=ids, digest=digest(theme, ids))
            if theme.id in cores and not (theme.label or title):
                theme.name = theme.name._replace(title="", shared_title="")
            taken.append(theme.name.title)


def _cores(themes: Sequence[Theme]) -> set[int]:
    titled = [theme for theme in themes if theme.name.title and theme.children]
    return {theme.children[0].id for theme in titled if theme.children[0].memory_count >= CORE * theme.memory_count}


def _lower_bar(theme: Theme, tree: Tree, *, is_user: bool) -> tuple[float, float] | None:
    """The least fit and score for a theme that is too much of its scope to go untold."""
    share = theme.memory_count / tree.size
    if len(theme.children) > 1 and share >= LARGE_SHARE and theme.memory_count >= LARGE_SIZE:
        return LEAST_IF_LARGE
    if share < MAIN_SHARE or theme.memory_count < MAIN_SIZE:
        return None
    return LEAST_IF_USERS_MAIN if is_user and len(theme.children) < 2 else LEAST_IF_MAIN


def stored_names(db: Db, state: ScopeState) -> dict[int, Name]:
    stored = db.value("SELECT names FROM syntheses WHERE scope_id = :id", id=state.scope_id)
    return {key: Name(*name) for key, *name in orjson.loads(stored or "[]")}


def names_to_store(themes: Sequence[Theme]) -> list[tuple[object, ...]]:
    names = {each.id: each.name for theme in themes for each in theme.with_children() if each.name.digest}
    return [(key, *name) for key, name in names.items()]


def _is_settled(theme: Theme, tree: Tree) -> bool:
    return tree.size >= TINY_TENANT or theme.memory_count >= SETTLED


def _worth_naming(tree: Tree, sample: Sequence[Memory], *, is_user: bool) -> tuple[list[Theme], list[Theme]]:
    """Themes, then topics."""
    importance: dict[int | None, float] = {}
    for memory in sample:
        importance[memory.topic_id] = max(memory.importance, importance.get(memory.topic_id, 0))
    active = {memory.topic_id for memory in sample if memory.recall_count or memory.update_count}
    active.update(theme.id for theme in tree.themes if theme.label and theme.id in importance)
    ranked = sorted(tree.themes, key=lambda theme: (-theme.weight, -importance.get(theme.id, 0), theme.id))
    limit = NAMED_FOR_USER if is_user else NAMED_IN_TENANT
    themes = [theme for place, theme in enumerate(ranked) if place < limit or theme.id in active]
    topics = [
        child
        for theme in themes
        if len(theme.children) > 1
        for child in theme.children[: NAMED_CHILDREN_FOR_USER if is_user else None]
    ]
    topics = [topic for topic in (*topics, *tree.strays) if topic.memory_count >= MIN_CHILD]
    return themes, sorted(topics, key=lambda topic: (-topic.memory_count, topic.id))


def _rows(db: Db, memory_ids: Collection[int]) -> dict[int, Row]:
    query = """SELECT memory_id, scope_id, wording_hash, reader, topic_id FROM facts
               WHERE memory_id IN :keys AND copies > 0"""
    return {row.memory_id: row for row in select_in(db, query, memory_ids)}


def _members(db: Db, state: ScopeState, themes: Sequence[Theme], left_out: set[str]) -> dict[int, list[int]]:
    """The ids of the memories to read, by theme."""
    by_topic: dict[int, list[int]] = {key: [] for theme in themes for key in theme.topic_ids}
    owner, order = ("scope_id", BY_IMPORTANCE) if state.user_id else ("tenant_scope_id", _SHUFFLED)
    limit = READ_PER_USERS_TOPIC if state.user_id else READ_PER_TOPIC
    query = top_rows_sql(
        db,
        outer="SELECT topic_id FROM topics WHERE topic_id IN :keys",
        table="facts",
        columns=("topic_id", "signals", "memory_id"),
        match=f"{owner} = :id AND topic_id = o.topic_id AND copies > 0",
        order=order,
        limit=str(limit),
    )
    rows = sorted(db.all(query, id=state.scope_id, keys=list(by_topic)) if themes else (), key=_shuffled)
    for row in rows:
        if left_out.isdisjoint(row.signals.split()):
            by_topic[row.topic_id].append(row.memory_id)
    labelled = {theme.id for theme in themes if theme.label}
    for topic_id, count in Counter(row.topic_id for row in rows).items():
        if len(by_topic[topic_id]) < MIN_READABLE * count and topic_id not in labelled:
            by_topic[topic_id] = []
    return {theme.id: _drawn(theme, by_topic, limit) for theme in themes}


def _shuffled(row: Row) -> int:
    return int(row.memory_id * 648055 % 1048573)


def _drawn(theme: Theme, by_topic: Mapping[int, list[int]], per_topic: int) -> list[int]:
    """From each of a theme's topics in proportion to its size."""
    if len(theme.children) < 2:
        return [key for topic_id in theme.topic_ids for key in by_topic[topic_id]]
    if sum(child.memory_count for child in theme.children if by_topic[child.id]) < 0.4 * theme.memory_count:
        return []
    step = max(1.0, max(theme.memory_count / TOPICS_PER_THEME, theme.children[0].memory_count) / per_topic)
    return [key for child in theme.children for key in by_topic[child.id][: round(child.memory_count / step)]]
