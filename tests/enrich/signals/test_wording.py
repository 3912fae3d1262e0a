import pytest

from memsync_pipeline.enrich.signals import infer, wording
from memsync_pipeline.model.evidence import MemoryText
from tools.signal_model.__main__ import read_examples, train


@pytest.mark.parametrize(
    ("text", "content_type", "signal", "cue"),
    [
        ("Noor has been feeling miserable and sleepless for weeks.", None, "risk", {"miserable", "sleepless"}),
        ("Our people are simply magnificent.", "quarterly_report", "promotional", {"magnificent"}),
    ],
)
def test_wording_that_no_phrase_list_holds_is_found_with_its_cue(text, content_type, signal, cue):
    (inference,) = infer([MemoryText(text, content_type=content_type)])

    assert signal in inference.signals
    found = inference.analysis["risk"] if signal == "risk" else inference.analysis["doubts"][0]
    assert text[slice(*found["cue"])] in cue


@pytest.mark.parametrize("text", ["Noor is not miserable.", "My neighbour is miserable.", "Are you miserable?"])
def test_unlisted_trouble_must_be_open_and_the_owners_too(text):
    assert infer([MemoryText(text)])[0].risk_kind is None


def test_a_result_depends_on_neither_its_batch_nor_the_words_met_before(monkeypatch):
    memories = [MemoryText(e.sentence.text, content_type=e.content_type) for e in read_examples()[::10]]
    together = infer(memories)

    monkeypatch.setattr(wording, "MAX_KEPT_WORDS", 5)
    wording.shipped_lexicon().clear()

    assert [infer([memory])[0] for memory in memories] == together
    assert len(wording.shipped_lexicon()) < 50


@pytest.mark.e2e
def test_the_shipped_weights_are_what_the_examples_and_rules_give():
    trained = train()

    for signal in ("risk", "promotional"):
        for register, groups in trained[signal]["registers"].items():
            shipped = wording._weights()[signal]["registers"][register]
            assert groups["features"] == pytest.approx(shipped["features"], abs=0.06)
