"""A tenant's topics between calls: counters, vectors and hashed features, and no text."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.enrich.topics.features import FEATURES, Indices, Points, Space
from memsync_pipeline.errors import StoreError
from memsync_pipeline.text.sparse import SparseRows

_MAGIC = b"memsync-topics"
FORMAT = 1
# Each array is in NumPy's .npy format. np.save and np.load would take longer than placing a few memories does.
_NPY_HEADER_BYTES = 118
_NPY_PREFIX = b"\x93NUMPY\x01\x00" + _NPY_HEADER_BYTES.to_bytes(2, "little")
_NPY_HEADER = re.compile(
    re.escape(_NPY_PREFIX) + rb"\{'descr': '([<>][fiu][48])', 'fortran_order': False, 'shape': \(([\d, ]*)\), \} *\n"
)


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
    parts = [_MAGIC, bytes([FORMAT, len(arrays)])]
    for array in arrays:
        header = f"{{'descr': '{array.dtype.str}', 'fortran_order': False, 'shape': {array.shape}, }}"
        parts += [_NPY_PREFIX, header.encode().ljust(_NPY_HEADER_BYTES - 1), b"\n", array.tobytes()]
    return b"".join(parts)


def load(model: bytes | None) -> tuple[Progress, Topics | None]:
    if model is None:
        return Progress(), None
    try:
        counters, *arrays = _arrays(model)
        progress = Progress(*counters.tolist())
        if not arrays:
            return progress, None
        centre, features, rarities, openers, meaning, weights, columns, starts, clusters, last_used, poor_fit = arrays
        if len(starts) != len(meaning) + 1 or not len(weights) == len(columns) == starts[-1]:
            raise ValueError("the centroids' parts do not fit together")
    except (ValueError, OverflowError, IndexError) as error:
        raise StoreError(
            "A tenant's topic model is damaged or was written by a newer release. "
            "Upgrade memsync-pipeline, or run `memsync reenrich`."
        ) from error
    centroids = Points(meaning, SparseRows(weights, columns, starts, (len(meaning), FEATURES)))
    space = Space(centre, features, rarities)
    return progress, Topics(space, frozenset(openers.tolist()), centroids, clusters, last_used, float(poor_fit))


def _arrays(model: bytes) -> Iterator[NDArray[Any]]:
    if not model.startswith(_MAGIC + bytes([FORMAT])):
        raise ValueError("unknown format")
    offset = len(_MAGIC) + 2
    for _ in range(model[offset - 1]):
        header = _NPY_HEADER.match(model, offset)
        if header is None:
            raise ValueError("no array header")
        shape = [int(length) for length in header[2].split(b",") if length]
        array = np.frombuffer(model, header[1].decode(), math.prod(shape), header.end())
        offset = header.end() + array.nbytes
        yield array.reshape(shape).copy()
