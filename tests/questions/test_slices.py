import json
import random

import pytest
from scipy.stats import fisher_exact

from memsync_pipeline import Engine, InvalidInput, Scope
from memsync_pipeline.pipeline.questions import slice_keys, slice_memories
from memsync_pipeline.warehouse.slices.chance import fisher
from memsync_pipeline.warehouse.slices.filters import parse_slice
from tests.pipeline.builders import RISK, column, day, everyday, forget, insights, memory

HEALTH = "I was diagnosed with diabetes last week and I am scared."


def reviews(count=80):
    """Billing gets one star, and the rest five. Each of the plans has its part of everything."""
    return [
        row
        | {"user_id": f"u{n % 17}", "tags": ["vip"] * (n < 10)}
        | {"metadata": {"stars": 1 if row["topic"] == "billing" else 5.0, "plan": ["free", "pro"][n // 4 % 2]}}
        for n, row in enumerate(everyday(count))
    ]


def counts(snapshot):
    found = [*snapshot["themes"], *snapshot["risks"]]
    return {(one["id"], one["title"], one["memory_count"], one["user_count"], one["last_seen"]) for one in found}


def test_a_slice_of_everything_counts_as_the_snapshot_does(engine):
    repeats = [memory(f"risk-{n}", RISK, user=f"u{n % 3}", created_at=day(70 + n)) for n in range(5)]
    engine.ingest([*reviews(), *everyday(60, start=100, labelled=False), *repeats])

    for user in (None, "u1"):
        whole, sliced = engine.snapshot("acme", user), engine.slice("acme", user, start="2000-01-01")
        assert whole["risks"] and counts(sliced) == counts(whole)
        assert sliced.keys() == whole.keys() | {"slice"}


@pytest.mark.first_pass
def test_a_slice_holds_and_cites_just_the_memories_that_match(engine):
    odd = {'it\'s "odd"/~$1': "x' OR 1=1 --", "labels": ["bug", "ui"], "account": {"tier": 3}, "theme": "dark"}
    again = memory("again", "Sent invoice 1 to the billing team", user="u1", topic="billing", created_at=day(200))
    engine.ingest([*reviews(), memory("odd", metadata=odd), again, *everyday(8, tenant="other", tags=["vip"])])
    engine.refresh()
    versions = engine.status()["snapshot_versions"]

    for where, days, expected in [
        (["stars=1"], {}, 20),
        (["stars=5", "plan!=free"], {}, 30),
        (["stars >= 1.5"], {}, 60),
        (["tag=vip"], {}, 10),
        (["theme=Billing", "plan=pro"], {}, 10),
        (["it's \"odd\"/~$1=x' OR 1=1 --", "labels=ui", "account.tier>2", "metadata.theme=dark"], {}, 1),
        (["plan=enterprise"], {}, 0),
        ([], {"start": day(10)[:10], "end": day(19)[:10]}, 10),
        ([], {"start": day(200)[:10]}, 1),  # a repeat, whose first copy is outside
    ]:
        assert engine.slice("acme", where=where, **days)["memory_count"] == expected, (where, days)

    one_star = engine.slice("acme", where="stars<2")
    members = column(engine, "SELECT memory_id FROM memories WHERE (metadata ->> 'stars') = '1'")
    assert [theme["title"] for theme in one_star["themes"]] == ["billing"]
    assert one_star["memories"] and set(one_star["memory_ids"]) <= set(members)
    assert engine.status()["snapshot_versions"] == versions


@pytest.mark.first_pass
def test_a_slice_follows_writes_and_pages_through_each_memory_once(engine, store):
    engine.ingest(reviews())
    engine.refresh()
    forget(store, "m1")
    engine.ingest([memory("undated", metadata={"stars": 1}, created_at=None)])

    seen, before = [], None
    while before or not seen:
        page = slice_memories(store, parse_slice(Scope("acme"), "stars=1"), limit=7, before=before)
        seen, before = [*seen, *page["memory_ids"]], page["next"]

    seen = list(map(dict(engine.sql("SELECT memory_id, source_id FROM memories").iter_rows()).get, seen))
    assert page["total"] == 20 == len(seen) + page["withheld"]
    assert len(set(seen)) == len(seen) and not {"m1", None} & set(seen) and seen[-1] == "undated"
    assert [key["key"] for key in slice_keys(store, parse_slice(Scope("acme")))] == [
        "stars",
        "plan",
        "content_type",
        "tag",
    ]


@pytest.mark.first_pass
def test_a_bad_question_says_what_to_ask_instead(engine):
    engine.ingest(reviews(8))

    for ask, hint in [
        (lambda: engine.slice("acme", where="star=1"), "plan, stars, tag"),
        (lambda: engine.compare("acme", by="tier"), "plan, stars, tag"),
        (lambda: engine.slice("acme", where="stars"), "KEY=VALUE"),
        (lambda: engine.slice("acme", where="plan>free"), "a number"),
        (lambda: engine.slice("acme", where="theme=cooking"), "garden"),
        (lambda: engine.slice("acme", start="3/4/2026"), "2026-03-31"),
    ]:
        with pytest.raises(InvalidInput, match=hint):
            ask()


def test_a_slice_of_one_user_is_as_private_as_the_tenant(engine):
    own = {"user": "ana", "metadata": {"plan": "solo"}}
    secret = "The deploy keeps failing, and the password is hunter2-Xk9."
    engine.ingest([*reviews(24), memory("health", HEALTH, tags=["diabetes"], **own), memory("secret", secret, **own)])

    told = json.dumps(
        [engine.slice("acme", where="plan=solo"), *(engine.compare("acme", by=key) for key in ("plan", "tag"))]
    )
    assert "deploy" in told and "diabetes" not in told and "hunter2" not in told
    assert "diabetes" in json.dumps(engine.slice("acme", "ana", where="plan=solo"))

    with Engine(min_users=3) as floored:
        alone, shared = (floored.slice("acme", where=f"plan={plan}") for plan in ("solo", "pro"))
        assert (alone["memory_count"], insights(alone)) == (0, [])
        assert shared["themes"] and not shared["memories"]
        assert "solo" not in json.dumps(floored.compare("acme", by="plan"))


@pytest.mark.first_pass
def test_compare_tells_a_real_difference_and_none_that_chance_or_one_user_made(engine, memsync):
    draw = random.Random(0)
    rows = reviews(160)
    for n, row in enumerate(rows):
        row["metadata"] |= {"coin": draw.choice("ht"), "seats": n}
    busy = [
        memory(f"b{n}", f"Watered rose bed {n}", user="busy", topic="garden", metadata={"plan": "pro"})
        for n in range(90)
    ]
    engine.ingest(rows + busy)

    by_stars = engine.compare("acme", by="stars")
    billing = by_stars["differences"][0]
    assert (billing["title"], billing["value"]) == ("billing", "1")
    assert [(share["count"], share["total"]) for share in billing["shares"]] == [(40, 40), (0, 120)]
    for one in by_stars["differences"]:
        [share] = [share for share in one["shares"] if share["value"] == one["value"]]
        assert engine.slice("acme", where=[one["where"], f"stars={one['value']}"])["memory_count"] == share["count"]
    assert billing["memory_ids"] and {one["memory_id"] for one in by_stars["memories"]} >= set(billing["memory_ids"])
    assert engine.compare("acme", by="coin")["differences"] == engine.compare("acme", by="plan")["differences"] == []
    assert [group["value"] for group in engine.compare("acme", by="seats")["groups"]][::3] == ["0 to 39", "120 to 159"]
    assert "100% of stars=1 (40 of 40)" in memsync("compare", "--tenant", "acme", "--by", "stars").stdout


@pytest.mark.parametrize("table", [(8, 2, 1, 9), (5, 95, 0, 300), (600, 9400, 500, 9500)])
def test_the_chance_is_fishers(table):
    assert fisher(*table) == pytest.approx(fisher_exact([table[:2], table[2:]], "greater").pvalue)


@pytest.mark.first_pass
def test_show_and_report_take_a_slice(engine, memsync, tmp_path):
    engine.ingest(reviews())
    options = ("--tenant", "acme", "--where", "stars<2", "--to", day(39)[:10])

    assert json.loads(memsync("show", *options, "--json").stdout)["memory_count"] == 10
    memsync("report", *options, "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "stars&lt;2" in page and "invoice" in page and "garden" not in page


def test_a_tracker_is_counted_within_a_slice_and_can_choose_one(engine):
    texts = {"pro": "I want to cancel my subscription.", "free": "Please cancel our plan at the end of the month."}
    engine.ingest([*reviews(24), *(memory(plan, text, metadata={"plan": plan}) for plan, text in texts.items())])
    engine.track("churn", "talks about cancelling", "acme")
    matches = (
        "SELECT memory_id FROM tracker_matches JOIN memories USING (memory_id) WHERE (metadata ->> 'plan') = 'pro'"
    )

    (tracker,) = engine.slice("acme", where="plan=pro")["trackers"]

    assert set(tracker["memory_ids"]) <= set(members := column(engine, matches))
    assert (
        tracker["memory_count"]
        == engine.slice("acme", where=["tracker=churn", "plan=pro"])["memory_count"]
        == len(members)
    )
