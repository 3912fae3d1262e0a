import pytest

from memsync_pipeline import Engine

SHARED_RISK = (
    "The billing export is failing and blocking the close.",
    "Our billing export failed again and is blocking invoices.",
    "The billing export keeps failing, which is blocking payroll.",
)


def fill(scenario, *, labelled=True):
    def topic(label):
        return label if labelled else None

    for number, text in enumerate(SHARED_RISK):
        scenario.note(text, user=f"u{number}", topic=topic("Billing"))
    for how in ("keeps crashing", "crashed again", "is still crashing"):
        text = f"The zebra database {how}."
        scenario.note(text, user="u0", topic=topic("Zebra"), importance=1)
    scenario.note("Drank some tea.", user="u3", topic=topic("Tea"))


def test_a_tenants_insights_count_the_users_who_share_them(scenario):
    fill(scenario)

    snapshot = scenario.snapshot(None)

    assert [(theme["title"], theme["user_count"]) for theme in snapshot["themes"][:1]] == [("Billing", 3)]
    assert sorted(risk["user_count"] for risk in snapshot["risks"]) == [1, 3]
    assert "by 3 of 4 users" in str(snapshot["risks"])


@pytest.mark.parametrize("labelled", [True, False])
def test_min_users_withholds_narrow_insights_and_every_quote_and_id(new_scenario, labelled):
    with Engine(min_users=3) as engine:
        scenario = new_scenario(engine)
        fill(scenario, labelled=labelled)
        tenant, user = scenario.snapshot(None), scenario.snapshot("u0")

    insights = tenant["themes"] + tenant["risks"] + tenant["trends"] + tenant["skepticism_points"]
    assert [insight["user_count"] for insight in insights] == [3, 3]
    assert "billing" in tenant["summary"].lower()
    assert tenant["memory_ids"] == tenant["memories"] == []
    assert all(insight["memory_ids"] == insight["meta"]["evidence"] == [] for insight in insights)
    for withheld in ("“", "zebra", "payroll", "invoices", "drank"):
        assert withheld not in str(tenant).lower()
    assert "zebra" in str(user["risks"])


def test_under_min_users_a_title_uses_no_phrase_of_too_few_users(new_scenario):
    with Engine(min_users=2) as engine:
        scenario = new_scenario(engine)
        scenario.notes(*(f"{verb} the office lease for the secret merger." for verb in ("Read", "Filed", "Printed")))
        scenario.notes("Read the office lease.", "Printed the office lease.", user="u2")
        assert "merger" in str(scenario.snapshot("u1"))
        tenant = scenario.snapshot(None)

    assert tenant["themes"]
    assert "merger" not in str(tenant)
