"""What can be told from one memory alone: its signals, importance, content type and entities."""

from collections.abc import Sequence
from typing import Any, cast

from memsync_pipeline.enrich.signals.analysis import Analysis, Doubt, DoubtReason
from memsync_pipeline.enrich.signals.boilerplate import is_boilerplate
from memsync_pipeline.enrich.signals.claims import NO_CLAIMS, read_claims
from memsync_pipeline.enrich.signals.content_types import DEFAULT_TYPE, guess_content_type
from memsync_pipeline.enrich.signals.entities import find_entities
from memsync_pipeline.enrich.signals.importance import rate, rate_boilerplate, rate_unread
from memsync_pipeline.enrich.signals.language import is_english
from memsync_pipeline.enrich.signals.risks import read_risk
from memsync_pipeline.enrich.signals.sentences import Sentence, read_sentences
from memsync_pipeline.enrich.signals.wording import Lexicon, Wording, shipped_lexicon
from memsync_pipeline.model.evidence import SIGNALS, Inference, MemoryText

_MIN_SUBSTANCE = 0.3
"""A memory is boilerplate when less than this share of its words is in sentences that say something."""
_READ_TOGETHER = 64


def infer(memories: Sequence[MemoryText]) -> list[Inference]:
    """One inference per memory, each depending on that memory alone."""
    lexicon = shipped_lexicon()
    inferences: list[Inference] = []
    for start in range(0, len(memories), _READ_TOGETHER):
        readings = []
        content: set[str] = set()
        for memory in memories[start : start + _READ_TOGETHER]:
            sentences = read_sentences(memory.text)
            words: list[str] = []
            for sentence in sentences:
                words += sentence.words
            if is_read := is_english(memory.text, words):
                for sentence in sentences:
                    content |= sentence.content
            readings.append((memory, sentences, len(words), is_read))
        lexicon.prepare(content)
        for memory, sentences, word_count, is_read in readings:
            inferences.append(_infer(memory, sentences, word_count, lexicon) if is_read else _unread(memory))
    return inferences


def _unread(memory: MemoryText) -> Inference:
    return Inference(rate_unread(memory), memory.content_type or DEFAULT_TYPE, (), None, False, {})


def _infer(memory: MemoryText, sentences: Sequence[Sentence], word_count: int, lexicon: Lexicon) -> Inference:
    content_type = memory.content_type or guess_content_type(sentences, word_count)
    telling = []
    substance = 0
    for sentence in sentences:
        if not is_boilerplate(sentence, content_type):
            telling.append(sentence)
            substance += len(sentence.words)
    signals, analysis = _analyse(telling, content_type, lexicon)
    if substance <= _MIN_SUBSTANCE * word_count and not analysis and not any("weight" in s.marks for s in telling):
        return Inference(rate_boilerplate(memory), content_type, ("boilerplate",), None, True, {})

    if entities := find_entities(telling):
        analysis["entities"] = entities
    in_order = tuple(filter(signals.__contains__, SIGNALS)) if signals else ()
    risk_kind = analysis["risk"]["kind"] if "risk" in analysis else None
    importance = rate(memory, telling, analysis)
    return Inference(importance, content_type, in_order, risk_kind, True, cast("dict[str, Any]", analysis))


def _analyse(sentences: Sequence[Sentence], content_type: str, lexicon: Lexicon) -> tuple[set[str], Analysis]:
    analysis: Analysis = {}
    signals: set[str] = set()
    doubts: dict[DoubtReason, Doubt] = {}
    statements = set()
    for sentence in sentences:
        wording = Wording(sentence, content_type, lexicon)
        risk, resolution = read_risk(sentence, content_type, wording)
        if resolution:
            analysis["resolves"] = resolution
            # "The site went down at noon. The outage is fixed now."
            if "risk" in analysis and resolution["kind"] in (None, analysis["risk"]["kind"]):
                del analysis["risk"]
        if risk and ("risk" not in analysis or risk["strength"] > analysis["risk"]["strength"]):
            analysis["risk"] = risk

        claims = read_claims(sentence, content_type, wording)
        if claims is NO_CLAIMS:
            continue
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
