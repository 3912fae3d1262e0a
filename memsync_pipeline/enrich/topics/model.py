"""A tenant's topics between calls: counters, vectors and hashed features, and no text."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors
from scipy.sparse import csr_array

from memsync_pipeline.enrich.topics.features import FEATURES, Indices, Points, Space, read
from memsync_pipeline.enrich.topics.templates import without_templates
from memsync_pipeline.errors import StoreError
from memsync_pipeline.text.embedders import Vectors

NEW, OTHER = -1, 0
"""In place of a cluster number: a memory that has none yet, and one that fits no topic."""
MAX_TOPICS = 250
POOR_FIT, NO_FIT = 0.6, 0.35
"""As shares of `Topics.usual_fit`. Below the first a memory may be about something new; below the second it is."""
MIN_RESIZE, RESIZE_SHARE = 3, 0.2


class TopicText(NamedTuple):
    memory_id: int
    user_id: str
    text: str
    cluster: int = NEW


def clusters_of(memories: Sequence[TopicText]) -> Indices:
    return np.array([memory.cluster for memory in memories], np.int64)


def resized(before: Indices, after: Indices) -> Indices:
    """The clusters that clearly grow or shrink between two placements of the same memories.

    In an old tenant most memories cannot move, so a model that places later ones otherwise would show a false trend.
    """
    width = max(before.max(initial=0), after.max(initial=0)) + 1
    sizes = np.bincount(before, minlength=width)
    is_resized = np.abs(np.bincount(after, minlength=width) - sizes) >= np.maximum(MIN_RESIZE, RESIZE_SHARE * sizes)
    return np.setdiff1d(np.flatnonzero(is_resized), [OTHER])


@dataclass(slots=True)
class TopicProgress:
    """How far the tenant has come. It says nothing of any memory's content."""

    next_cluster: int = 1
    seen: int = 0
    seen_at_regrouping: int = 0
    seen_at_discovery: int = 0
    misfits: int = 0
    """Memories that fitted no topic well since the last search for new subjects."""

    def fresh_numbers(self, count: int) -> Indices:
        self.next_cluster += count
        return np.arange(self.next_cluster - count, self.next_cluster)


@dataclass(slots=True)
class Topics:
    embedder: str
    language: str
    space: Space
    templates: frozenset[int]
    centroids: Points
    clusters: Indices
    """The cluster number of each centroid. A merged topic has several."""
    last_used: Indices
    """`Progress.seen` when each centroid last took a memory."""
    usual_fit: float
    """The similarity between the tenant's median memory and its centroid."""

    def points(self, memories: Sequence[TopicText]) -> Points:
        texts = without_templates([memory.text for memory in memories], self.templates)
        return self.space.place(read(texts, self.embedder, self.language))

    def fits(self, points: Points) -> Vectors:
        """Each point's similarity to each centroid, and in a last column what it takes to join any."""
        similarity = points.similarity(self.centroids) * points.has_words()[:, None]
        return np.column_stack([similarity, np.full(len(points), max(NO_FIT * self.usual_fit, 0.01), np.float32)])

    @property
    def columns(self) -> Indices:
        """The cluster of each column of `fits`."""
        return np.append(self.clusters, OTHER)

    def nearest(self, points: Points) -> Indices:
        """Each point's cluster."""
        return np.asarray(self.columns[self.fits(points).argmax(axis=1)])

    def keep(self, rows: Indices) -> None:
        self.centroids, self.clusters = self.centroids.take(rows), self.clusters[rows]
        self.last_used = self.last_used[rows]

    def add(self, centroids: Points, progress: TopicProgress) -> None:
        """Where there is no room, the topics that have been idle longest stop taking memories."""
        self.keep(np.sort(np.argsort(-self.last_used, kind="stable")[: MAX_TOPICS - len(centroids)]))
        self.centroids = self.centroids.followed_by(centroids)
        self.clusters = np.concatenate([self.clusters, progress.fresh_numbers(len(centroids))])
        self.last_used = np.concatenate([self.last_used, np.full(len(centroids), progress.seen)])


def dump(progress: TopicProgress, topics: Topics | None) -> bytes:
    arrays = {"progress": np.array(astuple(progress), np.int64)}
    if topics is not None:
        wording = topics.centroids.wording
        arrays |= {
            "language": np.frombuffer(topics.language.encode(), np.uint8),
            "centre": topics.space.centre,
            "common_features": topics.space.common_features,
            "rarities": topics.space.rarities,
            "templates": np.array(sorted(topics.templates), np.uint32),
            "meaning": topics.centroids.meaning,
            "weights": wording.data,
            "features": wording.indices.astype(np.int32),
            "starts": wording.indptr.astype(np.int32),
            "clusters": topics.clusters,
            "last_used": topics.last_used,
            "usual_fit": np.array([topics.usual_fit]),
        }
    return bytes(safetensors.save(arrays))


def load(model: bytes, embedder: str) -> tuple[TopicProgress, Topics | None]:
    """An empty model is one that has yet to be learnt."""
    if not model:
        return TopicProgress(), None
    try:
        arrays = safetensors.load(model)
        progress = TopicProgress(*arrays["progress"].tolist())
        if len(arrays) == 1:
            return progress, None
        shape = len(arrays["meaning"]), FEATURES
        wording = csr_array((arrays["weights"], arrays["features"], arrays["starts"]), shape)
        wording.check_format()
        return progress, Topics(
            embedder,
            arrays["language"].tobytes().decode(),
            Space(arrays["centre"], arrays["common_features"], arrays["rarities"]),
            frozenset(arrays["templates"].tolist()),
            Points(arrays["meaning"], wording),
            arrays["clusters"],
            arrays["last_used"].copy(),
            float(arrays["usual_fit"][0]),
        )
    except (SafetensorError, KeyError, ValueError, TypeError) as error:
        raise StoreError(
            "A tenant's topic model is damaged or was written by a newer release. "
            "Upgrade memsync-pipeline, or run `memsync reenrich`."
        ) from error


def without_content(model: bytes) -> bytes:
    """The model less all that it learnt from text, for erasure. The next call relearns it from the stored memories."""
    return dump(load(model, "")[0], None)
