"""Decide what a later passage does to an earlier one. Nearly all neighbours are unrelated, so the bars are high."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from memsync_pipeline.enrich.risks.passages import StoredPassage
from memsync_pipeline.text.figures import differing_figures
from memsync_pipeline.text.reader import Reader, first_pass
from memsync_pipeline.text.tokens import stem, words

LEAST_LIKENESS = {"fact": 0.2, "reported": 0.6, "remark": 0.6, "risk": 0.3}
"""The cosine below which a passage of that role is not worth reading beside a later one."""
_LEAST_FOR_A_FIX = 0.38
_ONE_THING = 0.6
_SHORT = 80


class Pair(NamedTuple):
    earlier: StoredPassage
    later: StoredPassage
    relation: str
    likeness: float

    @property
    def texts(self) -> tuple[str, str]:
        return self.earlier.text, self.later.text

    @property
    def both_risks(self) -> bool:
        return self.earlier.role == self.later.role == "risk"

    @property
    def raises_again(self) -> bool:
        return self.both_risks and self.relation in ("same", "replaces")

    @property
    def ends_a_risk(self) -> bool:
        return self.earlier.role == "risk" and not self.raises_again


def judge(reader: Reader, pairs: Sequence[Pair]) -> list[str | None]:
    """Each pair's relation, if it has one."""
    is_read = list(map(_is_worth_reading, pairs))
    texts = list(dict.fromkeys(pair.texts for pair in compress(pairs, is_read)))
    readings = dict(zip(texts, reader.relate(texts), strict=True))
    found: list[str | None] = []
    for pair, was_read in zip(pairs, is_read, strict=True):
        reading = readings[pair.texts] if was_read else None
        if reading is None or (reader is first_pass() and reading.relation == "unrelated"):
            found.append("same" if pair.both_risks and pair.earlier.text == pair.later.text else None)
        else:
            found.append(_relation(pair, reading.probabilities))
    return found


def _is_worth_reading(pair: Pair) -> bool:
    earlier, later, _, likeness = pair
    if earlier.text == later.text:
        return False
    if earlier.role == "risk" and (later.is_fix or later.role != "risk"):
        return likeness >= _LEAST_FOR_A_FIX
    if earlier.role == "fact":
        # A risk may end a fact too ("was laid off"), but seldom a distant one.
        return later.role == "fact" or likeness >= 0.3
    if pair.both_risks and max(map(len, pair.texts)) <= _SHORT and likeness < _ONE_THING:
        return True  # a few words give the vectors too little to tell a paraphrase by
    return likeness >= _ONE_THING and differing_figures(*pair.texts) is not None


def _relation(pair: Pair, chances: Mapping[str, float]) -> str | None:
    earlier, later, _, likeness = pair
    figures_differ = differing_figures(earlier.text, later.text) is not None
    # The more that the earlier one says which the later does not touch, the likelier that some of it still holds.
    untouched = len(_stems(earlier.text) - _stems(later.text))
    least = 0.5 + 0.02 * untouched if figures_differ else 0.41 + 0.12 * untouched + 0.1 * (later.role != "fact")
    least = min(0.98, max(0.5, least) + max(0.0, 0.4 - likeness))
    if earlier.role == "reported":
        least = max(0.8, least)
    elif earlier.created_at == later.created_at:
        least = max(0.7, least)  # without dates to tell, which is the later is a guess too
    # Any good news reads like a fix, so it must also be about that trouble.
    is_fix = (later.is_fix or not pair.both_risks) and likeness >= _LEAST_FOR_A_FIX
    if earlier.role == "risk" and is_fix and chances["resolves"] >= (0.7 if later.is_fix else 0.85):
        return "resolves"
    # One document goes through its segments in nearly the same words, and does not change its mind.
    may_change = not (earlier.role == "reported" and earlier.created_at[:10] == later.created_at[:10])
    # Between two risks only a new figure counts: "three weeks late" after "two weeks late".
    may_end = may_change and (figures_differ or not pair.both_risks)
    # A remark was never a lasting fact: "Ran 5 km" and "Ran 7 km" are a log.
    if chances["replaces"] >= least and may_end and earlier.role != "remark":
        return "replaces"
    if pair.both_risks:
        return "same" if chances["same"] + chances["replaces"] >= max(0.5, 1.25 - likeness) else None
    is_one_thing = likeness >= _ONE_THING and untouched <= (3 if may_change else 0)
    return "conflicts" if chances["conflicts"] >= 0.5 and figures_differ and is_one_thing else None


def _stems(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word.isalpha() and len(word) > 2}
