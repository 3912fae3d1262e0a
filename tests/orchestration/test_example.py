from memsync_pipeline import example
from tests.pipeline.builders import column, everyday

FREIGHT, FUND = example.TENANTS


def test_the_example_shows_what_the_demo_says_it_does(engine):
    assert not any(engine.ingest(path).rejected for path in example.FILES)
    engine.refresh()

    summary = engine.snapshot(FREIGHT, "migration-lead")["summary"]
    assert all(words in summary for words in ("three weeks", "cutover", "19 October", "sync window"))
    assert ("The open risk" in summary) == (engine.snapshot(FREIGHT, "migration-lead")["open_risk_count"] == 1)
    overview = engine.snapshot(FREIGHT)["summary"]
    assert len(overview) < 650 and all(words in overview for words in ("scanner", "risk", "leaving"))
    assert len(engine.snapshot(FUND, "deal-analyst")["skepticism_points"]) >= 3
    assert any("scanner" in trend["title"].lower() for trend in engine.snapshot(FREIGHT)["trends"])
    assert set(column(engine, "SELECT standing FROM decisions")) == {"holds", "contested", "undermined"}
    shaken = [risk for risk in engine.snapshot(FREIGHT, "architect")["risks"] if "deleted" in risk["text"]]
    assert shaken and {risk["category"] for risk in shaken} == {"undermined_decision"}
    assert len(column(engine, "SELECT user_id FROM user_snapshots")) == 13
    users = engine.users(FREIGHT)
    assert [user["user_id"] for user in users if user["leaving"]] == [users[0]["user_id"]] == ["marrowby-mills"]
    assert any(one["value"] == "phone" for one in engine.compare(FREIGHT, by="channel")["differences"])
    tenant, name, question = example.TRACKER
    engine.track(name, question, tenant)
    assert engine.tracker(name, tenant)["quotes"][0]["user_id"] == "marrowby-mills"


def test_the_demo_adds_nothing_to_a_home_with_real_data(engine, memsync):
    engine.ingest(everyday(1))

    refused = memsync("demo")

    assert refused.returncode == 1 and "--mix" in refused.stderr
    assert {scope.tenant_id for scope in engine.scopes()} == {"acme"}
