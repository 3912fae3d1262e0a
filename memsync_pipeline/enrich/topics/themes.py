"""Group a tenant's topics into about six to twelve themes."""

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.enrich.topics.features import Indices, Points
from memsync_pipeline.model.themes import MAX_THEMES
from memsync_pipeline.text.embedders import Vectors, unit_rows
from memsync_pipeline.text.subjects import vocabulary

COVERAGE = 0.84
"""Topics are joined until the largest themes hold this share of the memories, and after that only if `RELATED`."""
RELATED, AKIN, UNRELATED = 0.35, 0.05, 0.1
MAX_GUESTS = 0.2
MAX_SHARE = 0.3
MIN_THEMES = 6
MIN_SHARE, MIN_MEMORIES = 0.01, 4
SIZE_PENALTY = 0.05
"""Of two pairs that are equally alike, the smaller is joined first."""
LOYALTY = 0.3
"""The similarity that two topics gain by being in one theme already, so that themes hold as data arrives."""
MEANING_WEIGHT, WORDING_WEIGHT, SUBJECT_WEIGHT, AREA_WEIGHT = 0.4, 0.3, 0.2, 0.1
_SHARPNESS = 12


def likeness(centroids: Points, embedder: str) -> Vectors:
    """Topic by topic: in meaning, in wording, and in the general subjects and areas that they are nearest to."""
    known = vocabulary(embedder)
    names = unit_rows(known.vectors - known.vectors.mean(axis=0))
    area_vectors = unit_rows(np.eye(len(known.areas))[known.area_of].T @ names)
    nearness = np.exp(_SHARPNESS * centroids.meaning @ names.T)
    subjects, areas = unit_rows(nearness @ names), unit_rows(nearness @ area_vectors[known.area_of])
    similarity: Vectors = MEANING_WEIGHT * centroids.meaning @ centroids.meaning.T
    similarity += WORDING_WEIGHT * (centroids.wording @ centroids.wording.T).toarray()
    similarity += SUBJECT_WEIGHT * subjects @ subjects.T + AREA_WEIGHT * areas @ areas.T
    return similarity


def group_topics(similarity: Vectors, sizes: Indices, current: Indices, total: int, room: int = MAX_THEMES) -> Indices:
    """Each topic's group, from 0 for the largest; -1 for a topic that is in none. `current` is its theme, or 0.

    Centroid linkage, which SciPy's cannot do with weights and a largest size.
    """
    products = similarity + LOYALTY * ((current[:, None] == current) & (current > 0)).astype(np.float64)
    groups, counts, weights = np.arange(len(sizes)), sizes.astype(np.float64), np.sqrt(sizes)
    least = max(MIN_MEMORIES, MIN_SHARE * total)
    while True:
        is_covered = np.sort(counts)[::-1][:room].sum() >= COVERAGE * sizes.sum()
        is_few = np.count_nonzero(counts >= least) <= MIN_THEMES
        pair = _best_pair(products, counts, MAX_SHARE * total, RELATED if is_covered else UNRELATED)
        if pair is None or (is_covered and is_few and counts[list(pair)].min() >= least):
            break
        kept, joined = pair
        share = weights[kept] / (weights[kept] + weights[joined])
        products[kept] = share * products[kept] + (1 - share) * products[joined]
        products[:, kept] = share * products[:, kept] + (1 - share) * products[:, joined]
        weights[kept] += weights[joined]
        counts[kept], counts[joined] = counts[kept] + counts[joined], 0
        groups[groups == joined] = kept
    # A theme that is there gives way only to a clearly larger one.
    standing = counts * (1 + LOYALTY * (np.bincount(groups, current > 0, len(sizes)) > 0))
    largest = [group for group in np.argsort(-standing, kind="stable")[:room] if standing[group] >= least]
    ranks = np.full(len(sizes), -1)
    ranks[largest] = np.arange(len(largest))
    # What is left joins its nearest theme, as long as that stays mostly what its title will say.
    cosines, room_left = _cosines(products), np.minimum(MAX_GUESTS * counts, MAX_SHARE * total - counts)
    for group in np.argsort(-counts, kind="stable") if largest else ():
        host = largest[cosines[group, largest].argmax()]
        if ranks[group] < 0 and cosines[group, host] >= AKIN and 0 < counts[group] <= room_left[host]:
            ranks[group] = ranks[host]
            room_left[host] -= counts[group]
    return ranks[groups]


def _cosines(products: NDArray[np.float64]) -> NDArray[np.float64]:
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    return np.asarray(products / np.outer(lengths, lengths))


def _best_pair(
    products: NDArray[np.float64], counts: NDArray[np.float64], most: float, least_similarity: float
) -> tuple[int, int] | None:
    cosines = _cosines(products)
    together, apart = np.add.outer(counts, counts), np.outer(counts, counts)
    allowed = np.triu((apart > 0) & (together <= most) & (cosines >= least_similarity), 1)
    if not allowed.any():
        return None
    costs = np.where(allowed, (1 - cosines) * (apart / np.maximum(together, 1)) ** SIZE_PENALTY, np.inf)
    return divmod(int(costs.argmin()), len(counts))
