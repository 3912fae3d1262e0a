import pytest


def test_a_risk_quotes_its_clause_with_the_date(scenario):
    scenario.note(
        "We went over the agenda and the seating for the offsite. The vendor contract is overdue and could delay "
        "the launch. Then we talked about the lunch order and the new coffee machine."
    )

    snapshot = scenario.snapshot()

    [risk] = snapshot["risks"]
    assert "vendor contract" in risk["title"]
    assert "overdue" in risk["text"] and "(1 Mar 2025)" in risk["text"]
    assert "coffee" not in risk["text"] + snapshot["memories"][0]["excerpt"]


def test_a_later_memory_resolves_its_own_risk_and_no_other(scenario):
    outage = scenario.note("The payment API outage is blocking checkout.", topic="Launch")
    contract = scenario.note("The vendor contract is overdue and could delay the launch.", topic="Launch")
    fix = scenario.note("The payment API outage is resolved.", topic="Launch")

    snapshot = scenario.snapshot()

    assert [scenario.cited(snapshot, risk) for risk in snapshot["risks"]] == [{contract}]
    assert [m["source_id"] for m in snapshot["memories"] if m["memory_id"] in snapshot["resolved_memory_ids"]] == [
        outage
    ]
    assert "An earlier risk is resolved" in snapshot["themes"][0]["text"]
    assert {outage, fix} <= scenario.cited(snapshot, snapshot["themes"][0])


def test_a_risk_that_returns_after_its_resolution_is_open(scenario):
    scenario.notes("The payment API outage is blocking checkout.", "The payment API outage is resolved.")
    again = scenario.note("Another payment API outage is blocking all orders.")

    snapshot = scenario.snapshot()

    assert [scenario.cited(snapshot, risk) for risk in snapshot["risks"]] == [{again}]


def test_one_users_recovery_does_not_resolve_anothers_injury(scenario):
    hurt = scenario.note("I injured my knee and the pain is getting worse.", user="u1")
    scenario.note("My knee has fully recovered.", user="u2")

    snapshot = scenario.snapshot(None)

    assert [scenario.cited(snapshot, risk) for risk in snapshot["risks"]] == [{hurt}]


def test_near_duplicates_are_one_risk_even_across_topics(scenario):
    first = scenario.note("The vendor contract is overdue and could delay the launch.", topic="Legal")
    second = scenario.note("The vendor contract is still overdue, which could delay our launch!", topic="Launch")

    snapshot = scenario.snapshot()

    [risk] = snapshot["risks"]
    assert scenario.cited(snapshot, risk) == {first, second}
    assert risk["text"].count("“") == 1


def test_different_worries_in_one_topic_stay_apart(scenario):
    scenario.notes(
        "We depend on a single supplier for inverters.", "We rely on a single vendor for payments.", topic="Ops"
    )

    assert len(scenario.snapshot()["risks"]) == 2


def test_a_negated_risk_and_a_friends_trouble_are_not_risks(scenario):
    scenario.notes("There is no risk of delay on the mobile app.", "My friend Tom lost his job.")

    assert scenario.snapshot()["risks"] == []


@pytest.mark.parametrize(
    ("later", "is_open"),
    [
        ("Paid the rent in full.", False),
        ("The rent has been paid.", False),
        ("I have not paid the rent.", True),
        ("Paid half of the rent.", True),
        ("Paid the rent collector a compliment.", True),
    ],
)
def test_a_risk_ends_when_the_very_thing_gets_done(scenario, later, is_open):
    worry, _ = scenario.notes("I can't afford the rent this month.", later, topic="Flat")

    snapshot = scenario.snapshot()

    assert any(worry in scenario.cited(snapshot, risk) for risk in snapshot["risks"]) == is_open


def test_a_risk_that_came_back_is_not_called_resolved(scenario):
    scenario.notes(
        "The payment gateway keeps crashing.",
        "The payment gateway crashes are fixed.",
        "The payment gateway is crashing again.",
        topic="Payments",
    )

    snapshot = scenario.snapshot()

    assert len(snapshot["risks"]) == 1
    assert "resolved" not in snapshot["themes"][0]["text"]


def test_the_trouble_that_a_release_cures_is_no_risk_but_a_known_issue_is(scenario):
    _, known = scenario.notes(
        "The importer crashed on empty files and lost data. It now skips them.",
        "Known issue: the exporter crashes on very wide tables.",
        content_type="changelog",
    )

    snapshot = scenario.snapshot()

    assert [scenario.cited(snapshot, risk) for risk in snapshot["risks"]] == [{known}]
