"""Stray dates move nothing."""

import pytest

from memsync_pipeline.model.days import real_among
from tests.pipeline.builders import column, content, day, everyday, memory

TOMORROW = 20_000


@pytest.mark.parametrize(
    ("real", "stray"),
    [
        ({19_000: 1}, {33_000: 1}),
        ({19_998: 5, 20_003: 1}, {20_100: 500, 20_101: 1, 20_102: 1}),
        ({19_000: 1, 19_001: 1, 19_002: 1}, {0: 900, -25_000: 1}),
        ({16_000: 20, 16_001: 20}, {19_700: 1}),
        ({16_000: 2, 16_001: 2, 19_700: 1}, {}),
        ({17_000: 99, 19_700: 1, 19_701: 1, 19_702: 1}, {}),
        ({30_000: 1, 30_090: 1}, {}),
    ],
)
def test_only_dates_far_from_the_rest_are_stray(real, stray):
    days = real_among(real | stray, TOMORROW)
    assert {number for number in real | stray if days.first <= number <= days.last} == real.keys()


@pytest.mark.first_pass
def test_a_mistyped_year_moves_neither_as_of_nor_a_trend(engine):
    burst = [memory(f"c{n}", f"The cutover step {n}", topic="cutover", created_at=day(122 + n % 28)) for n in range(30)]
    engine.ingest([*everyday(150), *burst])
    scopes = [("acme", "u1"), ("acme", None)]

    def dated():
        snapshots = [engine.snapshot(*scope) for scope in scopes]
        return [(s["as_of"], [(t["previous_window"], t["current_window"]) for t in s["trends"]]) for s in snapshots]

    before = dated()
    strays = {"late": "2062-03-01T00:00:00Z", "early": "1970-01-01T00:00:00Z"}
    engine.ingest(memory(name, topic="garden", importance=1.0, created_at=at) for name, at in strays.items())
    engine.ingest([{"tenant_id": "acme", "user_id": "u1", "source_id": "m1", "at": "2099-01-01"}], kind="recalls")

    assert before[0][1] and dated() == before
    assert "ended" not in {change["change"] for change in engine.changes()}
    incremental = content(engine.snapshot("acme", force=True))
    engine.refresh(full=True)
    assert content(engine.snapshot("acme")) == incremental


def test_a_mistyped_year_expires_no_risk(engine):
    engine.ingest([*everyday(4), memory("due", "My train is stuck and I will be late for the meeting this morning.")])
    states = []
    for name, at in (("typo", "2062-01-09T00:00:00Z"), ("later", day(60))):
        engine.ingest([memory(name, created_at=at)])
        engine.refresh()
        states += column(engine, "SELECT risk_state FROM memories WHERE source_id = 'due'")

    assert states == ["open", "expired"]


def test_a_recall_for_an_unknown_user_makes_no_snapshot(engine, memsync):
    engine.ingest(everyday(4))
    engine.ingest([{"tenant_id": "acme", "user_id": "typo", "source_id": "m1", "at": day(200)}], kind="recalls")
    engine.refresh(force=True)

    assert engine.sql("SELECT user_id FROM user_snapshots").rows() == [("u1",)]
    assert "typo" not in memsync("show").stdout
    assert engine.snapshot("acme")["as_of"][:10] == day(3)[:10]
