"""Finds groups among points, without being told how many there are."""

import threading

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from memsync_pipeline.enrich.topics.features import Indices, Points
from memsync_pipeline.text.embedders import Vectors, unit_rows

MIN_LINK = 0.08
"""Below this similarity two memories are unrelated, even if neither has a nearer neighbour."""
MIN_SHARED_NEIGHBOURHOOD = 0.42
SAME_SUBJECT = (0.6, 0.2)
"""Groups whose centroids are this similar are two wordings of one subject: in free text, and in formulaic text."""
TIGHTNESS = (0.62, 0.76)
"""How similar memories are to their group's centroid, at most in free text and at least in formulaic text."""

_BLAS = ThreadpoolController().select(user_api="blas")
_limiting = threading.Lock()
"""The limit holds for the whole process, and two callers at once would not restore it."""


def find_groups(points: Points, limit: int) -> list[Indices]:
    """Groups of rows, largest first. Time and memory are quadratic, so at most `limit` evenly spread rows take part.

    Memories are compared by where two steps through their nearest neighbours lead. Unlike plain similarity, that
    means the same for terse commands as for long paragraphs, so one threshold serves every tenant.
    """
    rows = np.arange(len(points))
    if len(rows) > limit:
        # Steps of the golden ratio spread evenly without falling in with a rhythm in the data.
        rows = np.sort(np.argsort(rows * 0.6180339887498949 % 1)[:limit])
    sample = points.take(rows)
    # Equal texts tie as neighbours. Threads would round them apart, and give a program other topics than the CLI.
    with _limiting, _BLAS.limit(limits=1):
        reach = _neighbourhoods(sample.similarity(sample))
        shared = reach @ reach.T
    groups = _link(shared, MIN_SHARED_NEIGHBOURHOOD)
    centroids = sample.centroids(groups)
    subjects = _link(centroids.similarity(centroids), _same_subject(sample, groups, centroids))
    merged = [rows[np.concatenate([groups[group] for group in subject])] for subject in subjects]
    return sorted(merged, key=lambda group: (-len(group), group.min()))


def members(labels: Indices) -> list[Indices]:
    """The rows of each label that occurs, in label order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def labels_of(groups: list[Indices]) -> Indices:
    """The reverse of `members`."""
    return np.repeat(np.arange(len(groups)), list(map(len, groups)))[np.argsort(np.concatenate(groups))]


def inherited(groups: Indices, count: int, earlier: Indices, weights: NDArray[np.number]) -> Indices:
    """For each of `count` groups, the earlier number that it continues, or 0. Rows without one have 0 in `earlier`."""
    known = np.flatnonzero(earlier)
    pairs, places = np.unique(np.stack([groups[known], earlier[known]], axis=1), axis=0, return_inverse=True)
    overlaps, sizes = np.bincount(places, weights[known]), np.bincount(groups[known], weights[known], count)
    numbers = np.zeros(count, np.int64)
    for pair in np.argsort(-overlaps, kind="stable"):
        group, number = pairs[pair]
        continues = 2 * overlaps[pair] >= min(sizes[group], weights[earlier == number].sum())
        if continues and not numbers[group] and number not in numbers:
            numbers[group] = number
    return numbers


def _same_subject(points: Points, groups: list[Indices], centroids: Points) -> float:
    """Where a program writes from templates, each template is a group of its own, and it takes less to join two."""
    similarity = points.similarity(centroids)
    # Small groups are tight whatever their text, so they count as loose.
    fits = [similarity[rows, group] * (len(rows) >= 8) for group, rows in enumerate(groups)]
    return float(np.interp(np.median(np.concatenate(fits)), TIGHTNESS, SAME_SUBJECT))


def _neighbourhoods(similarity: Vectors) -> Vectors:
    count = len(similarity)
    np.fill_diagonal(similarity, 1)
    neighbours = min(count - 1, max(2, min(count // 6, round(3 * count**0.25))))  # 10 of 150, 21 of 2,500
    farthest = np.partition(similarity, count - neighbours - 1, axis=1)[:, [count - neighbours - 1]]
    rows, columns = np.divmod(np.flatnonzero(similarity >= np.maximum(farthest, MIN_LINK)), count)
    links = csr_array((similarity[rows, columns], (rows, columns)), similarity.shape)
    links = links + links.T
    step = csr_array(links / links.sum(axis=1)[:, None])
    two_steps = step @ step
    two_steps.data = np.sqrt(two_steps.data)
    return unit_rows(two_steps.toarray())


def _link(similarity: Vectors, threshold: float) -> list[Indices]:
    """Average linkage, cut where groups are less alike than `threshold`."""
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and most calls only place memories
    from scipy.spatial.distance import squareform

    if len(similarity) == 1:
        return [np.zeros(1, np.int64)]
    tree = linkage(np.maximum(1 - squareform(similarity, checks=False), 0), "average")
    return members(fcluster(tree, 1 - threshold, "distance"))
