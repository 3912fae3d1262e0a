"""Split and merge the topics of a tenant that is too large to regroup.

A topic is split or merged whole, with its oldest memories: among only the newest, the change would look like a trend.
For the same reason, neither may change which memories the other topics take.
"""

from collections.abc import Callable, Iterator

import numpy as np

from memsync_pipeline.enrich.topics.features import Indices, Points
from memsync_pipeline.enrich.topics.grouping import SAME_SUBJECT, find_groups, members
from memsync_pipeline.enrich.topics.model import MAX_TOPICS, TopicProgress, Topics, TopicText, clusters_of, resized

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
            topics.clusters = np.where(topics.clusters == smaller, larger, topics.clusters)
            allowance -= len(moving)
            settled |= {larger, smaller}
    for cluster, parts in _mixed(points, rows_of):
        centroids = points.centroids(parts)
        may_split = len(topics.clusters) + len(parts) <= MAX_TOPICS and cluster not in settled
        if (
            may_split
            and _take_its_place(cluster, centroids, points, topics)
            and (everyone := members_of(cluster, allowance))
        ):
            moves |= _split(cluster, centroids, everyone, topics, progress)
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


def _take_its_place(cluster: int, centroids: Points, points: Points, topics: Topics) -> bool:
    """Whether a topic's parts would together take about the memories that it does."""
    fits, columns = topics.fits(points), topics.columns
    others = columns != cluster
    with_parts = np.column_stack([fits[:, others], points.similarity(centroids) * points.has_words()[:, None]])
    clusters = np.concatenate([columns[others], np.full(len(centroids), cluster)])
    return not len(resized(columns[fits.argmax(axis=1)], clusters[with_parts.argmax(axis=1)]))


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
