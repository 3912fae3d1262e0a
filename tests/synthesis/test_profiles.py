import subprocess
import sys

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.synthesis.profiles import load_profiles, profiles_digest

PLAIN_PITCH = (
    "Lumen is a marketplace for used solar panels.",
    "Sellers list their solar panels with a photo.",
    "Buyers filter solar panels by wattage.",
    "The marketplace opened in Leeds.",
    "The marketplace charges sellers a fee.",
)
BOLD_PITCH = (
    "We will reach $50M in revenue by 2027.",
    "Lumen is the only platform of its kind and has no competitors.",
    "The market is worth $80 billion.",
    "Our inverter supplier is failing to deliver, which delays our launch.",
    "We are running out of cash.",
)


def write_profiles(home, text):
    home.mkdir(exist_ok=True)
    (home / "profiles.toml").write_text(text, encoding="utf-8")


def test_a_pitch_that_misses_its_minimums_is_low_confidence_and_nothing_is_invented(scenario):
    scenario.notes(*PLAIN_PITCH, content_type="pitch_deck")

    snapshot = scenario.snapshot()

    assert snapshot["risks"] == snapshot["skepticism_points"] == []
    assert snapshot["low_confidence"] and snapshot["profiles"]["pitch_deck"]["low_confidence"]
    assert "Confidence is low" in snapshot["summary"]


def test_a_pitch_is_read_with_skepticism_and_each_doubt_says_why(scenario):
    scenario.notes(*PLAIN_PITCH, *BOLD_PITCH, content_type="pitch_deck", day=0)

    snapshot = scenario.snapshot()

    why = {point["category"]: point["text"] for point in snapshot["skepticism_points"]}
    assert "$50M" in why["projection"] and "has not happened yet" in why["projection"]
    assert "the only platform" in why["superlative"]
    assert "$80 billion" in why["unsourced_figure"]
    assert not snapshot["low_confidence"]


def test_a_quarterly_report_separates_reported_guided_and_hedged_statements(scenario):
    source_ids = scenario.notes(
        "Revenue grew 12% to $48 million in the quarter.",
        "We expect full-year revenue of $200 million.",
        "Margins may improve somewhat if freight costs ease.",
        content_type="quarterly_report",
        day=0,
    )

    snapshot = scenario.snapshot()

    assert [
        (entry["statement"], entry["confidence_level"], *scenario.cited(snapshot, entry))
        for entry in snapshot["statements"]
    ] == list(zip(("reported", "guided", "hedged"), ("high", "medium", "low"), source_ids, strict=True))
    assert "Guided, so medium confidence: “We expect full-year revenue" in snapshot["summary"]


def test_a_mixed_sample_is_split_by_type_and_unknown_types_fall_back(scenario):
    scenario.notes(*PLAIN_PITCH, content_type="Pitch Deck")
    scenario.note("Whisk the eggs with the sugar.", content_type="recipe")

    profiles = scenario.snapshot()["profiles"]

    assert sorted(
        (result["profile"], result["memory_count"], result["low_confidence"]) for result in profiles.values()
    ) == [
        ("general", 1, False),
        ("pitch_deck", 5, True),
    ]


def test_the_users_file_overrides_single_keys_and_adds_profiles(home, new_scenario):
    bundled, digest = load_profiles(home), profiles_digest(home)
    write_profiles(home, '[pitch_deck]\nmin_risks = 0\n\n[postmortem]\naliases = ["Incident"]\nmin_risks = 4\n')

    assert load_profiles(home)["pitch_deck"] == bundled["pitch_deck"]._replace(min_risks=0)
    assert profiles_digest(home) != digest
    with Engine() as engine:
        scenario = new_scenario(engine)
        scenario.note("The pager went off at noon.", content_type="incident")
        result = scenario.snapshot()["profiles"]["incident"]
    assert (result["profile"], result["min_risks"], result["low_confidence"]) == ("postmortem", 4, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[pitch_deck", "not valid TOML"),
        ("min_risks = 2", "'min_risks' is not a profile"),
        ("[memo]\nmin_risk = 2", "profile 'memo': 'min_risk' is unknown"),
        ("[memo]\nmin_risks = -1", "a whole number"),
        ("[memo]\nmin_risks = true", "a whole number"),
        ('[memo]\naliases = "note"', "a list of content types"),
        ('[memo]\ndoubts = ["everything"]', "conflict, projection"),
    ],
)
def test_a_bad_profile_says_where_and_what_to_do(home, text, message):
    write_profiles(home, text)

    with pytest.raises(InvalidSettings, match=message) as error:
        load_profiles(home)

    assert "profiles.toml" in str(error.value)


def test_profiles_import_without_numpy():
    code = "import sys, memsync_pipeline.synthesis.profiles; print('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"
