import pytest

from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.model.evidence import MemoryText


def read(text, content_type=None):
    return infer([MemoryText(text, content_type=content_type)])[0]


@pytest.mark.parametrize(
    ("risk", "look_alike"),
    [
        ("The boiler is leaking.", "The boiler is no longer leaking."),
        ("The VPN keeps dropping during calls.", "I keep dropping by the bakery."),
        ("The wifi cuts out every evening.", "The VPN has stopped dropping."),
        ("User's car won't start.", "User won't start the course until May."),
        ("The supplier may not deliver the pumps on time.", "The shop does not deliver on Sundays."),
        ("My visa runs out next month.", "We ran out for coffee."),
        ("Disk usage is at 97%.", "Test coverage is at 97%."),
        ("The orders query went from 200 ms to 9 seconds.", "The orders query dropped from 9 seconds to 200 ms."),
        ("The app crashes on launch.", "Crashes fell by 80% after the release."),
        ("My knee is swollen.", "My knee is not swollen."),
        ("I have headaches every day.", "My headaches have stopped."),
        ("My husband has cancer.", "My sister's husband has cancer."),
        ("My mother has diabetes.", "A friend of my mother has diabetes."),
        ("My wife was laid off.", "My cousin was laid off."),
        ("I have the flu.", "My manager has the flu."),
        ("User is going through a divorce.", "User is a divorce lawyer."),
        ("The login doesn't work.", "User doesn't work on Fridays."),
    ],
)
def test_everyday_trouble_is_told_from_its_look_alike(risk, look_alike):
    assert "risk" in read(risk).signals
    assert "risk" not in read(look_alike).signals


def test_a_company_that_names_its_own_exposure_has_a_risk():
    assert read("We depend on a single roaster in Lisbon.", "pitch_deck").risk_kind == "dependency"
    assert read("Tariffs could reduce gross margin.", "quarterly_report").risk_kind == "business"


@pytest.mark.parametrize(
    "text",
    [
        "Die Miete ist schon wieder gestiegen.",
        "Die Heizung tropft.",
        "Mon fils a mal.",
        "Tiene dos hijos.",
        "Hij is ziek.",
        "Vive a Roma.",
    ],
)
def test_a_short_sentence_in_another_language_is_not_assessed(text):
    assert not read(text).assessed


@pytest.mark.parametrize("text", ["Plants die fast.", "Drives a van.", "Non smoker.", "Die Hard is my favourite."])
def test_english_words_that_are_foreign_words_too_stay_english(text):
    assert read(text).assessed
