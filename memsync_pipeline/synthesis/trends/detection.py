"""Trends: changes in a topic's share of a stream that chance and bursts do not explain.

Each topic's share of the newest days is held against its share before, at several window lengths. Each comparison
gives a Bayes factor: how much likelier the counts are after a change of about threefold than after none. Sharing the
prior odds between the topics and the windows pays for having looked in many places.
Memories of one day are not independent, so the evidence is discounted by how much more the days vary than
independent memories would.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, RISKS, Evidence, Series
from memsync_pipeline.model.snapshot import Window
from memsync_pipeline.model.times import day_date
from memsync_pipeline.sample.spikes import MIN_USUAL_DAYS

Stream = Literal["memories", "recalls"]
Floats = NDArray[np.float64]

STREAMS: tuple[Stream, ...] = ("memories", "recalls")
WINDOW_DAYS = (7, 14, 21, 30, 45, 60, 75, 90, 120, 150, 180, 270, 365)
PROBLEM_WINDOW_DAYS = (3, *WINDOW_DAYS)
PROBLEM_PRIOR = 0.1
"""The prior odds that some theme's share of problems rose. Low, as these alarms come on top of the others."""
MIN_ACTIVE_DAYS = 3
"""In each window; and for the topic, in the window where its share is higher."""
MIN_TOPIC_COUNT = 8
FULL_INFORMATION = 5
"""A comparison with less, of a small topic or a short window, gets less of the prior odds: it could seldom use them."""
LEAST_WEIGHT = 0.3
"""Where all comparisons are that weak, some of the odds stay unused."""
CHANGE_MEAN, CHANGE_VARIANCE = 1.2, 0.25
"""The prior for the size of a change, in log odds."""
MIN_ODDS = 4.3
"""Set by simulation, so that 3 to 4% of scopes with random dates get a trend."""
MIN_SHARE_RATIO = 1.5
STEADY_PACE = 1.2
"""A topic whose count per day changed less than this has no trend, whatever other topics did to its share."""


class Trend(NamedTuple):
    topic_id: int
    stream: Stream
    direction: Literal["rising", "falling", "new"]
    previous: Window
    current: Window
    confidence: float


class _Windows(NamedTuple):
    """One column per window length. `counts`, `active_days` and the scatters have one row per topic."""

    start: NDArray[np.int64]
    end: NDArray[np.int64]
    total: Floats
    counts: Floats
    active_days: Floats
    scatter: Floats
    """The variance of the share, as the days in the window show it."""
    independent_scatter: Floats
    """What that would be if memories were independent."""

    @property
    def share(self) -> Floats:
        return self.counts / self.total

    @property
    def pace(self) -> Floats:
        return self.counts / (self.end - self.start + 1)

    def describe(self, topic: int, scale: int) -> Window:
        count, total = int(self.counts[topic, scale]), int(self.total[scale])
        start, end = (day_date(int(days[scale])).isoformat() for days in (self.start, self.end))
        return Window(start=start, end=end, count=count, total=total, share=round(count / total, 4))


def find_trends(evidence: Evidence) -> list[Trend]:
    """The scope's trends, strongest first, at most one for each topic and stream."""
    found = [scored for stream in STREAMS for scored in _stream_trends(evidence, stream)]
    return [trend for _, trend in sorted(found, key=lambda scored: (-scored[0], scored[1].topic_id))]


def find_worsening(evidence: Evidence) -> list[Trend]:
    """The themes in which the share of memories that name a problem rose, strongest first."""
    themes = [theme.id for theme in evidence.themes if (RISKS, theme.id) in evidence.series]
    found = []
    for key in themes:
        problems, whole = {key: evidence.series[RISKS, key]}, evidence.series[MEMORIES, key]
        found += _changes(problems, whole, "memories", PROBLEM_WINDOW_DAYS, PROBLEM_PRIOR / len(themes))
    recent = evidence.as_of and (evidence.as_of - timedelta(WINDOW_DAYS[3])).date().isoformat()
    return [
        trend
        for _, trend in sorted(found, key=lambda scored: (-scored[0], scored[1].topic_id))
        if trend.direction == "rising" and trend.current["end"] >= (recent or "")
    ]


def share_trend(part: Series, whole: Series) -> Trend | None:
    """The change in the share of the memories that were picked out beforehand, as by a tracker."""
    found = (
        _changes({ALL_TOPICS: part}, whole, "memories", WINDOW_DAYS) if part.counts.sum() < whole.counts.sum() else []
    )
    return found[0][1] if found else None


def can_show_trend(whole: Series) -> bool:
    return next(_window_starts(whole.days.tolist()), None) is not None


def why_no_trends(evidence: Evidence) -> str | None:
    """Why trends cannot be assessed at all, or None if they can."""
    dated = [
        series.days for stream in STREAMS if (series := evidence.series.get((stream, ALL_TOPICS))) and len(series.days)
    ]
    if not dated:
        return "The memories have no dates."
    if any(next(_window_starts(days.tolist()), None) for days in dated):
        return None
    if evidence.scope.user_id is None and len(dated[0]) > MIN_USUAL_DAYS:
        return "There was no spike. A slower change takes at least ten days to show."
    if all(len(days) == 1 for days in dated):
        return "The memories all have the same date."
    return f"Too few days have activity: a trend compares two periods with at least {MIN_ACTIVE_DAYS} active days each."


def _window_starts(days: list[int], lengths: Sequence[int] = WINDOW_DAYS) -> Iterator[tuple[int, int]]:
    """The first days of each previous and current window that the data can fill."""
    for length in lengths:
        previous_length = min(6 * length, 730)
        current = days[-1] + 1 - length
        split = bisect_left(days, current)
        if len(days) - split >= MIN_ACTIVE_DAYS:
            previous = max(current - previous_length, days[0])
            if split - bisect_left(days, previous) >= MIN_ACTIVE_DAYS:
                yield previous, current


def _stream_trends(evidence: Evidence, stream: Stream) -> list[tuple[float, Trend]]:
    # A theme's one topic would be the same test twice, and the recalls of its users are counted by topic only.
    only = {theme.topic_ids[0] for theme in evidence.themes if len(theme.children) == 1}
    parents = {theme.id for theme in evidence.themes if theme.children}
    left_out = {ALL_TOPICS, *(only if stream == MEMORIES else parents)}
    parts = {key: own for (measure, key), own in evidence.series.items() if measure == stream and key not in left_out}
    if not parts:
        return []
    return [
        (odds, trend._replace(direction="new") if _is_new(evidence, trend, parts[trend.topic_id]) else trend)
        for odds, trend in _changes(parts, evidence.series[stream, ALL_TOPICS], stream, WINDOW_DAYS)
    ]


def _changes(
    parts: Mapping[int, Series], whole: Series, stream: Stream, lengths: Sequence[int], prior: float = 1
) -> list[tuple[float, Trend]]:
    """The parts whose share of `whole` changed, each with the logarithm of its odds."""
    large = {topic_id: series for topic_id, series in parts.items() if series.counts.sum() >= MIN_TOPIC_COUNT}
    starts = list(_window_starts(whole.days.tolist(), lengths)) if large else []
    if not starts:
        return []
    topics = dict(sorted(large.items()))
    previous_starts, current_starts = np.array(starts).T

    daily = np.zeros((len(topics), len(whole.days)))
    for row, series in zip(daily, topics.values(), strict=True):
        row[whole.days.searchsorted(series.days)] = series.counts
    previous = _measure(daily, whole, previous_starts, current_starts - 1)
    current = _measure(daily, whole, current_starts, np.full_like(current_starts, whole.days[-1]))
    dispersion = _dispersion(daily, whole, list(topics.values()), previous, current)
    statistics = np.where(_is_material(previous, current), _deviance(previous, current) / dispersion, 0)
    information = _information(previous, current) / dispersion
    weights = np.clip(information / FULL_INFORMATION, 1e-12, 1) / len(starts)
    log_priors = np.log(prior * weights / max(weights.sum(), LEAST_WEIGHT))
    log_odds = np.logaddexp.reduce(_log_bayes_factors(statistics, information) + log_priors, axis=1)

    found = []
    for topic, topic_id in enumerate(topics):
        if log_odds[topic] < math.log(MIN_ODDS):
            continue
        scale = int(statistics[topic].argmax())
        before, after = previous.describe(topic, scale), current.describe(topic, scale)
        rose = current.share[topic, scale] > previous.share[topic, scale]
        # 0.6 at the threshold, and 0.1 more for each tenfold rise in the odds.
        confidence = round(min(0.95, 0.6 + 0.1 * float(log_odds[topic] - math.log(MIN_ODDS)) / math.log(10)), 2)
        trend = Trend(topic_id, stream, "rising" if rose else "falling", before, after, confidence)
        found.append((float(log_odds[topic]), trend))
    return found


def _is_new(evidence: Evidence, trend: Trend, series: Series) -> bool:
    """From the total where it can be had, since the series leaves out old years."""
    total = evidence.totals.get((trend.stream, trend.topic_id))
    first_day = (total and total.first_day) or day_date(int(series.days[0]))
    return trend.direction == "rising" and first_day.isoformat() >= trend.current["start"]


def _measure(daily: Floats, whole: Series, start: NDArray[np.int64], end: NDArray[np.int64]) -> _Windows:
    inside = ((whole.days[:, None] >= start) & (whole.days[:, None] <= end)).astype(np.float64)
    sizes = whole.counts.astype(np.float64)
    total, squared_sizes, count = sizes @ inside, sizes**2 @ inside, daily @ inside
    share = count / total
    residuals = daily**2 @ inside - 2 * share * ((daily * sizes) @ inside) + share**2 * squared_sizes
    expected = share * (1 - share) * (total - squared_sizes / total)
    return _Windows(start, end, total, count, (daily > 0) @ inside, residuals / total**2, expected / total**2)


def _dispersion(daily: Floats, whole: Series, topics: list[Series], previous: _Windows, current: _Windows) -> Floats:
    """How many memories are worth one independent one, by topic and window."""
    own = (previous.scatter + current.scatter) / (previous.independent_scatter + current.independent_scatter + 1e-12)
    # Few days say little about one topic's bursts, so the stream's habit is a floor, as far as the topic has bursts.
    burst_sizes = np.array([series.squares.sum() / series.counts.sum() for series in topics])
    habit = np.minimum(burst_sizes, _stream_dispersion(daily, whole))[:, None]

    def beyond(estimate: Floats, noise: float) -> Floats:
        """An estimate up to `noise` above 1 is taken as 1; one twice as far, in full."""
        return np.maximum(np.minimum(estimate, 2 * (estimate - noise) - 1), 1)

    return np.maximum(beyond(own, 0.5), beyond(habit, 0.15))


def _stream_dispersion(daily: Floats, whole: Series) -> float:
    """How bursty all topics are together: 1 for independent memories, n if each day has n on one subject.

    Each day is held against the one before, so that a real trend does not pass for noise.
    """
    sizes = whole.counts.astype(np.float64)
    shares = daily.sum(axis=1) / sizes.sum()
    weights = sizes[1:] * sizes[:-1] / (sizes[1:] + sizes[:-1])
    steps = (np.diff(daily / sizes) ** 2 * weights).mean(axis=1)
    return float(steps.sum() / ((shares * (1 - shares)).sum() + 1e-12))


def _deviance(previous: _Windows, current: _Windows) -> Floats:
    """The likelihood-ratio statistic for two shares against one: about chi-squared, with one degree of freedom."""

    def log_likelihood(count: Floats, total: Floats) -> Floats:
        share = np.minimum(np.maximum(count / total, 1e-12), 1 - 1e-12)
        return np.asarray(count * np.log(share) + (total - count) * np.log1p(-share))

    apart = log_likelihood(previous.counts, previous.total) + log_likelihood(current.counts, current.total)
    return np.maximum(2 * (apart - log_likelihood(previous.counts + current.counts, previous.total + current.total)), 0)


def _information(previous: _Windows, current: _Windows) -> Floats:
    """The inverse variance of the log odds ratio, were nothing to change."""
    total = previous.total + current.total
    share = (previous.counts + current.counts) / total
    return np.asarray(share * (1 - share) * previous.total * current.total / total)


def _log_bayes_factors(statistics: Floats, information: Floats) -> Floats:
    """For a normal prior on the size of the change, with the likelihood taken as normal too."""
    score, spread = np.sqrt(statistics * information), CHANGE_VARIANCE * information
    gain = CHANGE_MEAN * score + (CHANGE_VARIANCE * score**2 - CHANGE_MEAN**2 * information) / 2
    return np.where(statistics > 0, gain / (1 + spread) - np.log1p(spread) / 2, -np.inf)


def _is_material(previous: _Windows, current: _Windows) -> NDArray[np.bool_]:
    """Whether a change is large and lasting enough to tell, be it significant or not."""
    rose = (current.share >= MIN_SHARE_RATIO * previous.share) & (current.active_days >= MIN_ACTIVE_DAYS)
    fell = (previous.share >= MIN_SHARE_RATIO * current.share) & (previous.active_days >= MIN_ACTIVE_DAYS)
    # With few memories, a pace within one standard error is steady too.
    slack = np.maximum(STEADY_PACE, np.exp(np.sqrt(1 / (previous.counts + 1) + 1 / (current.counts + 1))))
    steady = (current.pace < slack * previous.pace) & (previous.pace < slack * current.pace)
    return np.asarray((rose | fell) & ~steady)
