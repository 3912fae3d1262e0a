"""Split and merge the topics of a tenant that is too large to regroup.

A topic is split or merged whole, with its oldest memories: among only the newest, the change would look like a trend.
"""

from collections.abc import Callable, Iterator

import numpy as np

from memsync_pipeline.enrich.topics.features import Indices, Points
from memsync_pipeline.enrich.topics.grouping import SAME_SUBJECT, find_groups, members
from memsync_pipeline.enrich.topics.model import MAX_TOPICS, TopicProgress, Topics, TopicText, clusters_of

REVISION_SAMPLE = 2500
MAX_REVISED = 20_000
"""Memories that one revision may read and move. A larger topic stays as it is."""
MIN_PART, MIN_PART_SHARE = 15, 0.2
"""Of a topic's recent memories."""
DIFFERENT_SUBJECTS = 0.2
"""The parts of a topic must be less similar than this."""

Members = Callable[[int, int], list[TopicText] | None]


def revise(recent: list[TopicText], members_of: Members, topics: Topics, progress: TopicProgress) -> dict[int, int]:
    """The new cluster of each memory that moves."""
    points, current = topics.points(recent), clusters_of(recent)
    rows_of = {int(current[rows[0]]): rows for rows in members(current) if current[rows[0]] in topics.clusters}
    moves: dict[int, int] = {}
    allowance, settled = MAX_REVISED, set[int]()
    for larger, smaller in _alike(points, rows_of):
        if settled.isdisjoint((larger, smaller)) and (moving := members_of(smaller, allowance)) is not None:
            moves |= {memory.memory_id: larger for memory in moving}
            topics.keep(np.flatnonzero(topics.clusters != smaller))
            allowance -= len(moving)
            settled |= {larger, smaller}
    for cluster, parts in _mixed(points, rows_of):
        has_room = len(topics.clusters) + len(parts) <= MAX_TOPICS
        if has_room and cluster not in settled and (everyone := members_of(cluster, allowance)):
            moves |= _split(cluster, points.centroids(parts), everyone, topics, progress)
            allowance -= len(everyone)
    return moves


def _alike(points: Points, rows_of: dict[int, Indices]) -> list[tuple[int, int]]:
    """Pairs of topics that have come to be about one subject, the larger first."""
    clusters = sorted((key for key, rows in rows_of.items() if len(rows) >= MIN_PART), key=lambda c: -len(rows_of[c]))
    if not clusters:
        return []
    centroids = points.centroids([rows_of[cluster] for cluster in clusters])
    pairs = np.argwhere(np.triu(centroids.similarity(centroids), 1) >= max(SAME_SUBJECT))
    return [(clusters[larger], clusters[smaller]) for larger, smaller in pairs.tolist()]


def _mixed(points: Points, rows_of: dict[int, Indices]) -> Iterator[tuple[int, list[Indices]]]:
    """Topics whose recent memories fall into unrelated groups, with those groups, largest first."""
    groups = find_groups(points, REVISION_SAMPLE)
    for cluster, rows in rows_of.items():
        least = max(MIN_PART, MIN_PART_SHARE * len(rows))
        parts = [part for group in groups if len(group) >= least and len(part := np.intersect1d(rows, group)) >= least]
        if len(parts) > 1:
            centroids = points.centroids(parts)
            if np.triu(centroids.similarity(centroids), 1).max() < DIFFERENT_SUBJECTS:
                yield cluster, parts


def _split(
    cluster: int, centroids: Points, everyone: list[TopicText], topics: Topics, progress: TopicProgress
) -> dict[int, int]:
    """The part that takes most of the topic's memories keeps its number."""
    nearest = topics.points(everyone).similarity(centroids).argmax(axis=1)
    topics.keep(np.flatnonzero(topics.clusters != cluster))
    topics.add(centroids, progress)
    numbers = topics.clusters[-len(centroids) :]
    numbers[np.bincount(nearest).argmax()] = cluster
    parts = zip(everyone, numbers[nearest].tolist(), strict=True)
    return {memory.memory_id: number for memory, number in parts if number != cluster}
