"""Have the reader compare each new passage with its user's few nearest ones, earlier and later."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.risks.passages import WINDOW, StoredPassage, passages_around, vectors_of
from memsync_pipeline.enrich.rows import RowKey
from memsync_pipeline.store import Store
from memsync_pipeline.text.embedders import Vectors
from memsync_pipeline.text.figures import differing_figures
from memsync_pipeline.text.reader import Reader
from memsync_pipeline.text.tokens import stem, words

NEIGHBOURS = 2
"""Facts and risks read for each fact or fix. Each that it ends earns one more, up to `MOST_NEIGHBOURS`."""
MOST_NEIGHBOURS = 6
MOST_COPIES = 20
LEAST_LIKENESS = {"fact": 0.15, "reported": 0.6, "remark": 0.6, "risk": 0.2}
"""The cosine below which a passage of that role is not worth reading beside another."""
LEAST_FOR_A_FIX = 0.38
ALIKE = 0.6
"""From this cosine on, any later fact is read beside a risk, though it does not sound like a fix."""


class Pair(NamedTuple):
    earlier: StoredPassage
    later: StoredPassage
    relation: str
    likeness: float

    @property
    def raises_again(self) -> bool:
        return self.earlier.role == self.later.role == "risk" and self.relation in ("same", "replaces")

    @property
    def ends_a_risk(self) -> bool:
        return self.earlier.role == "risk" and not self.raises_again


def find_pairs(store: Store, reader: Reader, new: Sequence[StoredPassage], gone: Collection[RowKey]) -> list[Pair]:
    """`gone` are stored passages that this batch removes or replaces."""
    by_user: dict[int, list[StoredPassage]] = defaultdict(list)
    for passage in new:
        by_user[passage.scope_id].append(passage)
    judge = _Judge(reader)
    pairs: list[Pair] = []
    for scope_id, own in by_user.items():
        with store.read() as db:
            stored = passages_around(db, scope_id, max(passage.created_at for passage in own))
        # Vectors of another width are another model's. Those memories find their neighbours when they are read again.
        stored = [old for old in stored if old.key not in gone and len(old.vector) == len(own[0].vector)]
        if len(own) + len(stored) > 1:
            pairs += _pairs_of_user(judge, own, stored)
    return pairs


def _pairs_of_user(judge: "_Judge", new: list[StoredPassage], stored: list[StoredPassage]) -> Iterator[Pair]:
    passages = sorted([*new, *stored], key=attrgetter("order"))
    fresh = {passage.memory_id for passage in new}
    vectors = vectors_of([passage.vector for passage in passages])
    is_risk = np.array([passage.role == "risk" for passage in passages])
    is_fix = np.array([bool(passage.is_fix) for passage in passages])
    is_stored = np.array([passage.memory_id not in fresh for passage in passages])
    for place in np.flatnonzero(~is_stored).tolist():
        passage, before = passages[place], slice(max(0, place - WINDOW), place)
        earlier = vectors[before] @ vectors[place]
        # A risk may end a fact too ("was laid off"), but seldom a distant one.
        facts = earlier * (~is_risk[before] & (~is_risk[place] | (earlier >= 0.3)))
        yield from judge.nearest(passage, passages[before], facts, 1 if is_risk[place] else None)
        wanted = is_risk[before] & (is_risk[place] | is_fix[place] | (earlier >= ALIKE))
        yield from judge.nearest(passage, passages[before], earlier * wanted, 1 if is_risk[place] else None)
        # A later passage of this batch looks back for itself.
        if is_stored[after := slice(place + 1, place + 1 + WINDOW)].any():
            later = vectors[after] @ vectors[place] * is_stored[after]
            yield from judge.nearest(passage, passages[after], later * is_risk[after])
            wanted = ~is_risk[after] & (~is_risk[place] | is_fix[after] | (later >= ALIKE))
            yield from judge.nearest(passage, passages[after], later * wanted)


class _Judge:
    def __init__(self, reader: Reader) -> None:
        self._read = cache(lambda earlier, later: reader.relate([(earlier, later)])[0].probabilities)

    def nearest(
        self, passage: StoredPassage, others: list[StoredPassage], likeness: Vectors, most: int | None = None
    ) -> Iterator[Pair]:
        """Its relations with the likest of `others`. Equal texts take one place among them."""
        most = most or NEIGHBOURS
        copies: dict[str, int] = defaultdict(int)
        near = np.flatnonzero(likeness >= min(LEAST_LIKENESS.values()))[::-1]
        for place in near[np.argsort(-likeness[near].round(4), kind="stable")][: 10 * MOST_COPIES].tolist():
            other = others[place]
            if other.text not in copies and len(copies) >= min(most, MOST_NEIGHBOURS):
                return
            copies[other.text] += 1
            earlier, later = sorted((passage, other), key=attrgetter("order"))
            relation = self._relation(earlier, later, float(likeness[place]))
            if relation and copies[other.text] <= (MOST_COPIES if relation in ("replaces", "resolves") else 1):
                yield Pair(earlier, later, relation, float(likeness[place]))
                most += copies[other.text] == 1 and relation in ("replaces", "resolves") and later.role != "risk"

    def _relation(self, earlier: StoredPassage, later: StoredPassage, likeness: float) -> str | None:
        both_risks = earlier.role == later.role == "risk"
        if earlier.text == later.text:
            return "same" if both_risks else None
        if likeness < LEAST_LIKENESS[earlier.role]:
            return None
        chances = self._read(earlier.text, later.text)
        figures_differ = differing_figures(earlier.text, later.text) is not None
        # Most neighbours are unrelated: the more so, the less alike they are, and the more that the earlier one says
        # which the later does not touch.
        untouched, unlike = len(_stems(earlier.text) - _stems(later.text)), max(0.0, 0.35 - likeness)
        least = min(0.97, max(0.3, 0.18 + 0.09 * untouched if figures_differ else 0.17 * untouched) + unlike)
        if earlier.role in ("reported", "remark"):
            least = max(0.7, least)  # "Ran 5 km" and "Ran 7 km" are a log
        elif not earlier.created_at:
            least = max(0.6, least)  # without dates, which is the later is a guess too
        # Any good news reads like a fix, so it must also be about that trouble.
        is_fix = (later.is_fix or not both_risks) and likeness >= LEAST_FOR_A_FIX
        if earlier.role == "risk" and is_fix and chances["resolves"] >= (0.7 if later.is_fix else 0.85):
            return "resolves"
        # One document goes through its segments in nearly the same words, and does not change its mind.
        may_change = not (earlier.role == "reported" and earlier.created_at[:10] == later.created_at[:10])
        # Between two risks only a new figure counts: "three weeks late" after "a week late".
        if chances["replaces"] >= least and may_change and (figures_differ or not both_risks):
            return "replaces"
        if both_risks:
            return "same" if chances["same"] + chances["replaces"] >= max(0.45, 1 - likeness) else None
        is_one_thing = likeness >= ALIKE and untouched <= (3 if may_change else 0)
        return "conflicts" if chances["conflicts"] >= 0.5 and figures_differ and is_one_thing else None


def _stems(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word.isalpha() and len(word) > 2}
