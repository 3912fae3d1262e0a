"""The numbers behind a bar chart over time: a part of a stream, bucket by bucket."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, RISKS
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Insight
from memsync_pipeline.snapshots.periods import daily_counts
from memsync_pipeline.store import Db

MOST_BARS = 40
LEAST_SCALE = 4
"""So that a stray memory does not fill a chart."""
# Whole weeks, so that a weekly series fits them too.
_BUCKETS = {1: "day", 7: "week", 14: "two weeks", 28: "four weeks", 91: "quarter", 364: "year"}


class Bar(NamedTuple):
    start: date
    end: date
    own: int
    total: int
    left: float
    width: float
    """Like `left`, a percentage of the chart."""


class Chart(NamedTuple):
    bars: list[Bar]
    bucket: str
    tallest: int
    divide: float | None
    """Where a trend's later window begins, as a percentage of the chart."""


def bar_chart(
    own: Mapping[int, int], whole: Mapping[int, int], days: range, split: int | None = None, shortest: int = 1
) -> Chart:
    """From counts by day number. Buckets are counted outwards from `split`, so that no bar straddles it."""
    size = next((size for size in _BUCKETS if size >= shortest and len(days) / size <= MOST_BARS), max(_BUCKETS))
    pivot = days.start if split is None else split
    edges = sorted({days.start, *range(pivot, days.start, -size), *range(pivot, days.stop, size), days.stop})
    owns, totals = (_by_bucket(counts, edges) for counts in (own, whole))
    bars = [
        Bar(
            start=times.day_date(low),
            end=times.day_date(high - 1),
            own=owns[high],
            total=totals[high],
            left=100 * (low - days.start) / len(days),
            width=100 * (high - low) / len(days),
        )
        for low, high in pairwise(edges)
    ]
    tallest = max(LEAST_SCALE, *(max(bar.own, bar.total) for bar in bars))
    return Chart(bars, _BUCKETS[size], tallest, None if split is None else 100 * (split - days.start) / len(days))


def _by_bucket(counts: Mapping[int, int], edges: Sequence[int]) -> Counter[int]:
    """By the edge at which each ends."""
    sums = Counter[int]()
    for day, count in counts.items():
        if edges[0] <= day < edges[-1]:
            sums[edges[bisect_right(edges, day)]] += count
    return sums


def timeline(own: Mapping[int, int], days: range) -> Chart | None:
    """None if there is no passage of time to show."""
    return bar_chart(own, {}, days) if len(days) > 1 and any(day in days for day in own) else None


def topic_timeline(db: Db, scope: Scope, topic_ids: Collection[int], days: range) -> Chart | None:
    if not days:
        return None
    return timeline(daily_counts(db, scope, MEMORIES, topic_ids, *map(times.day_date, (days[0], days[-1]))), days)


def trend_chart(db: Db, scope: Scope, trend: Insight) -> Chart:
    previous, current = trend["previous_window"], trend["current_window"]
    start, change, end = map(date.fromisoformat, (previous["start"], current["start"], current["end"]))
    topic_ids = trend.get("topic_ids") or [trend["topic_id"] or ALL_TOPICS]
    # Problems are a part of their theme, and a theme is a part of its stream.
    is_problems = trend.get("category") == "problems"
    own = daily_counts(db, scope, RISKS if is_problems else trend["stream"], topic_ids, start, end)
    whole = daily_counts(db, scope, trend["stream"], topic_ids if is_problems else [ALL_TOPICS], start, end)
    return bar_chart(own, whole, range(times.day_number(start), times.day_number(end) + 1), times.day_number(change))
