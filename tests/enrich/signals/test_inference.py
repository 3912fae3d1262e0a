import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.enrich.signals.sentences import MAX_SENTENCE_CHARACTERS, read_sentences
from memsync_pipeline.model.evidence import MemoryText


def read(text, **given_values):
    return infer([MemoryText(text, **given_values)])[0]


@pytest.mark.parametrize(
    ("text", "signals"),
    [
        ("We expect to open two stores next year.", ("forward_looking",)),
        ("Noor is planning to run a marathon.", ("forward_looking",)),
        ("Sales came in as expected.", ()),
        ("Do you expect to open more stores?", ()),
        ("Our world-class platform is unmatched.", ("promotional",)),
        ("Noor is proud of her amazing daughter.", ()),
        ("It is too early to tell.", ("hedged",)),
        ("The office opened in May 2024.", ()),
        ("ok thanks", ("boilerplate",)),
        ("Good morning, everyone!", ("boilerplate",)),
        ("I will now hand the call to Noor.", ("boilerplate",)),
        ("This talk contains forward-looking statements.", ("boilerplate",)),
        ("Thanks, the cutover is on Friday.", ()),
        ("Please call the bank today.", ()),
        ("Noor works in investor relations.", ()),
        ("The press release goes out on Monday.", ()),
        ("Tomas gave us the go-ahead for the redesign.", ()),
    ],
)
def test_signals(text, signals):
    assert read(text).signals == signals


@pytest.mark.parametrize(
    ("text", "reason", "cue"),
    [
        ("Revenue will reach $40 million by 2028.", "projection", "will"),
        ("We are the market leader in payroll.", "superlative", "market leader"),
        ("We are thrilled with our momentum.", "praise", "thrilled"),
        ("Margins might reach 30%.", "hedge", "might"),
    ],
)
def test_a_doubtful_claim_says_why_and_where(text, reason, cue):
    doubt = read(text, content_type="pitch_deck").analysis["doubts"][0]

    assert (doubt["reason"], text[slice(*doubt["cue"])]) == (reason, cue)


@pytest.mark.parametrize("text", ["Sales grew a strong 14%.", "We are the market leader, according to a 2024 survey."])
def test_praise_with_a_figure_or_a_source_is_not_doubted(text):
    assert "doubts" not in read(text, content_type="quarterly_report").analysis


def test_a_report_that_points_at_a_slide_is_boilerplate_unless_it_says_something():
    texts = ["Turning to slide 4 and our margins.", "Turning to slide 4, margins were 31%."]

    assert [read(text, content_type="quarterly_report").signals for text in texts] == [("boilerplate",), ()]


def test_statements_are_reported_guided_or_hedged():
    texts = ["Revenue was $9 million.", "We expect revenue of $10 million.", "Revenue may perhaps recover."]

    assert [read(text).analysis["statement"] for text in texts] == ["reported", "guided", "hedged"]


def test_importance_rises_from_trivia_to_decisions_and_deadlines():
    texts = ["ok thanks", "had toast for breakfast", "Noor teaches pottery at the Leeds Arts Centre."]
    thanks, toast, fact = (read(text).importance for text in texts)

    assert 0.05 < thanks < toast < fact < 0.6
    assert toast < 0.4
    assert read("We decided to use Postgres.").importance >= 0.6
    assert read("The tax return is due on 31 January.").importance >= 0.6


def test_length_alone_is_never_material_but_the_writers_key_points_count():
    rambling = " ".join(f"Shelf {number} holds jar{chr(97 + number % 26) * 9}." for number in range(300))

    assert read(rambling).importance < 0.6
    assert read("Met Noor.", key_points=("Wants a quote",), tags=("sales",)).importance > read("Met Noor.").importance


@pytest.mark.parametrize(
    ("text", "content_type"),
    [
        ("We are raising a seed round.", "pitch_deck"),
        ("Third-quarter revenue rose 4%.", "quarterly_report"),
        ("Action items: Noor books the room.", "meeting_notes"),
        ("Customer reports a login error.", "support_ticket"),
        ("The API reads from a Postgres replica.", "technical"),
        ("We chose tiles rather than carpet.", "decision"),
        ("Noor loves hiking.", "conversation"),
    ],
)
def test_the_content_type_is_inferred_unless_given(text, content_type):
    assert read(text).content_type == content_type
    assert read(text, content_type="diary").content_type == "diary"


def test_names_are_told_from_capitals_that_open_a_sentence():
    text = "Yesterday I met Noor Haddad from Acme on Monday. Tomas is moving the files to AWS. Bring boxes."

    assert read(text).analysis["entities"] == ["Noor Haddad", "Acme", "Tomas", "AWS"]


@pytest.mark.parametrize(
    "text",
    [
        "El proyecto tiene un problema grave con el proveedor.",
        "Das Budget ist zu klein, also will er mehr Geld.",
        "Je suis inquiet pour la date limite.",
        "Projekti on myöhässä ja budjetti ylittyy.",
        "Проект задерживается из-за API.",
        "项目可能延期。",
        "Kubernetesの移行が遅れています",
    ],
)
def test_other_languages_are_not_assessed(text):
    inference = read(text)

    assert (inference.assessed, inference.signals) == (False, ())


@pytest.mark.parametrize(
    "text",
    [
        "Launch delayed",
        "Met José at Café Zoë",
        "Flew to Los Angeles",
        "Call Dan",
        "LA trip",
        "Met 田中 about the launch",
        "42",
    ],
)
def test_short_english_and_foreign_names_are_assessed(text):
    assert read(text).assessed


def test_a_text_without_punctuation_is_read_in_bounded_pieces_to_its_end():
    text = "lorem the ipsum " * 7000 + "and we are being sued"

    assert max(len(sentence.text) for sentence in read_sentences(text)) <= MAX_SENTENCE_CHARACTERS
    assert text[slice(*read(text).analysis["risk"]["cue"])] == "sued"


PIECES = ["we", "not", "can't", "'t", "pay", "delay", "fixed", "but", "sales", "fell", "will", "best", "might", "9%"]
PIECES += ["platform", "unmatched", "thanks", ",", ";", ".", "\n", "İ", "’", " - ", "²", "Acme", "the"]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60).map(" ".join))
def test_any_text_gives_a_storable_result_with_spans_inside_it(text):
    inference = read(text)

    assert inference == infer([MemoryText("The launch is delayed."), MemoryText(text)])[1]
    assert 0 <= inference.importance <= 1
    analysis = json.loads(json.dumps(inference.analysis))
    assert ("risk" in inference.signals) == ("risk" in analysis)
    for marked in [*analysis.get("doubts", []), *filter(None, [analysis.get("risk")])]:
        assert 0 <= marked["span"][0] <= marked["cue"][0] < marked["cue"][1] <= marked["span"][1] <= len(text)
