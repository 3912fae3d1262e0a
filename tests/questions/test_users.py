import json

import pytest

from memsync_pipeline import Engine, InvalidInput
from tests.pipeline.builders import day, memory

CRASH = "The app crashes every time I try to export a report."
LEAVING = "We are cancelling our subscription and moving to a competitor next month."


def test_users_are_ranked_by_leaving_repetition_and_recency_and_never_by_private_matters(engine, memsync):
    engine.ingest(
        [
            memory("l", LEAVING, user="leaver", created_at=day(295)),
            *(memory(f"r{n}", CRASH, user="repeater", created_at=day(298 + n)) for n in range(3)),
            memory("o", CRASH, user="once", created_at=day(300)),
            memory("a", CRASH, user="long-ago", created_at=day(0)),
            memory("h", "I was diagnosed with cancer and I am scared.", user="ill", created_at=day(300)),
            memory("c", "I prefer meetings in the morning.", user="content", created_at=day(1)),
            memory("x", LEAVING, tenant="other"),
        ]
    )

    listed = json.loads(memsync("users", "--tenant", "acme", "--at-risk", "--json").stdout)

    assert [user["user_id"] for user in listed] == ["leaver", "repeater", "once", "long-ago"]
    assert listed[0]["leaving"] and "competitor" in listed[0]["reason"] and listed[0]["evidence"][0]["source_id"] == "l"
    assert "3 times" in listed[1]["reason"] and listed[1]["open_risks"] == 1
    everyone = engine.users("acme")
    assert len(everyone) == 6 and "cancer" not in json.dumps(everyone)
    view = engine.sql("SELECT user_id, severity FROM user_health WHERE tenant_id = 'acme'")
    assert dict(view.iter_rows()) == {user["user_id"]: user["severity"] for user in everyone}

    crash = next(risk for risk in engine.snapshot("acme")["risks"] if risk["user_count"] == 3)
    assert [user["user_id"] for user in engine.users("acme", risk=crash["id"])] == ["repeater", "once", "long-ago"]


def test_under_min_users_nobody_is_named_and_a_tracker_counts_only_what_that_many_share(home):
    with Engine(min_users=2) as engine:
        engine.ingest([memory("l", LEAVING, user="leaver"), memory("o", CRASH, user="once")])
        engine.track("churn", "talks about cancelling", "acme")

        with pytest.raises(InvalidInput, match="min_users is 2"):
            engine.users("acme", at_risk=True)
        alone = engine.tracker("churn", "acme")
        assert (alone["below_floor"], alone["memory_count"], alone["last_seen"], alone["weeks"]) == (True, 0, None, [])
        assert "competitor" in engine.tracker("churn", "acme", "leaver")["quotes"][0]["quote"]

        engine.ingest([memory("l", LEAVING, user="follower")])
        shared = engine.tracker("churn", "acme")
        assert shared["withheld_count"] == shared["user_count"] == 2 and "leaver" not in json.dumps(shared)
