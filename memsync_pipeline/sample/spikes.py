"""Spikes: days on which many users wrote about one subject, far beyond its usual share and count.

They are found while the evidence is gathered, because the samples seldom hold a memory of that day.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Series
from memsync_pipeline.model.themes import Spike, Theme
from memsync_pipeline.model.times import day_date
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState

RECENT_DAYS, LATELY = 365, 14
USUAL_DAYS = 28
"""A day is held against this many active days before it."""
MIN_USUAL_DAYS = 3
MIN_USERS = 5
MIN_RATIO = 2.5
"""To the usual share, and to the usual count, so that a quiet day makes no spike."""
ABOVE_PEAK = 1.5
"""To the highest count of the days before, so that a weekly rhythm makes none. One earlier spike is no rhythm."""
RHYTHM_DAYS = 14
FALSE_ALARMS = 0.05
"""An upper bound for a snapshot, which assumes that every subject could spike on every day."""
MAX_SPIKES = 4
CITED = 8

Floats = NDArray[np.float64]
Writers = Callable[[Theme, date], list[int]]
"""The first memory of each user who wrote about a subject on a day, in id order."""


def find_spikes(
    db: Db,
    state: ScopeState,
    themes: Sequence[Theme],
    series: Mapping[tuple[str, int], Series],
    writers: Writers | None = None,
) -> list[Spike]:
    """Those of late first, then the strongest. A topic and its theme, or two days in a row, are one spike."""
    whole = series.get((MEMORIES, ALL_TOPICS))
    if whole is None or whole.user_days.max() < MIN_USERS:
        return []
    subjects = {each.id: each for theme in themes for each in theme.with_children() if (MEMORIES, each.id) in series}
    subjects = {key: each for key, each in subjects.items() if each.name.title or len(each.children) < 2}
    parents = {child.id: theme for theme in themes for child in theme.children}
    tests = len(subjects) * np.count_nonzero(whole.days > whole.days[-1] - RECENT_DAYS)
    found = [
        (whole.days[place] <= whole.days[-1] - LATELY, -surprise, place, key)
        for key in subjects
        for surprise, place in _peaks(series[MEMORIES, key], whole)
        if surprise >= math.log(tests / FALSE_ALARMS)
    ]
    spikes: list[Spike] = []
    told: set[tuple[int, int]] = set()
    for _, _, place, key in sorted(found):
        subject, parent = subjects[key], parents.get(key)
        # A topic without a title that is most of its theme is told as that.
        if parent and parent.name.title and not subject.name.title and 2 * subject.memory_count >= parent.memory_count:
            subject = parent
        news = {(topic_id, place + step) for topic_id in subject.topic_ids for step in (-1, 0, 1)}
        if len(spikes) < MAX_SPIKES and told.isdisjoint((topic_id, place) for topic_id in subject.topic_ids):
            day = day_date(int(whole.days[place]))
            firsts = writers(subject, day) if writers else _writers(db, state, subject, day)
            users, memory_ids = len(firsts), firsts[:: len(firsts) // CITED + 1]
            spike = _spike(subject, series[MEMORIES, subject.id], whole, place, users, memory_ids)
            if users >= MIN_USERS and spike.n * spike.usual_total >= ABOVE_PEAK * spike.usual_count * spike.total:
                spikes.append(spike)
                told |= news
    return spikes


def _peaks(own: Series, whole: Series) -> Iterator[tuple[float, int]]:
    """Each with its surprise, and its place among the days.

    A user counts once a day for the subject, so that nobody makes a spike by writing a lot.
    """
    if own.user_days.max() < MIN_USERS:
        return
    users, counts = _by_day(own.days, own.user_days, whole), _by_day(own.days, own.counts, whole)
    usual_users, usual_counts, usual_totals = map(_sums_before, (users, counts, whole.counts))
    days = np.minimum(np.arange(len(users)), USUAL_DAYS)
    is_high = (users >= MIN_USERS) & (users * days >= MIN_RATIO * usual_users) & (days >= MIN_USUAL_DAYS)
    is_high &= counts * usual_totals >= MIN_RATIO * usual_counts * whole.counts
    for place in np.flatnonzero(is_high & (whole.days > whole.days[-1] - RECENT_DAYS)).tolist():
        peak = np.sort(users[max(0, place - USUAL_DAYS) : place])[-2 if place >= RHYTHM_DAYS else -1]
        if users[place] >= ABOVE_PEAK * peak:
            rest, usual_rest = whole.counts[place] - counts[place], usual_totals[place] - usual_counts[place]
            yield _surprise(np.array([[users[place], rest], [usual_users[place], usual_rest]])), place


def _sums_before(daily: NDArray[np.number]) -> Floats:
    """For each day, over the `USUAL_DAYS` before it."""
    return np.asarray(np.convolve(daily, [0] + [1] * USUAL_DAYS)[: len(daily)], np.float64)


def _surprise(table: Floats) -> float:
    """Minus the logarithm of the chance of so high a share, by a one-sided likelihood-ratio test."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    ratio = float((table * np.log(np.maximum(table, 1e-9) / np.maximum(expected, 1e-9))).sum())
    return -math.log(max(math.erfc(math.sqrt(max(ratio, 0))) / 2, 1e-300))


def _by_day(days: NDArray[np.int64], values: NDArray[np.int64], whole: Series) -> Floats:
    daily = np.zeros(len(whole.days))
    daily[whole.days.searchsorted(days)] = values
    return daily


def _writers(db: Db, state: ScopeState, subject: Theme, day: date) -> list[int]:
    return db.column(
        """SELECT min(memory_id) FROM facts WHERE tenant_scope_id = :id AND topic_id IN :topics
             AND created_at >= :day AND created_at < :next AND copies > 0 GROUP BY +scope_id ORDER BY 1""",
        id=state.scope_id,
        topics=subject.topic_ids,
        day=day.isoformat(),
        next=(min(day, date.max - timedelta(1)) + timedelta(1)).isoformat(),
    )


def _spike(subject: Theme, own: Series, whole: Series, place: int, users: int, memory_ids: list[int]) -> Spike:
    counts, before = _by_day(own.days, own.counts, whole), slice(max(0, place - USUAL_DAYS), place)
    return Spike(
        theme_id=subject.id,
        day=day_date(int(whole.days[place])),
        n=int(counts[place]),
        total=int(whole.counts[place]),
        users=users,
        usual_from=day_date(int(whole.days[before][0])),
        usual_count=int(counts[before].sum()),
        usual_total=int(whole.counts[before].sum()),
        memory_ids=memory_ids,
    )
