"""The numbers behind a trend's chart: a topic's part of its stream, bucket by bucket."""

from datetime import date
from itertools import pairwise
from typing import NamedTuple

from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, RISKS
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Insight
from memsync_pipeline.snapshots.periods import daily_counts
from memsync_pipeline.store import Db

MOST_BARS = 40
_BUCKETS = {1: "day", 7: "week", 14: "two weeks", 30: "30 days", 91: "quarter"}


class Bar(NamedTuple):
    start: date
    own: int
    total: int
    left: float
    width: float
    """Like `left`, a percentage of the chart."""


class Chart(NamedTuple):
    bars: list[Bar]
    bucket: str
    tallest: int
    divide: float
    """Where the later window begins, as a percentage of the chart."""


def trend_chart(db: Db, scope: Scope, trend: Insight) -> Chart:
    previous, current = trend["previous_window"], trend["current_window"]
    start, change, end = map(date.fromisoformat, (previous["start"], current["start"], current["end"]))
    topic_ids = trend.get("topic_ids") or [trend["topic_id"] or ALL_TOPICS]
    # Problems are a part of their theme, and a theme is a part of its stream.
    is_problems = trend.get("category") == "problems"
    own = daily_counts(db, scope, RISKS if is_problems else trend["stream"], topic_ids, start, end)
    whole = daily_counts(db, scope, trend["stream"], topic_ids if is_problems else [ALL_TOPICS], start, end)
    first, split, stop = times.day_number(start), times.day_number(change), times.day_number(end) + 1
    span = stop - first
    size = next((days for days in _BUCKETS if span / days <= MOST_BARS), max(_BUCKETS))
    # Counted outwards from the change, so that no bar straddles it.
    edges = sorted({first, *range(split, first, -size), *range(split, stop, size), stop})
    bars = [
        Bar(
            start=times.day_date(low),
            own=sum(own.get(day, 0) for day in range(low, high)),
            total=sum(whole.get(day, 0) for day in range(low, high)),
            left=100 * (low - first) / span,
            width=100 * (high - low) / span,
        )
        for low, high in pairwise(edges)
    ]
    return Chart(bars, _BUCKETS[size], max(1, *(bar.total for bar in bars)), 100 * (split - first) / span)
