"""Trouble told in harmless words: "the VPN keeps dropping", "may not deliver", "from 90 ms to 4 s"."""

import re
from collections.abc import Iterator

from memsync_pipeline.enrich.signals.sentences import Mark, Sentence

PATTERN_LISTS = frozenset(["fault", "awaited", "dwindling", "timed", "gauge"])
"""A sentence with none of these lists has no pattern."""

_SECONDS = {"ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "hour": 3600}
_DURATION = rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS)})s?\b"
_CHANGE_OF_DURATION = re.compile(rf"\bfrom (?:\w+ )?{_DURATION} (?:\w+ )?to (?:\w+ )?{_DURATION}")
_NEARLY_FULL = re.compile(r"\b(?:at|hit|reached|is|over|above) (?:9\d|100)(?:\.\d+)? ?(?:%|percent)(?! (?:free|idle))")
_NEW_SUBJECT = frozenset(["i", "we", "he", "she", "they", "and", "to", "stopped"])
_IN_DOUBT = frozenset(["may", "might", "still", "probably", "won", "hasn", "haven", "unlikely"])


def find_patterns(sentence: Sentence) -> Iterator[Mark]:
    for fault in sentence.all("fault"):
        # "Build times are down 40%" measures something.
        if sentence.after("figure", fault, 1) and sentence.words[fault.end - 1] == "down":
            continue
        thing = sentence.before("equipment", fault, 4)
        if thing and _NEW_SUBJECT.isdisjoint(sentence.words[thing.end : fault.start]):
            contracted = sentence.words[fault.start] == "'t"
            yield Mark(max(fault.start - contracted, 0), fault.end, "outage")
    for outcome in sentence.all("awaited"):
        if negation := sentence.before("negation", outcome, 3):
            start = max(negation.start - 1, 0)
            if not _IN_DOUBT.isdisjoint(sentence.words[start : negation.end]):
                yield Mark(start, outcome.end, "any")
    for dwindling in sentence.all("dwindling"):
        if sentence.near("stock", dwindling, 3):
            yield dwindling._replace(label="any")
    if "timed" in sentence.marks and slowdown(sentence) > 1:
        yield sentence.marks["timed"][0]._replace(label="outage")
    if "gauge" in sentence.marks and _NEARLY_FULL.search(sentence.text):
        yield sentence.marks["gauge"][0]._replace(label="outage")


def slowdown(sentence: Sentence) -> float:
    """How many times longer something takes in "from 2 s to 6 s"; 1 where the sentence does not say."""
    change = _CHANGE_OF_DURATION.search(sentence.text) if "figure" in sentence.marks else None
    if change is None or not float(change[1]):
        return 1.0
    return float(change[3]) * _SECONDS[change[4]] / (float(change[1]) * _SECONDS[change[2]])


def is_a_subject(sentence: Sentence, cue: Mark) -> bool:
    """In "divorce lawyer" and "outage drill", the trouble is what something is about."""
    return "trade" in sentence.marks and any(trade.start == cue.end for trade in sentence.all("trade"))
