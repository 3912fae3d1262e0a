"""Memories, events and recalls each shape the snapshot."""

import pytest

BACKGROUND = (
    "Lunch with the design team at the noodle bar.",
    "The noodle bar has a new lunch menu.",
    "Read a good article on hiring junior engineers.",
    "Interviewed two junior engineers.",
)


def insight_texts(snapshot):
    lists = ("themes", "trends", "risks", "skepticism_points")
    return [(insight["title"], insight["text"]) for name in lists for insight in snapshot[name]]


@pytest.mark.parametrize(
    ("fields", "activity", "expected"),
    [
        ({"content_type": "pitch_deck"}, None, "superlative"),
        ({"entities": ["Northwind"]}, None, "Northwind"),
        ({"key_points": ["Pilot runs in Leeds"]}, None, "Pilot runs in Leeds"),
        ({"tags": ["roadmap"]}, None, "roadmap"),
        ({}, "updated", "Revised once"),
        ({}, "deduplicated", "Repeated once"),
        ({}, "recall", "Recalled once"),
    ],
)
def test_changing_one_input_alone_changes_the_insights(new_scenario, fields, activity, expected):
    def snapshot(fields, activity):
        scenario = new_scenario()
        common = {"topic": "Product", "content_type": "conversation"}
        first = scenario.note("Our scheduler is the only product of its kind.", **common | fields)
        scenario.note("The scheduler has a calendar view.", **common)
        if activity == "recall":
            scenario.recall(first, day=1)
        elif activity:
            scenario.event(first, activity, day=1)
        return scenario.snapshot()

    assert expected not in str(insight_texts(snapshot({}, None)))
    assert expected in str(insight_texts(snapshot(fields, activity)))


def test_a_deletion_is_counted_and_its_words_are_gone(scenario):
    *_, deleted = scenario.notes(*BACKGROUND[:2], "The noodle bar password is swordfish.", topic="Lunch")
    scenario.snapshot()
    scenario.event(deleted, "deleted", day=5)

    snapshot = scenario.snapshot()

    assert "1 deletion" in snapshot["themes"][0]["text"]
    assert "swordfish" not in str(snapshot)


def test_a_memory_that_keeps_being_revised_is_doubted(scenario):
    revised = scenario.note("The offsite will be in Lisbon.")
    for day in (1, 2, 3):
        scenario.event(revised, "updated", day)

    [point] = scenario.snapshot()["skepticism_points"]

    assert "revised 3 times" in point["text"]


@pytest.mark.parametrize(
    ("texts", "topics", "told"),
    [
        (
            (
                "The database migration cutover is planned for the week of the 15th.",
                "The sync window may be too short for the cutover, which risks data loss.",
                "Cutover checklist: freeze writes, run the final sync, switch DNS.",
            ),
            (None, None, None),
            ("cutover (recalled 21 times", "the week of the 15th", "open risk is this", "sync window"),
        ),
        (
            (
                "Our wedding reception is booked for 14 June at the old mill.",
                "I'm worried the caterer may cancel, as she has not confirmed the wedding menu.",
                "Sent the wedding invitations to eighty guests.",
            ),
            ("Venue", "Food", "Guests"),
            ("wedding (recalled 21 times", "14 June", "open risk is this", "caterer"),
        ),
    ],
    ids=["inferred topics", "three given topics"],
)
def test_three_weeks_of_recalls_bring_the_plan_and_the_open_risk_into_the_summary(scenario, texts, topics, told):
    recalled = [scenario.note(text, topic=topic) for text, topic in zip(texts, topics, strict=True)]
    scenario.notes(*BACKGROUND, "I was diagnosed with a serious heart condition.")
    assert "three weeks" not in scenario.snapshot()["summary"]
    for day in range(10, 31):
        scenario.recall(recalled[day % 3], day)

    summary = scenario.snapshot()["summary"]

    assert "For three weeks, from 11 Mar to 31 Mar 2025" in summary
    for words in told:
        assert words in summary


def test_a_plan_and_a_risk_that_are_only_in_key_points_reach_the_summary(scenario):
    text = "Discussed the migration cutover with the platform team."
    points = ["Cutover planned for the week of March 15", "Risk: the sync window is too short"]
    discussed = scenario.note(text, key_points=points, topic="Work")
    scenario.note("Asked about the cutover again.", topic="Work")
    for day in range(3, 24, 2):
        scenario.recall(discussed, day)

    snapshot = scenario.snapshot()

    for words in ("cutover", "the week of March 15", "open risk is this", "sync window"):
        assert words in snapshot["summary"]
    assert snapshot["memories"][0]["excerpt"] == text


def test_recalls_that_stopped_long_ago_do_not_lead_the_summary(scenario):
    old = scenario.note("The cutover is planned for 15 March.")
    for day in range(1, 8):
        scenario.recall(old, day)
    scenario.note(BACKGROUND[0], day=200)

    assert "coming back" not in scenario.snapshot()["summary"]


def test_a_bare_date_that_is_recalled_for_weeks_is_the_plan(scenario):
    note = scenario.note("Office move: 2025-05-06, 08:00.")
    for day in (3, 10, 17, 24):
        scenario.recall(note, day)

    assert "The plan: “Office move: 2025-05-06" in scenario.snapshot()["summary"]
