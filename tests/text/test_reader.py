from itertools import pairwise

import pytest

from memsync_pipeline.errors import ModelUnavailable
from memsync_pipeline.text.reader import LABELS, first_pass, load_reader, pull_base_model, read_gated, reader_identity

SENTENCES = [
    "The landlord has started eviction proceedings against me.",
    "ok thanks",
    "We expect margins to widen next year, though freight might cost more than $1,200.50 a box.",
    "Keeps bees on the allotment",
    "",
    "!!! ???",
    "İstanbul’da 跑步 \ud800 😀 broken\x00screen",
    "the export keeps failing and " * 400,
    "x" * 50_000,
]
PAIRS = [*pairwise(SENTENCES), ("Rents a flat in Tartu", "Has moved to Riga")]


@pytest.fixture(scope="module")
def reader():
    try:
        return load_reader(pull_base_model())
    except ModelUnavailable as error:
        pytest.skip(str(error))


@pytest.fixture(params=["first pass", "reader"])
def model(request):
    return first_pass() if request.param == "first pass" else request.getfixturevalue("reader")


def test_an_answer_does_not_depend_on_the_rest_of_the_batch(model):
    crowd = [f"Order {number} came late" for number in range(220 if model is first_pass() else 3)]

    assert model.read(SENTENCES + crowd)[: len(SENTENCES)] == [model.read([text])[0] for text in SENTENCES]
    assert model.relate(PAIRS) == [model.relate([pair])[0] for pair in PAIRS]
    assert model.read([]) == model.relate([]) == []


def test_any_text_gets_a_whole_reading_with_spans_on_whole_words(model):
    for text, reading in zip(SENTENCES, model.read(SENTENCES), strict=True):
        assert set(reading.probabilities) == set(LABELS) >= reading.labels
        assert all(0 <= value <= 1 for value in (*reading.probabilities.values(), reading.severity))
        for start, end in filter(None, (reading.trouble, *reading.subjects)):
            assert text[start:end] == text[start:end].strip() != ""
            assert text in ("x" * 50_000,) or not (text[start - 1 : start] + text[end : end + 1]).strip(" ,.\x00")


def test_both_models_find_and_name_a_plain_trouble(model):
    text = "My laptop was stolen yesterday and I am very upset."
    trouble, thanks = model.read([text, "Thanks, have a good day!"])

    assert "risk" in trouble.labels and trouble.may_matter
    assert "stolen" in text[slice(*trouble.trouble)]
    assert thanks.labels == {"boilerplate"} and thanks.trouble is None


@pytest.mark.parametrize(
    ("text", "label", "expected"),
    [
        ("I have been off work with a slipped disc since March.", "risk", True),
        ("My neighbour has been off work with a slipped disc since March.", "risk", False),
        ("The hero of my screenplay is bankrupt and on the run.", "risk", False),
        ("We have had no trouble with the new supplier.", "risk", False),
        ("One more outage and we take our account to another vendor.", "leaving", True),
        ("Cancel my seven o'clock alarm.", "leaving", False),
        ("Is going through a second round of IVF", "private", True),
        ("Is going through a second round of interviews", "private", False),
        ("We will open four more depots next year.", "forward", True),
    ],
)
def test_the_reader_goes_by_meaning(reader, text, label, expected):
    assert (label in read_gated([text], reader)[0].labels) is expected


@pytest.mark.parametrize(
    ("earlier", "later", "relation"),
    [
        ("Lives in Tartu", "Moved to Riga in the spring", "replaces"),
        ("Lives in Tartu", "Her brother moved to Riga in the spring", "unrelated"),
        ("Likes opera", "Likes reggae", "unrelated"),
        ("The dishwasher is broken", "The dishwasher has been repaired and works again", "resolves"),
        ("The dishwasher is broken", "Has the dishwasher been repaired?", "unrelated"),
    ],
)
def test_the_reader_tells_a_change_from_a_lookalike(reader, earlier, later, relation):
    assert reader.relate([(earlier, later)])[0].relation == relation


def test_stored_answers_can_tell_which_model_gave_them(reader):
    assert reader_identity() == reader.identity != first_pass().identity
