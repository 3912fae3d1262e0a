"""Figures and dates that disagree, and facts that replace each other."""

import pytest


def conflicts(snapshot):
    return [point for point in snapshot["skepticism_points"] if point["category"] == "conflict"]


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [
        ("Our ARR is $2.4M.", "ARR is $1.8M according to finance.", "$2.4M against $1.8M"),
        ("The board meeting is on 4 June.", "The board meeting is on June 11.", "4 June against June 11"),
        ("We have 500 customers.", "We have 1,200 customers.", "500 against 1,200"),
        ("Monthly churn is 3%.", "Monthly churn is 7 percent.", "3% against 7 percent"),
    ],
)
def test_two_values_for_one_thing_are_doubted_and_lower_the_confidence(scenario, first, second, told):
    both = scenario.notes(first, second)

    snapshot = scenario.snapshot()

    [point] = conflicts(snapshot)
    assert told in point["text"]
    assert scenario.cited(snapshot, point) == set(both)
    assert snapshot["confidence_parts"]["consistency"] < 1


@pytest.mark.parametrize(
    "texts",
    [
        ("Revenue in Q1 was $4M.", "Revenue in Q2 was $5M."),
        ("Sales in Spain were $3M.", "Sales in France were $2M."),
        ("The budget is $2M.", "The budget is $2,000,000."),
        ("The launch is on 4 June.", "The launch is on 2025-06-04."),
        ("Is the fee $20?", "Is the fee $30?"),
        ("Ketchup goes with mustard.", "Can I use ketchup instead of mustard"),
        ("The commute was 31 minutes.", "The commute was 44 minutes.", "The commute was 28 minutes."),
        ("Ticket 101 is due on 4 June.", "Ticket 102 is due on 9 June."),
    ],
)
def test_different_things_equal_values_questions_and_logs_do_not_conflict(scenario, texts):
    scenario.notes(*texts)

    snapshot = scenario.snapshot()

    assert conflicts(snapshot) == []
    assert "replaces" not in str(snapshot["themes"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The launch is scheduled for 12 April", "The launch moved to 3 May"),
        ("The team has 12 engineers", "The team now has 15 engineers"),
        ("The budget is $40,000", "The budget was cut from $40,000 to $25,000"),
        ("I live in Boston", "I moved to Denver last week"),
        ("We use Postgres for billing", "We switched from Postgres to MySQL for billing"),
        ("The project lead is Ana", "The project lead is now Raj"),
    ],
)
def test_a_replaced_fact_gives_way_to_the_current_one_and_both_are_cited(scenario, old, new):
    # Loaded out of order: the memories' own times decide which is newer.
    both = [scenario.note(f"{new}.", day=9), scenario.note(f"{old}.", day=0)]

    snapshot = scenario.snapshot()

    [theme] = [theme for theme in snapshot["themes"] if f"Current: “{new}”" in theme["text"]]
    assert set(both) <= scenario.cited(snapshot, theme)
    assert new in snapshot["summary"] and f"“{old}" not in snapshot["summary"]
    assert conflicts(snapshot) == []


@pytest.mark.parametrize(
    ("older", "newer", "replaces"),
    [
        ("My dentist is Okafor.", "My new dentist is Lindqvist.", True),
        ("I work as a baker.", "I now work as a florist.", True),
        ("We use Trello for planning.", "We switched to Linear for planning.", True),
        ("My neighbour is Okafor.", "My neighbour is Lindqvist.", False),
        ("We use Trello for planning.", "We use Slack for chat.", False),
        ("The roof may be delayed by 10 days.", "The roof may be delayed by 20 days.", False),
    ],
)
def test_only_a_new_value_for_the_same_thing_replaces_a_fact(scenario, older, newer, replaces):
    scenario.notes(older, newer)

    assert any("which replaces" in theme["text"] for theme in scenario.snapshot()["themes"]) == replaces


def test_a_reports_segments_do_not_conflict(scenario):
    scenario.notes(
        "Freight was a cost of $2 million.",
        "Freight was a cost of $3 million in retail.",
        content_type="quarterly_report",
        day=0,
    )

    assert "conflict" not in [point["category"] for point in scenario.snapshot()["skepticism_points"]]
