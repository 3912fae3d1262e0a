"""What can be told from one memory alone: its signals, risk, subjects, importance and content type."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from memsync_pipeline.enrich.readers import choose_reader, stamp
from memsync_pipeline.enrich.signals.claims import doubts, statement_class
from memsync_pipeline.enrich.signals.importance import rate, rate_boilerplate, rate_unread
from memsync_pipeline.enrich.signals.sentences import Sentence, read_sentences
from memsync_pipeline.model.analysis import Analysis, RiskMark
from memsync_pipeline.model.evidence import SIGNALS, Inference, MemoryText, Passage
from memsync_pipeline.model.meta import OTHER_TURNS
from memsync_pipeline.settings import Settings
from memsync_pipeline.text.cleaning import plain
from memsync_pipeline.text.figures import DATE
from memsync_pipeline.text.reader import Reader, first_pass

DEFAULT_TYPE = "conversation"
MAX_SUBJECTS = 4
SHORT_MEMORY = 200
"""Characters up to which a memory is compared whole, rather than by its most telling sentence."""

_MAY_STAND = 0.25
_MAY_FIX = 0.1
"""From these probabilities on a memory is compared with its neighbours. They are low, as the pair's reading decides."""
_SURE_TYPE = 0.6
_READ_TOGETHER = 500
_DOCUMENTS = ("quarterly_report", "pitch_deck")


def infer(memories: Sequence[MemoryText], settings: Settings | None) -> list[Inference]:
    """One inference per memory, each depending on that memory alone. Without settings, by the first pass."""
    if not memories:
        return []
    reader = choose_reader(settings) if settings else first_pass()
    inferences: list[Inference] = []
    for start in range(0, len(memories), _READ_TOGETHER):
        some = memories[start : start + _READ_TOGETHER]
        batch = _Batch(reader)
        inferences += map(batch.infer, some, read_sentences(some, reader))
    return inferences


class _Batch:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._stamp = reader, stamp(reader.identity)
        self._embed = cache(lambda text: reader.embed([text])[0])

    def infer(self, memory: MemoryText, sentences: list[Sentence] | None) -> Inference:
        content_type = memory.content_type or _content_type(sentences or ())
        if sentences is None:
            return Inference(rate_unread(memory), content_type, self._stamp, assessed=False)
        others_from = len(memory.text.partition(OTHER_TURNS)[0])
        said = [
            sentence
            for sentence in sentences
            if not sentence.has("boilerplate") and (sentence.key_point is not None or sentence.start < others_from)
        ]
        if not said:
            return Inference(rate_boilerplate(memory), content_type, self._stamp, ("boilerplate",))

        # What the assistant or the system says may be private or doubtful, but is not the user's risk or fact.
        own = said if memory.by_owner else []
        risks = self._open_risks(own)
        risk = max(risks, key=lambda s: (s.key_point is None, s.reading.severity * s.chance("risk")), default=None)
        severity = risk.reading.severity if risk else 0.0
        in_text = [sentence for sentence in said if sentence.key_point is None]
        analysis = _analysis(in_text, risk, by_owner=memory.by_owner)
        if memory.has_status:
            analysis["has_status"] = True
        found = {
            "risk": risk is not None,
            "leaving": any(sentence.has("leaving") for sentence in risks),
            "private": any(sentence.has("private") for sentence in sentences),
            "forward_looking": any(sentence.has("forward") for sentence in in_text),
            "promotional": any(sentence.has("promotional") or sentence.has("absolute") for sentence in in_text),
            "hedged": any(sentence.has("hedged") for sentence in in_text),
        }
        return Inference(
            rate(memory, said, analysis, severity),
            content_type,
            self._stamp,
            tuple(filter(found.get, SIGNALS)),
            risk_kind=risk.reading.kind if risk else None,
            severity=severity,
            is_passing=bool(risks) and not found["leaving"] and all(sentence.has("passing") for sentence in risks),
            passage=self._passage(memory, content_type, in_text, risk, analysis) if own else None,
            analysis=analysis,
        )

    def _open_risks(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Less those that the memory itself goes on to end: "The site went down at noon. It is fixed now"."""
        risks = []
        for place, sentence in enumerate(sentences):
            if sentence.has("risk"):
                pairs = [(sentence.text, later.text) for later in sentences[place + 1 :] if later.has("over")]
                if all(pair.relation != "resolves" for pair in self._reader.relate(pairs[:2])):
                    risks.append(sentence)
        return risks

    def _passage(
        self, memory: MemoryText, content_type: str, sentences: list[Sentence], risk: Sentence | None, found: Analysis
    ) -> Passage | None:
        """The words to compare with the user's other memories. Notes their place in `found`."""
        telling = risk or max(sentences, key=lambda s: s.chance("standing", "decision", "over"), default=None)
        if telling is None:
            return None
        is_fix = "resolves" in found or (risk is None and telling.chance("over") >= _MAY_FIX)
        if not (risk or is_fix or "plan" in found or telling.chance("standing", "decision") >= _MAY_STAND):
            return None
        if telling.key_point is None and len(memory.text) <= SHORT_MEMORY:
            text = plain(memory.text)
        else:
            text = " ".join(telling.text.split())
            if telling.key_point is None:
                found["passage"] = {"span": telling.span}
        vector = self._embed(text)
        if risk:
            # Two reports of one problem differ in everything but the words that name it.
            trouble, subject = found["risk"]["trouble"], found["risk"]["subject"]
            vector = vector + self._embed(trouble if subject in trouble else f"{subject}: {trouble}")
        in_bytes = np.rint(vector * 127 / max(np.abs(vector).max(), 1e-9)).astype(np.int8).tobytes()
        return Passage("risk" if risk else "reported" if content_type in _DOCUMENTS else "fact", is_fix, text, in_bytes)


def _analysis(sentences: Sequence[Sentence], risk: Sentence | None, *, by_owner: bool) -> Analysis:
    analysis: Analysis = {}
    subjects = [sentence.subjects for sentence in sentences]
    if ranked := [own[rank] for rank in (0, 1) for own in subjects if len(own) > rank]:
        analysis["subjects"] = [subject for subject, _ in Counter(ranked).most_common(MAX_SUBJECTS)]
    if doubtful := doubts(sentences):
        analysis["doubts"] = doubtful
    if statement := statement_class(sentences):
        analysis["statement"] = statement
    if not by_owner:
        return analysis | {"labels": ["not_the_owners"]}
    if labels := [label for label in ("standing", "decision") if any(s.has(label) for s in sentences)]:
        analysis["labels"] = labels
    if risk:
        analysis["risk"] = _risk_mark(risk)
    for sentence in reversed(sentences):
        if sentence.has("over") and not sentence.has("risk"):
            analysis["resolves"] = {"span": sentence.span}
        if not sentence.reading.labels.isdisjoint(("forward", "decision")) and DATE.search(sentence.text):
            analysis["plan"] = {"span": sentence.span}
    return analysis


def _risk_mark(sentence: Sentence) -> RiskMark:
    start, end = trouble = sentence.reading.trouble or (0, min(len(sentence.text), 60))
    mark = RiskMark(
        span=sentence.span,
        cue=[sentence.start + start, sentence.start + end],
        trouble=sentence.words(trouble),
        subject=next(iter(sentence.subjects), ""),
        strength=sentence.chance("risk", "leaving"),
    )
    if sentence.key_point is not None:
        mark["key_point"] = sentence.key_point
    return mark


def _content_type(sentences: Sequence[Sentence]) -> str:
    """What most of its words read like."""
    votes: Counter[str] = Counter()
    for sentence in sentences:
        votes[sentence.reading.content_type] += len(sentence.text)
    return next((name for name, count in votes.items() if count >= _SURE_TYPE * votes.total()), DEFAULT_TYPE)
