"""A tenant's topics between calls: counters, vectors and hashed features, and no text."""

import io
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from memsync_pipeline.errors import StoreError
from memsync_pipeline.intelligence.topics.features import FEATURES, Indices, Points, Space

_MAGIC = b"memsync-topics"
FORMAT = 1


@dataclass(slots=True)
class Progress:
    """How far the tenant has come. It says nothing of any memory's content."""

    next_cluster: int = 1
    seen: int = 0
    seen_at_regrouping: int = 0
    seen_at_discovery: int = 0
    misfits: int = 0
    """Memories that fitted no topic well since the last search for new subjects."""


@dataclass(slots=True)
class Topics:
    space: Space
    openers: frozenset[int]
    centroids: Points
    clusters: Indices
    """The cluster number of each centroid."""
    last_used: Indices
    """`Progress.seen` when each centroid last took a memory."""
    poor_fit: float
    """A memory less similar than this to every centroid may be about something new."""


def dump(progress: Progress, topics: Topics | None) -> bytes:
    counters = (progress.next_cluster, progress.seen, progress.seen_at_regrouping, progress.seen_at_discovery)
    arrays = [np.array([*counters, progress.misfits], np.int64)]
    if topics is not None:
        wording = topics.centroids.wording
        arrays += [
            topics.space.centre,
            topics.space.common_features,
            topics.space.rarities,
            np.array(sorted(topics.openers), np.uint32),
            topics.centroids.meaning,
            wording.data,
            wording.indices.astype(np.int32),
            wording.indptr.astype(np.int32),
            topics.clusters,
            topics.last_used,
            np.array(topics.poor_fit),
        ]
    buffer = io.BytesIO()
    buffer.write(_MAGIC + bytes([FORMAT, len(arrays)]))
    for array in arrays:
        np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def load(model: bytes | None) -> tuple[Progress, Topics | None]:
    if model is None:
        return Progress(), None
    buffer = io.BytesIO(model)
    try:
        if buffer.read(len(_MAGIC) + 1) != _MAGIC + bytes([FORMAT]):
            raise ValueError("unknown format")
        counters, *arrays = (np.load(buffer, allow_pickle=False) for _ in range(buffer.read(1)[0]))
        progress = Progress(*counters.tolist())
        if not arrays:
            return progress, None
        centre, features, rarities, openers, meaning, weights, columns, starts, clusters, last_used, poor_fit = arrays
        centroids = Points(meaning, csr_array((weights, columns, starts), (len(meaning), FEATURES)))
    except (ValueError, EOFError, IndexError) as error:
        raise StoreError(
            "A tenant's topic model is damaged or was written by a newer release. "
            "Upgrade memsync-pipeline, or run `memsync reenrich`."
        ) from error
    space = Space(centre, features, rarities)
    return progress, Topics(space, frozenset(openers.tolist()), centroids, clusters, last_used, float(poor_fit))
