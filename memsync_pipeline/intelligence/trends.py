"""Trends: changes in a topic's share of a stream that chance and bursts do not explain."""

from typing import Literal, NamedTuple

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Evidence
from memsync_pipeline.model.snapshot import Window


class Trend(NamedTuple):
    topic_id: int
    stream: Literal["memories", "recalls"]
    direction: Literal["rising", "falling", "new"]
    previous: Window
    current: Window
    confidence: float


def find_trends(evidence: Evidence) -> list[Trend]:
    """The scope's trends, strongest first."""
    return []


def why_no_trends(evidence: Evidence) -> str | None:
    """Why trends cannot be assessed at all, if they cannot."""
    return None if (MEMORIES, ALL_TOPICS) in evidence.series else "The memories have no dates."
