"""Title a scope's themes from a few memories of each. One whose memories are the same as last time keeps its name."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import orjson

from memsync_pipeline.enrich.leaders import BY_IMPORTANCE
from memsync_pipeline.enrich.titles.naming import Namer
from memsync_pipeline.enrich.topics.regrouping import TINY_TENANT
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.themes import UNNAMED, Name, Theme
from memsync_pipeline.sample.privacy import SHARED_BY
from memsync_pipeline.sample.themes import Tree
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import top_rows_sql
from memsync_pipeline.text.masking import mask

VERSION = 1
"""Raise this when the same memories get other titles, so that stored names are reconsidered."""
READ_PER_TOPIC, READ_PER_THEME = 24, 72
NAMED_IN_TENANT, NAMED_FOR_USER = 50, 14
NAMED_CHILDREN_FOR_USER = 4
MIN_CHILD = 3
SETTLED = 8
"""In a tiny scope, a smaller group is named afresh each time: early guesses are poor."""

_SHUFFLED = "((memory_id * 648055) % 1048573), memory_id"
"""The order of the index `facts_shuffled`."""


class _Member(NamedTuple):
    memory_id: int
    wording_hash: int
    reader: str


def name_themes(
    db: Db,
    state: ScopeState,
    tree: Tree,
    sample: Sequence[Memory],
    read: Callable[[Collection[int]], list[Memory]],
    *,
    guarded: bool,
    min_users: int,
) -> None:
    """Sets the `name` of those that may be shown. When `guarded`, private memories are not read."""
    sample = [memory for memory in sample if "boilerplate" not in memory.signals]
    sample = [memory for memory in sample if not (guarded and "private" in memory.signals)]
    levels = _worth_naming(tree, sample, is_user=bool(state.user_id))
    themes = [theme for level in levels for theme in level]
    if not themes:
        return
    by_topic = _members(db, state, {key for theme in themes for key in theme.topic_ids}, guarded)
    members = {theme.id: _drawn(theme, by_topic) for theme in themes}
    digests = {key: _digest(own, guarded, min_users) for key, own in members.items()}
    stored = stored_names(db, state)
    earlier = {t.id: stored[t.id] for t in themes if t.id in stored and _is_settled(t, tree)}
    stale = [key for key in members if earlier.get(key, UNNAMED).digest != digests[key]]
    memories = {m.memory_id: m for m in read({member.memory_id for key in stale for member in members[key]})}
    shared_by = max(SHARED_BY, min_users)
    namer = Namer(list(memories.values()), sample, shared_by=shared_by, guarded=guarded) if stale else None

    taken = [theme.label for theme in themes if theme.label]
    for level in levels:
        kept = {t.id: earlier[t.id].title for t in level if t.id in earlier and earlier[t.id].title not in taken}
        for theme in level:
            title = kept.pop(theme.id, "")
            if namer is None or theme.id not in stale:
                # If a theme has just taken a topic's title, the topic is that theme's core, and needs none.
                is_free = theme.label or (title and title not in taken)
                theme.name = earlier[theme.id] if is_free else UNNAMED._replace(digest=digests[theme.id])
            else:
                own = [memories[member.memory_id] for member in members[theme.id] if member.memory_id in memories]
                name = (
                    namer.labelled(own, mask(theme.label))
                    if theme.label
                    else namer.name(own, [*taken, *kept.values()], title, is_theme=len(theme.children) > 1)
                )
                theme.name = name._replace(digest=digests[theme.id])
            taken.append(theme.name.title)


def stored_names(db: Db, state: ScopeState) -> dict[int, Name]:
    stored = db.value("SELECT names FROM syntheses WHERE scope_id = :id", id=state.scope_id)
    return {key: Name(*name) for key, *name in orjson.loads(stored or "[]")}


def names_to_store(themes: Sequence[Theme]) -> list[tuple[object, ...]]:
    return [(each.id, *each.name) for theme in themes for each in theme.with_children() if each.name.digest]


def _is_settled(theme: Theme, tree: Tree) -> bool:
    return tree.size >= TINY_TENANT or theme.memory_count >= SETTLED


def _worth_naming(tree: Tree, sample: Sequence[Memory], *, is_user: bool) -> tuple[list[Theme], list[Theme]]:
    """Themes, then topics."""
    importance: dict[int | None, float] = {}
    for memory in sample:
        importance[memory.topic_id] = max(memory.importance, importance.get(memory.topic_id, 0))
    active = {memory.topic_id for memory in sample if memory.recall_count or memory.update_count}
    ranked = sorted(tree.themes, key=lambda theme: (-theme.weight, -importance.get(theme.id, 0), theme.id))
    limit = NAMED_FOR_USER if is_user else NAMED_IN_TENANT
    themes = [
        t for place, t in enumerate(ranked) if place < limit or t.id in active or (t.id in importance and t.label)
    ]
    topics = [
        child
        for theme in themes
        if len(theme.children) > 1
        for child in theme.children[: NAMED_CHILDREN_FOR_USER if is_user else None]
    ]
    topics = [topic for topic in (*topics, *tree.strays) if topic.memory_count >= MIN_CHILD]
    return themes, sorted(topics, key=lambda topic: (-topic.memory_count, topic.id))


def _members(db: Db, state: ScopeState, topic_ids: set[int], guarded: bool) -> dict[int, list[_Member]]:
    owner, order = ("scope_id", BY_IMPORTANCE) if state.user_id else ("tenant_scope_id", _SHUFFLED)
    query = top_rows_sql(
        db,
        outer="SELECT topic_id FROM topics WHERE topic_id IN :topics",
        table="facts",
        columns=("topic_id", "signals", *_Member._fields),
        match=f"{owner} = :id AND topic_id = o.topic_id AND copies > 0",
        order=order,
        limit=str(READ_PER_TOPIC),
    )
    members: dict[int, list[_Member]] = {key: [] for key in topic_ids}
    for topic_id, signals, *member in db.all(query, id=state.scope_id, topics=sorted(topic_ids)):
        if "boilerplate" not in signals and not (guarded and "private" in signals):
            members[topic_id].append(_Member(*member))
    return {key: sorted(own, key=lambda member: member.memory_id * 648055 % 1048573) for key, own in members.items()}


def _drawn(theme: Theme, by_topic: dict[int, list[_Member]]) -> list[_Member]:
    """From each of a theme's topics in proportion to its size."""
    if len(theme.children) < 2:
        return by_topic[theme.topic_ids[0]]
    step = max(1.0, theme.memory_count / READ_PER_THEME, theme.children[0].memory_count / READ_PER_TOPIC)
    return [member for child in theme.children for member in by_topic[child.id][: round(child.memory_count / step)]]


def _digest(members: list[_Member], *settings: object) -> str:
    return hashlib.blake2b(orjson.dumps((VERSION, settings, sorted(members)), default=tuple), digest_size=8).hexdigest()
