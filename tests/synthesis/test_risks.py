"""A risk is one open problem of its owner's, named in their words and counted exactly."""

from types import SimpleNamespace
from unittest.mock import patch

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.operations.erasure import Subject, erase
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.synthesis.risks.names import risk_name
from tests.pipeline.builders import forget

OUTAGE = "The payment API outage is blocking checkout."
FIX = "The payment API outage is resolved."
BREACH = "Attackers stole our customer database, and the passwords are for sale online."
NUISANCES = (
    "The office printer jams every morning.",
    "My headphones crackle on one side.",
    "The kitchen tap keeps dripping.",
    "The parking app charged me twice.",
    "Our wiki search is very slow.",
    "The courier left my parcel in the rain.",
    "My bike's gears keep slipping.",
    "The calendar sync drops some meetings.",
    "The garden gate is broken and won't close.",
    "The kettle's lid has cracked.",
    "The hotel has still not refunded my deposit.",
)


def states(engine):
    engine.refresh()
    return dict(engine.sql("SELECT source_id, risk_state FROM memories WHERE risk_id IS NOT NULL").rows())


def test_a_risk_is_titled_and_quoted_from_its_own_sentence(scenario):
    scenario.note(
        "We went over the agenda and the seating for the offsite. The vendor contract is overdue, which puts approx. "
        "30% of sales at risk. Then we talked about the lunch order and the new coffee machine."
    )

    [risk] = scenario.snapshot()["risks"]

    assert "overdue" in risk["title"].lower()
    assert "“The vendor contract is overdue, which puts approx. 30% of sales at risk” (1 Mar 2025)" in risk["text"]


@pytest.mark.parametrize(
    ("trouble", "clarity", "name"),
    [("boiler", 0.9, "boiler is leaking"), ("leaking", 0.9, "boiler is leaking"), ("is", 0.2, "the boiler is leaking")],
)
def test_a_risks_name_says_both_what_is_wrong_and_with_what(trouble, clarity, name):
    text = "It is warm, but the boiler is leaking, so we called someone."
    cue = [text.rindex(trouble), text.rindex(trouble) + len(trouble)]
    mark = {"span": [0, len(text)], "cue": cue, "trouble": trouble, "subject": "boiler", "clarity": clarity}

    assert risk_name(SimpleNamespace(text=text, analysis={"risk": mark})) == name


def test_a_risks_name_keeps_the_first_of_two_troubles_unless_the_second_is_clearly_the_one():
    text = "Lost the contract and cannot pay wages"
    mark = {"span": [0, len(text)], "cue": [22, len(text)], "trouble": text[22:], "subject": "wages"}
    marked = (SimpleNamespace(text=text, analysis={"risk": mark | {"clarity": clarity}}) for clarity in (0.55, 0.9))

    assert list(map(risk_name, marked)) == [text, "cannot pay wages"]


@pytest.mark.parametrize(
    ("text", "trouble", "name"),
    [
        ("Got a rude letter from XXXX based at XXXX ( XXXX )", "rude letter", "Got a rude letter"),
        ("Got a rude letter &amp; a bill", "rude letter", "Got a rude letter & a bill"),
        ("I never XXXX got my refund", "got my refund", "I never got my refund"),
        ("NOW I CANNOT PAY", "CANNOT PAY", "now I cannot pay"),
    ],
)
def test_a_risks_name_leaves_out_a_masked_ending_and_does_not_shout(text, trouble, name):
    cue = [text.index(trouble), text.index(trouble) + len(trouble)]
    mark = {"span": [0, len(text)], "cue": cue, "trouble": trouble, "subject": "", "clarity": 0.1}

    assert risk_name(SimpleNamespace(text=text, analysis={"risk": mark})) == name


def test_two_risks_take_different_names_where_their_memories_allow(scenario, engine):
    scenario.notes("The car's brakes keep failing.", "The car's brakes are failing again.", topic="A")
    scenario.notes("Cannot sleep at night.", "User has been struggling with insomnia.", topic="A")
    leads = [risk["memory_ids"][0] for risk in scenario.snapshot()["risks"]]

    def name(memory):
        return "same" if memory.memory_id in leads else "own"

    with patch("memsync_pipeline.synthesis.risks.points.risk_name", name):
        engine.refresh(force=True)
        assert sorted(risk["title"] for risk in scenario.snapshot()["risks"]) == ["Own", "Same"]


def test_paraphrases_are_one_risk_and_another_problem_is_not_counted_with_them(scenario):
    same = scenario.notes(
        "Cannot sleep at night.", "User has been struggling with insomnia.", "Keeps lying awake until four.", topic="A"
    )
    other = scenario.note("The car's brakes keep failing.", topic="A")

    snapshot = scenario.snapshot()

    found = {frozenset(scenario.cited(snapshot, risk)): risk["memory_count"] for risk in snapshot["risks"]}
    assert found == {frozenset(same): 3, frozenset([other]): 1}


def test_a_grave_risk_leads_though_it_is_in_no_sample_and_a_cut_list_says_so(new_scenario, memsync):
    with Engine(top_k=2, last_n=2, per_topic=1) as engine:
        scenario = new_scenario(engine)
        grave = scenario.note(BREACH, user="u9", importance=0, topic="A")
        for user in ("u1", "u2"):
            scenario.notes(*NUISANCES, user=user, importance=1, topic="A")
        snapshot = scenario.snapshot(None)
        count = engine.sql("SELECT count(DISTINCT risk_id) FROM memories").item()

    assert scenario.cited(snapshot, snapshot["risks"][0]) == {grave}
    assert [risk["user_count"] for risk in snapshot["risks"]] == [1] + [2] * 7
    assert snapshot["open_risk_count"] == count > 8
    assert f"RISKS (8 of {count})" in memsync("show", "--tenant", scenario.tenant).stdout


def test_a_risks_id_holds_while_its_memories_come_and_go(scenario, store):
    first = scenario.note(OUTAGE)
    [before] = scenario.snapshot()["risks"]
    scenario.note("The payment API is still down, and checkout is blocked.")
    scenario.snapshot()

    forget(store, first)

    assert [(risk["id"], risk["memory_count"]) for risk in scenario.snapshot()["risks"]] == [(before["id"], 1)]


@pytest.mark.parametrize("removal", ["delete", "erase"])
def test_a_fix_resolves_its_own_risk_until_it_is_removed(scenario, engine, store, removal):
    fix = scenario.note(FIX, day=5)
    scenario.snapshot()
    outage = scenario.note(OUTAGE, day=1)
    contract = scenario.note("The vendor contract is overdue and could delay the launch.", day=2)

    snapshot = scenario.snapshot()
    assert [scenario.cited(snapshot, risk) for risk in snapshot["risks"]] == [{contract}]
    assert states(engine) == {outage: "resolved", contract: "open"}

    if removal == "delete":
        forget(store, fix)
    else:
        erase(store, [Subject(scenario.tenant, "u1", fix)], lambda settings: None)

    assert states(engine) == {outage: "open", contract: "open"}
    assert len(scenario.snapshot(None)["risks"]) == 2
    assert verify(store) == []


def test_an_erased_user_leaves_the_tenants_counts(scenario, store):
    for user in ("u1", "u2", "u3"):
        scenario.note(OUTAGE, user=user)
    scenario.snapshot(None)

    erase(store, [Subject(scenario.tenant, "u1")], lambda settings: None)

    [risk] = scenario.snapshot(None)["risks"]
    assert (risk["user_count"], risk["first_seen"]) == (2, "2025-03-02")
    assert verify(store) == []


@pytest.mark.parametrize("again", [OUTAGE, "Another payment API outage is blocking all orders."])
def test_a_risk_that_returns_after_its_fix_is_open(scenario, again):
    *_, returned = scenario.notes(OUTAGE, FIX, again)

    snapshot = scenario.snapshot()

    assert [scenario.cited(snapshot, risk) for risk in snapshot["risks"]] == [{returned}]


def test_without_dates_a_fix_on_an_earlier_line_resolves(engine):
    engine.ingest([{"id": "fix", "text": FIX}, {"id": "outage", "text": OUTAGE}])

    assert states(engine) == {"outage": "resolved"}


@pytest.mark.parametrize(
    ("later", "fields", "is_open"),
    [
        ("Paid the gas bill in full.", {}, False),
        ("Paid the gas bill in full.", {"user": "u2"}, True),
        ("Paid the gas bill in full.", {"role": "assistant"}, True),
        ("Wondered if the gas bill is settled yet.", {}, True),
        ("Hopes to pay the gas bill next month.", {}, True),
    ],
)
def test_only_the_owners_statement_resolves_a_risk(scenario, engine, later, fields, is_open):
    worry = scenario.note("Is two months behind on the gas bill.")
    scenario.note(later, **fields)
    scenario.snapshot()

    assert (states(engine)[worry] == "open") == is_open


def test_a_passing_worry_expires_by_the_datas_own_clock(scenario, store):
    scenario.note("Woke up with a headache and a sore throat today.", day=0)
    lasting = scenario.note("Has chronic back pain that is getting worse.", day=0)
    assert len(scenario.snapshot()["risks"]) == 2

    later = scenario.note("Bought a teapot.", day=60)
    snapshot = scenario.snapshot()
    assert [scenario.cited(snapshot, risk) for risk in snapshot["risks"]] == [{lasting}]

    forget(store, later)
    assert len(scenario.snapshot()["risks"]) == 2


def test_a_tenants_risk_counts_those_who_may_leave(scenario):
    scenario.note("The sync keeps failing, so we are cancelling our subscription.", user="u1")
    scenario.note("Enjoys rowing.", user="u2")

    [risk] = scenario.snapshot(None)["risks"]

    assert risk["leaving_user_count"] == 1


def test_a_users_risk_never_borrows_another_users_words(scenario):
    scenario.note("The Zanzibar billing export keeps failing.", user="u1")
    scenario.note("The billing export keeps failing.", user="u2")

    tenant, second = scenario.snapshot(None), scenario.snapshot("u2")

    assert [risk["user_count"] for risk in tenant["risks"]] == [2]
    assert second["risks"] and "Zanzibar" not in str(second)
