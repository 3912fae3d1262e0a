"""How far a snapshot can be trusted: the product of six parts, each from 0 to 1."""

import math
from collections.abc import Collection

from memsync_pipeline.model.evidence import ALL_TOPICS, DEDUPLICATED, DELETED, MEMORIES, RECALLS, UNASSESSED, UPDATED
from memsync_pipeline.model.snapshot import ProfileResult
from memsync_pipeline.synthesis.sample import Sample

LOW_CONFIDENCE = 0.3
FEW_MEMORIES = 5
DECISIVE_SHARE = 0.1
"""A content type with this share of the sample makes the whole snapshot low-confidence by missing its minimums."""


def confidence_parts(
    sample: Sample,
    topics: Collection[int | None],
    conflicts: int,
    profiles: Collection[ProfileResult],
    unassessed: float,
) -> dict[str, float]:
    size = sample.size.n
    series = sample.evidence.series.get((MEMORIES, ALL_TOPICS))
    days = len(series.days) if series else 0
    covered = sum(sample.total(MEMORIES, topic).n for topic in topics)
    has_events = any(sample.total(measure).n for measure in (UPDATED, DEDUPLICATED, DELETED))
    parts = {
        "evidence": size / (size + 4) * (0.8 + 0.04 * min(days, 5)),
        "streams": 0.8 + 0.1 * bool(sample.total(RECALLS).n) + 0.1 * has_events,
        "coverage": 0.6 + 0.4 * min(1.0, covered / max(size, 1)),
        "consistency": max(0.6, 1 - 0.1 * conflicts),
        "minimums": 1 - 0.5 * _share_missing(profiles),
        "language": 1 - 0.5 * unassessed,
    }
    return {name: round(value, 3) for name, value in parts.items()}


def overall(parts: dict[str, float]) -> float:
    return round(math.prod(parts.values()), 2)


def is_low(sample: Sample, confidence: float, profiles: Collection[ProfileResult]) -> bool:
    return sample.size.n < FEW_MEMORIES or confidence < LOW_CONFIDENCE or _share_missing(profiles) >= DECISIVE_SHARE


def unassessed_share(sample: Sample) -> float:
    """The share of memories in a language that the signals do not cover."""
    return min(1.0, sample.total(UNASSESSED).n / max(sample.size.n, 1))


def _share_missing(profiles: Collection[ProfileResult]) -> float:
    missing = sum(result["memory_count"] for result in profiles if result["low_confidence"])
    return missing / max(1, sum(result["memory_count"] for result in profiles))
