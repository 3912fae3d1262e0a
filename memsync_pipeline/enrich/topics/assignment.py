"""Places new memories in a tenant's topics, and decides when the topics are revised.

Four kinds of work, from cheap to dear:

- Placing: each new memory joins the nearest centroid, or "Other". Nothing else moves.
- Discovery: once enough memories have fitted badly, the recent ones are searched for new subjects.
- Regrouping: a young tenant is grouped afresh each time it has grown by 6%.
- Revision: an older one has a few topics split or merged each time it has grown by 20%.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from memsync_pipeline.enrich.topics import discovery
from memsync_pipeline.enrich.topics.features import Indices
from memsync_pipeline.enrich.topics.model import POOR_FIT, TopicProgress, Topics, TopicText, clusters_of
from memsync_pipeline.enrich.topics.regrouping import TINY_TENANT, regroup, relearn
from memsync_pipeline.enrich.topics.revision import REVISION_SAMPLE, revise
from memsync_pipeline.enrich.topics.templates import cleaned, tenant_name, without_name
from memsync_pipeline.model.themes import TWO_LEVELS

YOUNG_TENANT = 10_000
REGROUPING_GROWTH = 0.06
MIN_REGROUPING_GROWTH = 12
REVISION_GROWTH = 0.2


class ClusteredMemories(Protocol):
    """The tenant's memories that have a cluster."""

    def newest(self, limit: int) -> Sequence[TopicText]: ...

    def members(self, cluster: int, limit: int) -> Sequence[TopicText] | None:
        """All of a cluster's, or None if there are more than `limit`."""


class Update(NamedTuple):
    topics: Topics | None
    clusters: dict[int, int]
    """The cluster of every new memory, and of every stored one that moves, by `memory_id`."""
    is_regrouped: bool
    """Whether the centroids changed."""


def assign_topics(
    progress: TopicProgress,
    topics: Topics | None,
    new: Sequence[TopicText],
    stored: ClusteredMemories,
    embedder: str,
    tenant_id: str = "",
) -> Update:
    """Give each new or reworded memory of one tenant a cluster number. A number never passes to another subject.

    When a model is learnt anew, a memory that brings its earlier cluster hands that number on to its new group.
    """
    seen_before = progress.seen
    progress.seen += len(new)
    name = tenant_name(tenant_id) if progress.seen >= TWO_LEVELS else None

    def prepared(memories: Sequence[TopicText]) -> list[TopicText]:
        return [memory._replace(text=without_name(cleaned(memory.text), name)) for memory in memories]

    def with_stored(limit: int) -> list[TopicText]:
        return [*prepared(sorted(stored.newest(limit))), *new]

    def members(cluster: int, limit: int) -> list[TopicText] | None:
        return None if (found := stored.members(cluster, limit)) is None else prepared(found)

    new = prepared(sorted(new))
    is_due = bool(new) and _regrouping_is_due(progress, seen_before)
    if is_due or topics is None:
        memories = with_stored(YOUNG_TENANT)
        if not memories:
            return Update(None, {}, False)
        progress.seen = max(progress.seen, len(memories))
        # Without a model, an old tenant may have more memories than were read, and they cannot move.
        if (is_due or not seen_before) and len(memories) - len(new) < YOUNG_TENANT:
            topics, clusters = regroup(memories, progress, embedder, freely=seen_before < TINY_TENANT)
        else:
            topics, clusters = relearn(memories, progress, embedder)
        return Update(topics, _changed(memories, clusters, new), True)
    if not new:
        return Update(topics, {}, False)

    known = topics.clusters.tolist()
    memories, points = new, topics.points(new)
    clusters, fits = discovery.place(points, topics, progress)
    progress.misfits += int((fits < POOR_FIT * topics.usual_fit).sum())
    if progress.misfits >= discovery.MISFITS_FOR_DISCOVERY:
        memories, clusters = discovery.discover(
            new, points, with_stored, topics, progress, is_old=progress.seen > YOUNG_TENANT
        )
    changed = _changed(memories, clusters, new)
    if seen_before >= YOUNG_TENANT and progress.seen >= (1 + REVISION_GROWTH) * progress.seen_at_regrouping:
        progress.seen_at_regrouping = progress.seen
        changed |= _revised(with_stored(max(REVISION_SAMPLE - len(new), 0)), changed, members, topics, progress)
    return Update(topics, changed, topics.clusters.tolist() != known)


def _revised(
    recent: list[TopicText],
    changed: dict[int, int],
    stored: Callable[[int, int], list[TopicText] | None],
    topics: Topics,
    progress: TopicProgress,
) -> dict[int, int]:
    """`changed` holds what this call has placed or moved so far, which the store has yet to learn."""

    def as_placed(memories: Sequence[TopicText]) -> dict[int, TopicText]:
        return {m.memory_id: m._replace(cluster=changed.get(m.memory_id, m.cluster)) for m in memories}

    placed = as_placed(recent)

    def members(cluster: int, limit: int) -> list[TopicText] | None:
        if (found := stored(cluster, limit)) is None:
            return None
        return [memory for memory in (as_placed(found) | placed).values() if memory.cluster == cluster]

    return revise(list(placed.values())[-REVISION_SAMPLE:], members, topics, progress)


def _changed(memories: Sequence[TopicText], clusters: Indices, new: Sequence[TopicText]) -> dict[int, int]:
    """The last of `memories` are `new`."""
    differs = clusters != clusters_of(memories)
    differs[len(memories) - len(new) :] = True
    return {memories[row].memory_id: int(clusters[row]) for row in differs.nonzero()[0].tolist()}


def _regrouping_is_due(progress: TopicProgress, seen_before: int) -> bool:
    growth = progress.seen - progress.seen_at_regrouping
    return seen_before < TINY_TENANT or (
        seen_before < YOUNG_TENANT
        and growth >= max(MIN_REGROUPING_GROWTH, REGROUPING_GROWTH * progress.seen_at_regrouping)
    )
