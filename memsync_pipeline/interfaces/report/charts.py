"""The numbers behind a trend's chart: a topic's share of its stream, bucket by bucket."""

import math
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from memsync_pipeline.intelligence.periods import daily_counts
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Insight
from memsync_pipeline.store import Db

MOST_BARS = 40
_BUCKETS = {1: "day", 7: "week", 14: "two weeks", 30: "30 days", 91: "quarter"}


class Bar(NamedTuple):
    start: date
    memories: int
    total: int
    is_current: bool
    left: float
    width: float
    height: float
    """Like `left` and `width`, a percentage of the chart."""


class Level(NamedTuple):
    """A window's share, drawn as a line across it."""

    share: float
    left: float
    right: float
    height: float


class Chart(NamedTuple):
    bars: list[Bar]
    levels: list[Level]
    bucket: str
    top: float
    start: date
    change: date
    end: date


def trend_chart(db: Db, scope: Scope, trend: Insight) -> Chart:
    previous, current = trend["previous_window"], trend["current_window"]
    start, change, end = map(date.fromisoformat, (previous["start"], current["start"], current["end"]))
    own, whole = (
        daily_counts(db, scope, trend["stream"], topic_id, start, end)
        for topic_id in (trend["topic_id"] or ALL_TOPICS, ALL_TOPICS)
    )
    first, split, stop = times.day_number(start), times.day_number(change), times.day_number(end) + 1
    span = stop - first
    # A bar needs a handful of memories, or every share would be 0% or 100%.
    most = max(8, min(MOST_BARS, sum(whole.values()) // 6))
    size = next((days for days in _BUCKETS if span / days <= most), max(_BUCKETS))
    # Counted outwards from the change, so that no bar straddles it.
    edges = sorted({first, *range(split, first + size // 2, -size), split, *range(split, stop - size // 2, size), stop})
    buckets = [
        (low, high, *(sum(counts.get(day, 0) for day in range(low, high)) for counts in (own, whole)))
        for low, high in pairwise(edges)
    ]
    shares = [n / total if total else 0 for _, _, n, total in buckets]
    top = math.ceil(10 * max(*shares, previous["share"], current["share"], 0.01)) / 10

    def across(day: int) -> float:
        return 100 * (day - first) / span

    bars = [
        Bar(times.day_date(low), n, total, low >= split, across(low), across(high) - across(low), 100 * share / top)
        for (low, high, n, total), share in zip(buckets, shares, strict=True)
    ]
    levels = [
        Level(window["share"], left, right, 100 * window["share"] / top)
        for window, left, right in ((previous, 0, across(split)), (current, across(split), 100))
    ]
    return Chart(bars, levels, _BUCKETS[size], top, start, change, end)
