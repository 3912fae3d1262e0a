"""Places new memories in a tenant's topics, and revises the topics as the tenant grows.

Three kinds of work, from cheap to dear:

- Placing: each new memory joins the nearest centroid. Nothing else moves.
- Discovery: once enough memories have fitted badly, the recent ones are searched for new subjects.
- Regrouping: a young tenant is grouped afresh each time it has grown by 6%. An older one never is: splitting a topic
  among only its newest memories would look like a trend.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.topics.features import Indices, Points, Space, read, rows_with
from memsync_pipeline.enrich.topics.grouping import find_groups, members
from memsync_pipeline.enrich.topics.model import Progress, Topics, dump, load
from memsync_pipeline.enrich.topics.openers import find_openers
from memsync_pipeline.text.embedders import Vectors
from memsync_pipeline.text.sparse import without_empty_columns

YOUNG_TENANT = 10_000
TINY_TENANT = 60
"""Up to this size every write regroups, freely: it takes milliseconds, and early guesses are poor."""
REGROUPING_GROWTH = 0.06
MIN_REGROUPING_GROWTH = 12
REGROUPING_SAMPLE = 2500
REGROUPED_TOPICS = 120
MOVABLE_SHARE = 0.045
MOVES_PER_NEW_MEMORY = 0.85
"""With the share above, this keeps 95% of the memories in place while a tenant grows by 5%."""
MIN_GAIN = 0.01

POOR_FIT = 0.6
"""As a share of the similarity between the tenant's median memory and its centroid."""
MISFITS_FOR_DISCOVERY = 20
DISCOVERY_WINDOW = range(500, 4000)
DISCOVERY_SAMPLE = 1500
EARLIER_MEMORIES = 4000
MIN_NEW_SUBJECT = 6
MAX_TOPICS = 250


class TopicText(NamedTuple):
    memory_id: int
    user_id: str
    text: str
    cluster: int | None = None


class TopicUpdate(NamedTuple):
    model: bytes
    clusters: dict[int, int]
    """The cluster of every new memory, and of every stored one that moves, by `memory_id`."""


Stored = Callable[[int], Sequence[TopicText]]


def assign_topics(model: bytes | None, new: Sequence[TopicText], stored: Stored, embedder: str) -> TopicUpdate:
    """Give each new or reworded memory of one tenant a cluster number. A number never passes to another subject.

    `model` is what the last call returned. `stored(n)` gives up to n of the newest memories that have a cluster.
    """
    progress, topics = load(model)
    if not new:
        return TopicUpdate(dump(progress, topics), {})
    new = sorted(memory if memory.cluster is None else memory._replace(cluster=None) for memory in new)

    def with_stored(limit: int) -> list[TopicText]:
        reworded = {memory.memory_id for memory in new}
        return [*sorted(memory for memory in stored(limit) if memory.memory_id not in reworded), *new]

    seen_before = progress.seen
    progress.seen += len(new)
    due = _regrouping_is_due(progress, seen_before)
    if due or topics is None:
        memories = with_stored(YOUNG_TENANT)
        topics, clusters = _regroup(memories, progress, embedder, relearning=not due)
    else:
        memories = list(new)
        points = _points(memories, topics, embedder)
        clusters, fits = _place(points, topics, progress)
        progress.misfits += int((fits < topics.poor_fit).sum())
        if progress.misfits >= MISFITS_FOR_DISCOVERY:
            unexamined = progress.seen - progress.seen_at_discovery
            window = min(max(2 * unexamined, DISCOVERY_WINDOW.start), DISCOVERY_WINDOW.stop)
            if window > len(new):
                memories = with_stored(window - len(new))

            def earlier() -> list[TopicText]:
                return with_stored(len(memories) - len(new) + EARLIER_MEMORIES)[: -len(memories)]

            clusters = _discover(memories, points, earlier, topics, progress, embedder)

    changed = {
        memory.memory_id: cluster
        for memory, cluster in zip(memories, clusters.tolist(), strict=True)
        if cluster != memory.cluster
    }
    return TopicUpdate(dump(progress, topics), changed)


def without_content(model: bytes) -> bytes:
    """The model less all that it learnt from text, for erasure. The next call relearns it from the stored memories."""
    return dump(load(model)[0], None)


def _regrouping_is_due(progress: Progress, seen_before: int) -> bool:
    growth = progress.seen - progress.seen_at_regrouping
    return seen_before < TINY_TENANT or (
        seen_before < YOUNG_TENANT
        and growth >= max(MIN_REGROUPING_GROWTH, REGROUPING_GROWTH * progress.seen_at_regrouping)
    )


def _points(memories: Sequence[TopicText], topics: Topics, embedder: str) -> Points:
    return topics.space.place(read([memory.text for memory in memories], topics.openers, embedder))


def _openers(memories: Sequence[TopicText]) -> frozenset[int]:
    return find_openers([memory.user_id for memory in memories], [memory.text for memory in memories])


def _current_clusters(memories: Sequence[TopicText]) -> Indices:
    """0 for a new memory."""
    return np.array([memory.cluster or 0 for memory in memories], np.int64)


def _place(points: Points, topics: Topics, progress: Progress) -> tuple[Indices, Vectors]:
    """Each point's nearest cluster, and its similarity to it."""
    similarity = points.similarity(topics.centroids)
    nearest = similarity.argmax(axis=1)
    topics.last_used[nearest] = progress.seen
    return topics.clusters[nearest], similarity[np.arange(len(nearest)), nearest]


def _regroup(
    memories: Sequence[TopicText], progress: Progress, embedder: str, *, relearning: bool
) -> tuple[Topics, Indices]:
    """Fit the topics afresh. When `relearning` after an erasure, they are the stored clusters as they stand."""
    current = _current_clusters(memories)
    progress.next_cluster = max(progress.next_cluster, int(current.max()) + 1)
    progress.seen_at_regrouping = progress.seen_at_discovery = progress.seen
    progress.misfits = 0

    openers = _openers(memories)
    texts = [memory.text for memory in memories]
    raw = read(texts, openers, embedder)
    space = Space.of(raw, texts)
    points = space.place(raw)
    if relearning and current.any():
        # The stored memories still show what the topics were, including those with older memories out of reach.
        known = np.flatnonzero(current)
        groups = sorted((known[rows] for rows in members(current[known])), key=len, reverse=True)[:MAX_TOPICS]
        centroids, numbers = points.centroids(groups), current[[rows[0] for rows in groups]]
        similarity = points.similarity(centroids)
        clusters = np.where(current > 0, current, numbers[similarity.argmax(axis=1)])
    else:
        seeds = points.centroids(find_groups(points, REGROUPING_SAMPLE)[:REGROUPED_TOPICS])
        centroids = points.centroids(members(points.similarity(seeds).argmax(axis=1)))
        # Labels come from the centroids, as later ones will: a change of method would pass for a trend.
        similarity = points.similarity(centroids)
        numbers = _inherit_numbers(similarity.argmax(axis=1), len(centroids), current, progress)
        clusters = _move_sparingly(similarity, numbers, current)
    poor_fit = POOR_FIT * float(np.median(similarity.max(axis=1)))
    return Topics(space, openers, centroids, numbers, np.full(len(numbers), progress.seen), poor_fit), clusters


def _inherit_numbers(groups: Indices, count: int, current: Indices, progress: Progress) -> Indices:
    """A number for each group: that of the cluster which it continues, or else a fresh one."""
    known = current > 0
    pairs, overlaps = np.unique(np.stack([groups[known], current[known]], axis=1), axis=0, return_counts=True)
    group_sizes = np.bincount(groups[known], minlength=count)
    numbers = np.zeros(count, np.int64)
    for pair in np.argsort(-overlaps, kind="stable"):
        group, cluster = pairs[pair]
        continues = 2 * overlaps[pair] >= min(group_sizes[group], np.count_nonzero(current == cluster))
        if continues and not numbers[group] and cluster not in numbers:
            numbers[group] = cluster
    numbers[numbers == 0] = _fresh_numbers(int((numbers == 0).sum()), progress)
    return numbers


def _fresh_numbers(count: int, progress: Progress) -> Indices:
    progress.next_cluster += count
    return np.arange(progress.next_cluster - count, progress.next_cluster)


def _move_sparingly(similarity: Vectors, numbers: Indices, current: Indices) -> Indices:
    """Each memory's cluster. A move dirties a user, so only the stored memories that gain most make one."""
    best: Indices = numbers[similarity.argmax(axis=1)]
    stored_count = np.count_nonzero(current)
    if stored_count < TINY_TENANT:
        return best
    gains = similarity.max(axis=1) - np.where(numbers == current[:, None], similarity, 0).sum(axis=1)
    movers = np.flatnonzero((current > 0) & (best != current) & (gains >= MIN_GAIN))
    allowance = int(max(MOVABLE_SHARE * stored_count, MOVES_PER_NEW_MEMORY * (len(current) - stored_count)))
    movers = movers[np.argsort(-gains[movers], kind="stable")[:allowance]]
    clusters = np.where(current > 0, current, best)
    clusters[movers] = best[movers]
    return clusters


def _discover(
    memories: Sequence[TopicText],
    new_points: Points,
    earlier: Callable[[], list[TopicText]],
    topics: Topics,
    progress: Progress,
    embedder: str,
) -> Indices:
    """Add a topic for each tight group of misfits. Stored memories move only into these new topics."""
    progress.seen_at_discovery, progress.misfits = progress.seen, 0
    fresh_openers = _openers(memories) - topics.openers
    topics.openers |= fresh_openers
    points = _all_points(memories, new_points, fresh_openers, topics, embedder)

    fits = points.similarity(topics.centroids).max(axis=1)
    misfits = np.flatnonzero(fits < topics.poor_fit)
    groups = find_groups(points.take(misfits), DISCOVERY_SAMPLE) if len(misfits) else []
    subjects = [
        rows
        for rows in (misfits[group] for group in groups[:REGROUPED_TOPICS])
        if len(rows) >= MIN_NEW_SUBJECT and _cohesion(points.take(rows)) > max(topics.poor_fit, 2 * fits[rows].mean())
    ]
    first_fresh = progress.next_cluster
    if subjects and progress.seen > YOUNG_TENANT and (before := earlier()):
        subjects = _really_new(subjects, points, fits, _points(before, topics, embedder), topics)
    if subjects:
        _add_topics(points.centroids(subjects), topics, progress)
    nearest, _ = _place(points, topics, progress)
    current = _current_clusters(memories)
    return np.where((current == 0) | (nearest >= first_fresh), nearest, current)


def _all_points(
    memories: Sequence[TopicText], new_points: Points, fresh_openers: frozenset[int], topics: Topics, embedder: str
) -> Points:
    """The last of `memories` have been read as `new_points`. Only those with a fresh opener are read again."""
    stored_count = len(memories) - len(new_points)
    outdated = stored_count + rows_with(fresh_openers, [memory.text for memory in memories[stored_count:]])
    unread = np.concatenate([np.arange(stored_count), outdated])
    if not len(unread):
        return new_points
    rows = np.arange(len(memories)) - stored_count
    rows[unread] = len(new_points) + np.arange(len(unread))
    return new_points.followed_by(_points([memories[row] for row in unread.tolist()], topics, embedder)).take(rows)


def _really_new(
    subjects: list[Indices], recent: Points, recent_fits: Vectors, earlier: Points, topics: Topics
) -> list[Indices]:
    """Leave out small subjects that were there all along. Their old memories cannot move, so they would look new."""
    centroids = recent.centroids(subjects)

    def sizes(points: Points, fits: Vectors) -> Indices:
        similarity = points.similarity(centroids)
        drawn = similarity.max(axis=1) > fits
        return np.bincount(similarity.argmax(axis=1)[drawn], minlength=len(subjects))

    recent_sizes = sizes(recent, recent_fits)
    earlier_sizes = sizes(earlier, earlier.similarity(topics.centroids).max(axis=1))
    surged = recent_sizes * len(earlier) / len(recent) >= 4 * (earlier_sizes + 2)
    # Regrouping does not overlook a large subject, so that one has grown since, however slowly.
    large = recent_sizes >= max(30, 0.02 * len(recent))
    return [subjects[subject] for subject in np.flatnonzero(surged | large)]


def _cohesion(points: Points) -> float:
    """How similar a further member would be to the group's centroid. Each half is held against the other's."""
    points = Points(points.meaning, without_empty_columns(points.wording))
    halves = [np.arange(start, len(points), 2) for start in (0, 1)]
    similarity = points.similarity(points.centroids(halves))
    return float(similarity[halves[0], 1].sum() + similarity[halves[1], 0].sum()) / len(points)


def _add_topics(centroids: Points, topics: Topics, progress: Progress) -> None:
    """Where there is no room, the topics that have been idle longest stop taking memories."""
    kept = np.sort(np.argsort(-topics.last_used, kind="stable")[: MAX_TOPICS - len(centroids)])
    topics.centroids = topics.centroids.take(kept).followed_by(centroids)
    topics.clusters = np.concatenate([topics.clusters[kept], _fresh_numbers(len(centroids), progress)])
    topics.last_used = np.concatenate([topics.last_used[kept], np.full(len(centroids), progress.seen)])
