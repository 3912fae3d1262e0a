"""What is doubtful in a sentence, and how firm a statement it is."""

import re
from collections.abc import Iterator, Sequence

from memsync_pipeline.enrich.signals.sentences import Sentence
from memsync_pipeline.model.analysis import Doubt, DoubtReason
from memsync_pipeline.model.snapshot import StatementClass
from memsync_pipeline.text.figures import AMOUNT

_FIRM = 0.4
_MAY_CITE = re.compile(r"[\[(]|\w,? [A-Z][a-z]|  ")
"""A bracket, a name or a blanked link."""


def doubts(sentences: Sequence[Sentence], content_type: str) -> list[Doubt]:
    found = sorted(
        (doubt for sentence in sentences for doubt in _doubts(sentence, content_type)), key=lambda d: d["strength"]
    )
    return sorted({doubt["reason"]: doubt for doubt in found}.values(), key=lambda doubt: -doubt["strength"])


def _doubts(sentence: Sentence, content_type: str) -> Iterator[Doubt]:
    def doubt(reason: DoubtReason, strength: float, subject: str = "") -> Doubt:
        subject = subject or next(iter(sentence.subjects), "")
        return Doubt(span=sentence.span, reason=reason, strength=round(strength, 3), subject=subject)

    if sentence.text.endswith("?"):
        return
    amount = AMOUNT.search(sentence.text)
    if sentence.has("absolute") and sentence.chance("absolute", "promotional") >= _FIRM:
        yield doubt("superlative", 0.5 + 0.4 * sentence.chance("absolute", "promotional"))
    elif sentence.has("promotional") and sentence.chance("promotional") >= _FIRM:
        yield doubt("praise", 0.4 + 0.4 * sentence.chance("promotional"))
    if sentence.has("hedged"):
        yield doubt("hedge", 0.2 + 0.2 * sentence.chance("hedged") + 0.1 * bool(amount) + 0.1 * sentence.has("forward"))
    elif sentence.has("forward"):
        chance = sentence.chance("forward")
        yield doubt("projection", 0.5 + 0.4 * chance) if amount else doubt("promise", 0.5 * chance)
    elif (
        amount and "pitch_deck" in (content_type, sentence.reading.content_type) and not _MAY_CITE.search(sentence.text)
    ):
        yield doubt("unsourced_figure", 0.7, amount[0])


def statement_class(sentences: Sequence[Sentence]) -> StatementClass | None:
    """A memory is as firm as its least firm statement."""
    stated = [sentence for sentence in sentences if not sentence.text.endswith("?")]
    if any(sentence.chance("hedged") >= 0.5 for sentence in stated):
        return "hedged"
    if any(sentence.chance("forward") >= 0.5 for sentence in stated):
        return "guided"
    return "reported" if any(AMOUNT.search(sentence.text) for sentence in stated) else None
