"""What can be told from one memory alone: its signals, importance, content type and entities."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import Any, cast

from memsync_pipeline.intelligence.signals.analysis import Analysis, Doubt, DoubtReason
from memsync_pipeline.intelligence.signals.boilerplate import is_boilerplate
from memsync_pipeline.intelligence.signals.claims import read_claims
from memsync_pipeline.intelligence.signals.content_types import DEFAULT_TYPE, guess_content_type
from memsync_pipeline.intelligence.signals.entities import find_entities
from memsync_pipeline.intelligence.signals.importance import rate, rate_boilerplate, rate_unread
from memsync_pipeline.intelligence.signals.language import is_english
from memsync_pipeline.intelligence.signals.risks import read_risk
from memsync_pipeline.intelligence.signals.sentences import Sentence, read_sentences
from memsync_pipeline.intelligence.signals.wording import Wording, shipped_lexicon
from memsync_pipeline.model.evidence import SIGNALS, Inference, MemoryText

_MIN_SUBSTANCE = 0.3
"""A memory is boilerplate when less than this share of its words is in sentences that say something."""
_READ_TOGETHER = 64


def infer(memories: Sequence[MemoryText]) -> list[Inference]:
    """One inference per memory, each depending on that memory alone."""
    inferences: list[Inference] = []
    for start in range(0, len(memories), _READ_TOGETHER):
        some = memories[start : start + _READ_TOGETHER]
        texts = [read_sentences(memory.text) for memory in some]
        words = [list(chain.from_iterable(sentence.words for sentence in sentences)) for sentences in texts]
        english = [is_english(memory.text, own) for memory, own in zip(some, words, strict=True)]
        shipped_lexicon().prepare(chain.from_iterable(compress(words, english)))
        for memory, sentences, is_read in zip(some, texts, english, strict=True):
            inferences.append(_infer(memory, sentences) if is_read else _unread(memory))
    return inferences


def _unread(memory: MemoryText) -> Inference:
    return Inference(rate_unread(memory), memory.content_type or DEFAULT_TYPE, (), None, False, {})


def _infer(memory: MemoryText, sentences: Sequence[Sentence]) -> Inference:
    word_count = sum(len(sentence.words) for sentence in sentences)
    content_type = memory.content_type or guess_content_type(sentences, word_count)
    telling = [sentence for sentence in sentences if not is_boilerplate(sentence, content_type)]
    signals, analysis = _analyse(telling, content_type)
    substance = sum(len(sentence.words) for sentence in telling)
    if substance <= _MIN_SUBSTANCE * word_count and not analysis and not any("weight" in s.marks for s in telling):
        return Inference(rate_boilerplate(memory), content_type, ("boilerplate",), None, True, {})

    if entities := find_entities(telling):
        analysis["entities"] = entities
    return Inference(
        importance=rate(memory, telling, analysis),
        content_type=content_type,
        signals=tuple(signal for signal in SIGNALS if signal in signals),
        risk_kind=analysis["risk"]["kind"] if "risk" in analysis else None,
        assessed=True,
        analysis=cast(dict[str, Any], analysis),
    )


def _analyse(sentences: Sequence[Sentence], content_type: str) -> tuple[set[str], Analysis]:
    analysis: Analysis = {}
    signals: set[str] = set()
    doubts: dict[DoubtReason, Doubt] = {}
    statements = set()
    for sentence in sentences:
        wording = Wording(sentence, content_type, shipped_lexicon())
        risk, resolution = read_risk(sentence, content_type, wording)
        if resolution:
            analysis["resolves"] = resolution
            # "The site went down at noon. The outage is fixed now."
            if "risk" in analysis and resolution["kind"] in (None, analysis["risk"]["kind"]):
                del analysis["risk"]
        if risk and ("risk" not in analysis or risk["strength"] > analysis["risk"]["strength"]):
            analysis["risk"] = risk

        claims = read_claims(sentence, content_type, wording)
        if claims.forward_looking:
            signals.add("forward_looking")
        if claims.promotional:
            signals.add("promotional")
        if claims.hedged:
            signals.add("hedged")
        statements.add(claims.statement)
        for doubt in claims.doubts:
            if doubt["reason"] not in doubts or doubt["strength"] > doubts[doubt["reason"]]["strength"]:
                doubts[doubt["reason"]] = doubt

    if "risk" in analysis:
        signals.add("risk")
    if doubts:
        analysis["doubts"] = sorted(doubts.values(), key=lambda doubt: -doubt["strength"])
    # A memory is as firm as its least firm statement.
    for statement in ("hedged", "guided", "reported"):
        if statement in statements:
            analysis["statement"] = statement
            break
    return signals, analysis
