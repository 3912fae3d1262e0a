"""Tell real days from stray ones: a mistyped year, or a placeholder such as 1970 or 9999."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple, TypeVar

from memsync_pipeline.model import times

FUTURE_GAP_DAYS = 7
"""Dates after tomorrow are stray from the first gap of this length on, if there are earlier ones."""
LATE_GAP_DAYS = 5 * 365
EARLY_GAP_DAYS = 10 * 365
"""Activity this far after or before the rest is stray while it falls on fewer than `REAL_DAYS` days."""
REAL_DAYS = 3
BODY_RATIO = 10
"""Someone who returns after years is no typing error: late activity is stray only beside this many times as much."""

Moment = TypeVar("Moment", bound=date)


class Days(NamedTuple):
    """Day numbers, both inclusive."""

    first: int = times.day_number(date.min)
    last: int = times.day_number(date.max)

    def keep(self, moment: Moment | None) -> Moment | None:
        return moment if moment and self.first <= times.day_number(moment) <= self.last else None


def tomorrow() -> int:
    """It is today somewhere."""
    return times.day_number(times.now()) + 1


def may_be_stray(first: int, last: int) -> bool:
    """A quick test, on the oldest and the newest day alone."""
    return last > tomorrow() or last - first > LATE_GAP_DAYS


def real_among(counts: dict[int, int], tomorrow: int) -> Days:
    """`counts` is the activity by day."""
    days = sorted(counts)
    end = Days().last
    if days[0] <= tomorrow:
        for index, day in enumerate(days):
            if day > tomorrow and day - days[index - 1] > FUTURE_GAP_DAYS:
                days, end = days[:index], max(tomorrow, days[index - 1] + FUTURE_GAP_DAYS)
                break
    runs = _runs(days, EARLY_GAP_DAYS)
    start = Days().first
    while len(runs) > 1 and len(runs[0]) < REAL_DAYS and _outweighs(runs[1:], runs[0], counts):
        start = runs[1][0] - EARLY_GAP_DAYS
        del runs[0]
    runs = _runs([day for run in runs for day in run], LATE_GAP_DAYS)
    while (
        len(runs) > 1
        and len(runs[-1]) < REAL_DAYS
        and _size(runs[:-1], counts) >= BODY_RATIO * _size(runs[-1:], counts)
    ):
        del runs[-1]
        end = runs[-1][-1] + LATE_GAP_DAYS
    return Days(start, end)


def _runs(days: Sequence[int], longest_gap: int) -> list[list[int]]:
    runs: list[list[int]] = []
    for day in days:
        if not runs or day - runs[-1][-1] > longest_gap:
            runs.append([])
        runs[-1].append(day)
    return runs


def _size(runs: list[list[int]], counts: dict[int, int]) -> int:
    return sum(counts[day] for run in runs for day in run)


def _outweighs(later: list[list[int]], early: list[int], counts: dict[int, int]) -> bool:
    """A placeholder date may be on most rows, but it is one day."""
    return sum(map(len, later)) >= REAL_DAYS or _size(later, counts) >= _size([early], counts)
