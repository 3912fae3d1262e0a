"""Groups a tenant's memories into topics whose numbers stay put as more arrive."""

import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from memsync_pipeline.intelligence.topics.embedders import embed, unit_rows


class TopicText(NamedTuple):
    memory_id: int
    user_id: str
    text: str
    cluster: int | None = None


class TopicUpdate(NamedTuple):
    model: bytes
    clusters: dict[int, int]
    """The cluster of every new memory, and of every stored one that moves, by `memory_id`."""


def assign_topics(
    model: bytes | None, new: Sequence[TopicText], stored: Callable[[int], Sequence[TopicText]], embedder: str
) -> TopicUpdate:
    """Give each new memory the nearest cluster, or one of its own."""
    vectors = embed([memory.text for memory in new], embedder)
    sums = np.load(io.BytesIO(model)) if model else vectors[:1].copy()
    clusters = {}
    for memory, vector in zip(new, vectors, strict=True):
        similarity = unit_rows(sums) @ vector
        nearest = int(similarity.argmax())
        if similarity[nearest] < 0.3 and len(sums) < 100:
            nearest, sums = len(sums), np.vstack([sums, vector])
        else:
            sums[nearest] += vector
        clusters[memory.memory_id] = nearest + 1
    buffer = io.BytesIO()
    np.save(buffer, sums)
    return TopicUpdate(buffer.getvalue(), clusters)
