"""The feed of changes is fit for alerts."""

import json

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.ingest.loading import ingest_file
from memsync_pipeline.model import times
from memsync_pipeline.model.snapshot import INSIGHT_KINDS
from tests.pipeline.builders import RISK, column, day, everyday, forget, memory


def risk_news(engine):
    return [
        change["change"]
        for change in engine.changes()
        if (change["kind"], change["scope"], change["first_load"]) == ("risk", "user", False)
    ]


def test_a_first_load_is_marked_and_the_cursor_gives_each_change_once(engine, memsync):
    engine.ingest(everyday(12))
    engine.refresh()
    first = json.loads(memsync("changes", "--json").stdout)
    assert {(change["change"], change["first_load"]) for change in first["changes"]} == {("appeared", True)}

    engine.ingest([memory("risk", RISK)])
    engine.refresh()

    second = json.loads(memsync("changes", "--after", first["cursor"], "--kind", "risk", "--json").stdout)
    assert sorted((c["scope"], c["first_load"]) for c in second["changes"]) == [("tenant", False), ("user", False)]
    assert "risk appeared" in memsync("changes", "--after", first["cursor"]).stdout
    assert (
        json.loads(memsync("changes", "--after", second["cursor"], "--kind", "risk", "--json").stdout)["changes"] == []
    )
    assert column(engine, "SELECT cursor FROM insight_changes ORDER BY 1") == [c["cursor"] for c in engine.changes()]


def test_a_risk_that_drops_out_of_the_sample_stays_and_is_announced_once(store):
    with Engine(top_k=2, last_n=2, per_topic=1) as engine:
        engine.ingest(everyday(8, importance=0.2, created_at=day(0)))
        engine.refresh()
        engine.ingest([memory("risk", RISK, topic="garden", importance=0.5)])
        assert engine.snapshot("acme", "u1")["risks"]

        engine.ingest(everyday(4, start=20, importance=0.9))
        assert engine.snapshot("acme", "u1")["risks"]

        assert risk_news(engine) == ["appeared"]


def test_a_risk_changes_as_it_grows_and_ends_when_resolved(engine):
    engine.ingest(everyday(8))
    engine.refresh()
    texts = [
        "The payment gateway outage is blocking all orders.",
        "The payment gateway outage is still blocking orders.",
    ]
    for number, text in enumerate([*texts, "The payment gateway outage is fixed."]):
        engine.ingest([memory(number, text, topic="payments", created_at=day(20 + number))])
        engine.refresh()

    assert risk_news(engine) == ["appeared", "changed", "ended"]


def test_a_deleted_memorys_words_leave_the_feed_at_once(engine, store):
    engine.ingest(everyday(8))
    engine.refresh()
    engine.ingest([memory("risk", RISK)])
    engine.refresh()
    assert "supplier" in json.dumps(engine.changes()).lower()

    forget(store, "risk")
    assert "supplier" not in json.dumps(engine.changes()).lower()

    engine.refresh()
    assert risk_news(engine) == ["appeared", "ended"]
    assert "supplier" not in engine.sql("FROM insight_changes").write_json().lower()


def test_a_first_load_is_marked_until_its_last_batch_has_arrived(engine, store, tmp_path, monkeypatch):
    monkeypatch.setattr("memsync_pipeline.ingest.normalize.validation.BATCH_ROWS", 8)
    path = tmp_path / "export.jsonl"
    path.write_text("\n".join(map(json.dumps, [*everyday(20), memory("old", RISK)])))

    ingest_file(store, path, progress=lambda stage, *_: stage == "loading" and engine.refresh())

    risks = [change for change in engine.changes() if change["kind"] == "risk"]
    assert risks and all(change["first_load"] and change["version"] > 1 for change in risks)

    engine.ingest(
        [memory("new", "The payment gateway outage is blocking all orders.", topic="payments", created_at=day(20))]
    )
    engine.refresh()
    assert risk_news(engine) == ["appeared"]


def test_backfill_is_told_from_news_by_its_dates(engine):
    engine.ingest(everyday(12))
    engine.refresh()
    engine.ingest([memory("r", RISK, user="newcomer", created_at=day(13)), memory("r", RISK, created_at=day(-900))])
    engine.ingest([memory("r", RISK, tenant="signed-up-today", user="first", created_at=times.to_json(times.now()))])
    engine.refresh()

    risks = [change for change in engine.changes() if (change["kind"], change["scope"]) == ("risk", "user")]
    assert {change["user_id"] for change in risks if not change["first_load"]} == {"newcomer", "first"}


@pytest.mark.parametrize("min_users", [1, 2])
def test_a_risk_that_moves_to_another_topic_is_no_news_and_still_ends_under_its_title(store, min_users):
    with Engine(min_users=min_users) as engine:
        for topic in ("supplier", "launch"):
            engine.ingest([*everyday(8), *(memory("risk", RISK, user=user, topic=topic) for user in ("u1", "u2"))])
            engine.refresh()
        forget(store, "risk")
        engine.refresh()

        risks = [change for change in engine.changes() if (change["kind"], change["scope"]) == ("risk", "tenant")]
        assert [change["change"] for change in risks] == ["appeared", "ended"]
        assert risks[0]["title"] == risks[1]["title"]


def test_a_doubt_that_newer_ones_push_off_the_list_has_not_ended(engine, store):
    for number in range(7):
        engine.ingest([memory(number, f"We chose plan {number}.", meta={"decision": "Go", "confidence": 0.2})])
        engine.refresh()
    assert "ended" not in {change["change"] for change in engine.changes()}

    forget(store, "0")
    engine.refresh()
    assert [c["kind"] for c in engine.changes() if (c["change"], c["scope"]) == ("ended", "user")] == ["skepticism"]


@pytest.mark.first_pass
def test_a_trend_that_stronger_ones_push_off_the_list_has_not_ended(engine, monkeypatch):
    monkeypatch.setitem(INSIGHT_KINDS, "trend", INSIGHT_KINDS["trend"]._replace(limit=1))
    engine.ingest(everyday(150))
    shown = []
    for topic, count in (("cutover", 30), ("audit", 150)):
        rows = [memory(f"{topic}{n}", f"The {topic} step {n}", created_at=day(122 + n % 28)) for n in range(count)]
        engine.ingest([row | {"topic": topic} for row in rows])
        shown += [trend["id"] for trend in engine.snapshot("acme", "u1")["trends"]]

    assert len(set(shown)) == 2
    assert [change["change"] for change in engine.changes() if change["kind"] == "trend"] == ["appeared"] * 2
