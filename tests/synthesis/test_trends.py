from collections import Counter

import numpy as np
import pytest

from memsync_pipeline.model.evidence import ALL_TOPICS, Evidence, Series
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.themes import Theme
from memsync_pipeline.synthesis.trends.detection import find_trends, find_worsening, why_no_trends
from memsync_pipeline.synthesis.wording import percent

NEW_YEAR_2025 = 20089


def evidence_of(rows, stream="memories"):
    """From (day, topic) pairs of one user."""
    series = {}
    for topic in {ALL_TOPICS, *(topic for _, topic in rows)} if rows else ():
        days, counts = np.array(sorted(Counter(day for day, own in rows if topic in (own, ALL_TOPICS)).items())).T
        series[stream, topic] = Series(days + NEW_YEAR_2025, counts, np.ones_like(counts), counts**2)
    return Evidence(Scope("acme", "ana"), None, [], {}, series)


def background(days, per_day=2):
    return [(day, 2 + (day + n) % 4) for day in range(days) for n in range(per_day)]


def directions(rows):
    return {trend.topic_id: trend.direction for trend in find_trends(evidence_of(rows))}


def random_rows(draw, days, per_day, share_before, share_after, change):
    dates = draw.integers(0, days, days * per_day)
    on_topic = draw.random(len(dates)) < np.where(dates < change, share_before, share_after)
    return list(zip(dates, np.where(on_topic, 1, draw.integers(2, 7, len(dates))), strict=True))


@pytest.mark.parametrize(("days", "per_day", "change"), [(28, 40, 14), (180, 4, 90), (180, 6, 140), (1000, 1, 650)])
@pytest.mark.parametrize(("before", "after", "direction"), [(0.1, 0.3, "rising"), (0.3, 0.1, "falling")])
def test_a_threefold_change_is_found_at_any_scale(days, per_day, change, before, after, direction):
    draw = np.random.default_rng(0)
    found = [directions(random_rows(draw, days, per_day, before, after, change)).get(1) for _ in range(20)]
    assert found.count(direction) >= 18


def test_small_shares_are_told_finely_enough_to_show_a_change():
    shares = [0, 0.000_000_5, 0.0069, 0.01, 0.0142, 0.0299, 0.034, 1]
    assert list(map(percent, shares)) == ["0%", "0.00005%", "0.69%", "1%", "1.4%", "3%", "3%", "100%"]


def test_random_dates_seldom_give_a_trend():
    draw = np.random.default_rng(0)
    assert sum(bool(directions(random_rows(draw, 180, 1, 0.3, 0.3, 0))) for _ in range(300)) <= 15


def test_single_subject_days_seldom_give_a_trend():
    draw = np.random.default_rng(0)
    users = [[(day, int(draw.integers(1, 6))) for day in draw.choice(180, 25, replace=False)] * 6 for _ in range(300)]
    assert sum(bool(directions(rows)) for rows in users) <= 30


def test_one_busy_day_is_not_a_trend():
    usual = [(day, 1) for day in range(0, 180, 2)]
    assert directions(background(180) + usual + [(177, 1)] * 60) == {}


def test_a_daily_habit_does_not_fall_because_other_topics_grow():
    habit = [(day, 1) for day in range(365)]
    assert directions(habit + [(day, 2) for day in range(300, 365)] * 4) == {2: "new"}


@pytest.mark.parametrize("stream", ["memories", "recalls"])
def test_a_trend_reports_its_stream_and_both_windows(stream):
    rows = background(90) + [(day, 1) for day in range(69, 90)]

    [trend] = find_trends(evidence_of(rows, stream))

    assert (trend.topic_id, trend.stream, trend.direction) == (1, stream, "new")
    assert trend.previous == {"start": "2025-01-01", "end": "2025-03-10", "count": 0, "total": 138, "share": 0}
    assert trend.current == {"start": "2025-03-11", "end": "2025-03-31", "count": 21, "total": 63, "share": 0.3333}


def test_the_strongest_trend_comes_first():
    rows = background(180, 8) + [(day, 1) for day in range(150, 180, 2)] + [(day, 9) for day in range(150, 180)]
    assert list(directions(rows)) == [9, 1]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [([], "no dates"), ([(0, 1)] * 50, "same date"), ([(0, 1), (40, 2), (90, 1)] * 20, "Too few days")],
)
def test_trends_that_cannot_be_assessed_say_why(rows, reason):
    assert reason in why_no_trends(evidence_of(rows))
    assert find_trends(evidence_of(rows)) == []


def test_steady_topics_are_assessed_and_have_no_trend():
    assert why_no_trends(evidence_of(background(60))) is None
    assert directions(background(60)) == {}


@pytest.mark.parametrize(("later", "least", "most"), [(0.5, 18, 20), (0.15, 0, 1), (0.03, 0, 0)])
def test_a_theme_is_reported_when_its_share_of_problems_rises_and_only_then(later, least, most):
    draw, found = np.random.default_rng(0), 0
    for _ in range(20):
        series = evidence_of(random_rows(draw, 60, 8, 0.15, later, 45)).series
        own = {("memories", 9): series["memories", ALL_TOPICS], ("risk", 9): series["memories", 1]}
        found += len(find_worsening(Evidence(Scope("acme"), None, [], {}, own, themes=[Theme(9, 480, 5)])))
    assert least <= found <= most
