"""The feed of changes is fit for alerts."""

import json

from memsync_pipeline import Engine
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


def test_a_risk_that_drops_out_of_the_sample_and_returns_does_not_flap(store):
    with Engine(top_k=2, last_n=2, per_topic=1) as engine:
        engine.ingest(everyday(8, importance=0.2, created_at=day(0)))
        engine.refresh()
        engine.ingest([memory("risk", RISK, topic="garden", importance=0.5)])
        assert engine.snapshot("acme", "u1")["risks"]

        engine.ingest(everyday(4, start=20, importance=0.9))
        assert not engine.snapshot("acme", "u1")["risks"]
        for n in range(20, 24):
            forget(store, f"m{n}")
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
