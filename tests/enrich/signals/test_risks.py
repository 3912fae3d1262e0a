import pytest

from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.model.evidence import MemoryText


def read(text, content_type=None):
    return infer([MemoryText(text, content_type=content_type)])[0]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("I was diagnosed with asthma last week.", "health"),
        ("Noor sprained her ankle and cannot train.", "health"),
        ("Tomas lost his job at the bakery.", "work"),
        ("I can't afford the rent this month.", "money"),
        ("We have four months of runway left.", "money"),
        ("The launch may be delayed by two weeks.", "deadline"),
        ("We might miss the March deadline.", "deadline"),
        ("We won't make the deadline.", "deadline"),
        ("The open risk is the sync window during the migration cutover.", "deadline"),
        ("The rollout is blocked on the vendor's API keys.", "dependency"),
        ("The supplier still hasn't signed.", "dependency"),
        ("An admin password was leaked in a public repository.", "security"),
        ("The checkout service is down again.", "outage"),
        ("The outage is not fixed yet.", "outage"),
        ("We hope the outage will be fixed by Monday.", "outage"),
        ("We could not prevent the outage.", "outage"),
        ("We fixed the form and now the site is down.", "outage"),
        ("Our main backer may pull out.", "dependency"),
        ("A former partner is suing us.", "legal"),
        ("Revenue fell 12% as demand softened.", "business"),
        ("Acme may not renew their contract.", "legal"),
        ("My friend told me I might be laid off.", "work"),
    ],
)
def test_the_owners_trouble_is_a_material_risk_of_its_kind(text, kind):
    inference = read(text)

    assert inference.risk_kind == kind
    assert "risk" in inference.signals
    assert "resolves" not in inference.analysis
    assert inference.importance >= 0.6


@pytest.mark.parametrize(
    ("text", "content_type"),
    [
        ("My friend Ida lost her job.", None),
        ("Sorry to hear about your injury.", None),
        ("Noor sympathises with Tomas about his divorce.", None),
        ("Noor read a book about burnout.", None),
        ("I struggled with insomnia years ago.", None),
        ("Tomas goes running to relieve stress.", None),
        ("Could you size the headwind from lower volumes?", "quarterly_report"),
        ("Operating costs fell 8% this quarter.", "quarterly_report"),
        ("Our oncology unit treats more cancer patients each year.", "quarterly_report"),
        ("Actual results may differ because of risks and uncertainties.", "quarterly_report"),
        ("Small clinics struggle with unpaid invoices.", "pitch_deck"),
        ("Existing tools are insecure and keep failing.", "pitch_deck"),
        ("We solve fraud for online shops.", "pitch_deck"),
        ("No problem, I'll drop by later.", None),
        ("The report query fell from 4 s to 90 ms.", None),
        ("Fixed a crash, where the job failed and left the lock stuck.", "technical"),
        ("We did not lose any customers.", None),
    ],
)
def test_trouble_that_is_not_the_owners_or_not_present_is_no_risk(text, content_type):
    assert read(text, content_type).risk_kind is None


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("There is no risk of delay.", "deadline"),
        ("The outage is fixed.", "outage"),
        ("The site went down at noon. The outage is over now.", "outage"),
        ("I got the all-clear from the doctor.", "health"),
        ("Noor has recovered from her surgery.", "health"),
        ("The biopsy came back clear.", "health"),
        ("We are no longer blocked on the vendor.", "dependency"),
        ("The lawsuit was dismissed.", "legal"),
        ("The sync window issue is resolved.", "outage"),
    ],
)
def test_an_ended_or_denied_risk_is_a_material_resolution(text, kind):
    inference = read(text)

    assert inference.risk_kind is None
    assert inference.analysis["resolves"]["kind"] == kind
    assert inference.importance >= 0.6


def test_what_a_pitch_admits_about_itself_is_a_risk():
    assert read("We will need further funding to launch.", "pitch_deck").risk_kind == "money"
    assert read("The app does not support offline use.", "pitch_deck").risk_kind == "business"


def test_the_clause_is_marked_not_the_paragraph():
    text = "İpek’s demo went well. The design is done, but the launch is delayed by 20%; lunch is at noon."

    risk = read(text).analysis["risk"]

    assert text[slice(*risk["span"])] == "the launch is delayed by 20%"
    assert text[slice(*risk["cue"])] == "delayed"


def test_a_graver_and_surer_risk_is_stronger():
    texts = ["I have a headache.", "The release is badly delayed.", "We are still at serious risk of bankruptcy."]

    mild, plain, grave = (read(text).analysis["risk"]["strength"] for text in texts)

    assert mild < plain < grave
