"""Have the reader compare each new passage with its user's few nearest ones, earlier and later."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.risks.judging import LEAST_LIKENESS, Pair, judge
from memsync_pipeline.enrich.risks.passages import WINDOW, StoredPassage, passages_around, vectors_of
from memsync_pipeline.enrich.rows import RowKey
from memsync_pipeline.store import Store
from memsync_pipeline.text.embedders import Vectors
from memsync_pipeline.text.reader import Reader

NEIGHBOURS = 2
"""Facts and risks read for each fact or fix. Each that it ends earns one more, up to `MOST_NEIGHBOURS`."""
MOST_NEIGHBOURS = 6
MOST_COPIES = 20
ALIKE = 0.6
"""From this cosine on, any later fact is read beside a risk, though it does not sound like a fix."""


class _Search(NamedTuple):
    neighbours: list[list[Pair]]
    """Not yet judged, the likest first. Equal texts take one place."""
    wanted: int


def find_pairs(store: Store, reader: Reader, new: Sequence[StoredPassage], gone: Collection[RowKey]) -> list[Pair]:
    """`gone` are stored passages that this batch removes or replaces."""
    by_user: dict[int, list[StoredPassage]] = defaultdict(list)
    for passage in new:
        by_user[passage.scope_id].append(passage)
    searches: list[_Search] = []
    with store.read() as db:
        for scope_id, own in by_user.items():
            stored = passages_around(db, scope_id, max(passage.created_at for passage in own))
            # Another width is another model's. Those memories find their neighbours when they are read again.
            stored = [old for old in stored if old.key not in gone and len(old.vector) == len(own[0].vector)]
            searches += (search for search in _searches(own, stored) if search.neighbours)
    return list(_related(reader, searches))


def _related(reader: Reader, searches: list[_Search]) -> Iterator[Pair]:
    while searches:
        asked = [copies[0] for search in searches for copies in search.neighbours[: search.wanted]]
        relations, going_on = iter(judge(reader, asked)), []
        for neighbours, wanted in searches:
            earned = 0
            for copies, relation in zip(neighbours[:wanted], relations, strict=False):
                ends = relation in ("replaces", "resolves")
                earned += ends and copies[0].later.role != "risk"
                if relation:
                    yield from (pair._replace(relation=relation) for pair in copies[: MOST_COPIES if ends else 1])
            if earned and neighbours[wanted:]:
                going_on.append(_Search(neighbours[wanted:], earned))
        searches = going_on


def _searches(new: list[StoredPassage], stored: list[StoredPassage]) -> Iterator[_Search]:
    passages = sorted([*new, *stored], key=attrgetter("order"))
    fresh = {passage.memory_id for passage in new}
    vectors = vectors_of([passage.vector for passage in passages])
    is_risk = np.array([passage.role == "risk" for passage in passages])
    is_fix = np.array([bool(passage.is_fix) for passage in passages])
    is_stored = np.array([passage.memory_id not in fresh for passage in passages])
    least = np.array([LEAST_LIKENESS[passage.role] for passage in passages])
    for place in np.flatnonzero(~is_stored).tolist():
        passage, before = passages[place], slice(max(0, place - WINDOW), place)
        wanted = 1 if is_risk[place] else NEIGHBOURS
        earlier = vectors[before] @ vectors[place]
        earlier *= earlier >= least[before]
        yield _Search(_nearest(passage, passages[before], earlier * ~is_risk[before]), wanted)
        risks = is_risk[before] & (is_risk[place] | is_fix[place] | (earlier >= ALIKE))
        yield _Search(_nearest(passage, passages[before], earlier * risks), wanted)
        # A later passage of this batch looks back for itself.
        if is_stored[after := slice(place + 1, place + 1 + WINDOW)].any():
            later = vectors[after] @ vectors[place] * is_stored[after]
            later *= later >= least[place]
            yield _Search(_nearest(passage, passages[after], later * is_risk[after]), wanted)
            others = ~is_risk[after] & (~is_risk[place] | is_fix[after] | (later >= ALIKE))
            yield _Search(_nearest(passage, passages[after], later * others), NEIGHBOURS)


def _nearest(passage: StoredPassage, others: list[StoredPassage], likeness: Vectors) -> list[list[Pair]]:
    by_text: dict[str, list[Pair]] = {}
    near = np.flatnonzero(likeness)[::-1]
    for place in near[np.argsort(-likeness[near].round(4), kind="stable")][: 10 * MOST_COPIES].tolist():
        other = others[place]
        if other.text not in by_text and len(by_text) == MOST_NEIGHBOURS:
            break
        earlier, later = (passage, other) if passage.order < other.order else (other, passage)
        by_text.setdefault(other.text, []).append(Pair(earlier, later, "", float(likeness[place])))
    return list(by_text.values())
