"""Facts that replace each other, and figures that disagree."""

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.operations.erasure import Subject, erase
from tests.pipeline.builders import forget, memory


def conflicts(snapshot):
    return [point for point in snapshot["skepticism_points"] if point["category"] == "conflict"]


def replacements(engine):
    engine.refresh()
    query = "SELECT old.source_id, new.source_id FROM memories old JOIN memories new ON new.memory_id = old.replaced_by"
    return dict(engine.sql(query).rows())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The launch is scheduled for 12 April", "The launch moved to 3 May"),
        ("The team has 12 engineers", "The team now has 15 engineers"),
        ("I have two bikes, so which rack should I get", "I have five bikes these days, so where can I store them"),
        ("I live in Boston", "I moved to Denver last week"),
        ("We use Postgres for billing", "We switched from Postgres to MySQL for billing"),
        ("Is vegetarian", "Is no longer vegetarian"),
    ],
)
def test_a_replaced_fact_gives_way_to_the_current_one_and_both_are_cited(scenario, engine, old, new):
    # Loaded out of order: the memories' own times decide which is newer.
    later = scenario.note(f"{new}.", day=9)
    scenario.snapshot()
    earlier = scenario.note(f"{old}.", day=0)

    snapshot = scenario.snapshot()

    assert replacements(engine) == {earlier: later}
    assert {earlier, later} <= {cited["source_id"] for cited in snapshot["memories"]}
    assert new in snapshot["summary"]
    assert conflicts(snapshot) == []


@pytest.mark.parametrize(
    "texts",
    [
        ("We use Trello for planning.", "We use Slack for chat."),
        ("Likes jazz.", "Likes techno."),
        ("The audit is on 4 June.", "The audit was not postponed to 9 July."),
        ("Revenue in Q1 was $4M.", "Revenue in Q2 was $5M."),
        ("Revenue in 2023 was $2M.", "Revenue in 2023 was two million dollars."),
        ("Ran 18 laps.", "Ran 26 laps."),
        ("Note 5", "Note 7"),
        ("Ines writes poems and has published one.", "Ines is busy with her writing and hopes for good news."),
        ("The budget is $2M.", "The budget is $2,000,000."),
        ("Ticket 101 is due on 4 June.", "Ticket 102 is due on 9 June."),
    ],
)
def test_facts_that_can_both_be_true_stand(scenario, engine, texts):
    scenario.notes(*texts)

    assert conflicts(scenario.snapshot()) == []
    assert replacements(engine) == {}


def test_another_users_fact_replaces_nothing(scenario, engine):
    scenario.note("I live in Boston.", user="u1")
    scenario.note("I moved to Denver last week.", user="u2")
    scenario.snapshot(None)

    assert replacements(engine) == {}


def test_a_fact_outside_the_sample_is_replaced_until_its_successors_are_removed(store):
    def lease(name, text, year):
        return memory(name, text, created_at=f"{year}-01-01", importance=0, topic="garden")

    with Engine(top_k=2, last_n=2, per_topic=1) as engine:
        engine.ingest(
            [
                lease("march", "The office lease ends on 1 March.", 2020),
                *(memory(n, f"Note {n}", topic="garden") for n in range(9)),
            ]
        )
        engine.refresh()
        engine.ingest(
            [
                lease("june", "The office lease now ends on 1 June.", 2021),
                lease("october", "Update: the office lease ends on 1 October instead of 1 June.", 2022),
            ]
        )
        assert replacements(engine) == {"march": "june", "june": "october"}
        assert "ends on 1 October" in engine.snapshot("acme", "u1")["summary"]

        forget(store, "june")
        assert replacements(engine) == {"march": "october"}

        erase(store, [Subject("acme", "u1", "october")], lambda settings: None)
        assert replacements(engine) == {}


def test_two_figures_for_what_cannot_change_are_doubted_and_lower_the_confidence(scenario):
    both = scenario.notes("Revenue in 2023 was $2.4M.", "Our 2023 revenue was $1.8M.")

    snapshot = scenario.snapshot()

    [point] = conflicts(snapshot)
    assert "$2.4M against $1.8M" in point["text"]
    assert scenario.cited(snapshot, point) == set(both)
    assert snapshot["confidence_parts"]["consistency"] < 1
