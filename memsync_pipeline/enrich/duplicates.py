"""Equal texts of one user count once, for as long as any copy lives."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from memsync_pipeline.enrich.rows import Edits, Enriched, rows_where
from memsync_pipeline.store import Db

_Group = tuple[int, int]


def _group(fact: Enriched) -> _Group:
    return fact.scope_id, fact.text_hash


def counted_copy(copies: Iterable[Enriched]) -> Enriched:
    """The most important copy; of equals the first, so that a repeat does not move a citation."""
    return max(copies, key=lambda fact: (fact.importance, -fact.memory_id))


def settle_copies(db: Db, edits: Edits) -> list[Enriched]:
    """Choose each touched text's counted copy, adding to `edits`. Returns the memories that newly repeat another."""
    leaving = Counter(map(_group, edits.before.values()))
    members: dict[_Group, list[Enriched]] = defaultdict(list)
    for fact in edits.after.values():
        members[_group(fact)].append(fact)
    sizes = Counter({group: len(facts) for group, facts in members.items()})
    sizes.subtract(leaving)

    # Only the counted copy is read, unless it is the one that changed: a text may have been repeated very often.
    counted = rows_where(db, "text_hash", {*members, *leaving}, "t.copies > 0")
    for fact in counted:
        sizes[_group(fact)] += fact.copies
    unseated = {_group(fact) for fact in counted if fact.key in edits.before and fact.copies > 1}
    untouched = [
        fact for fact in counted + rows_where(db, "text_hash", unseated, "t.copies = 0") if fact.key not in edits.before
    ]
    repeats = [
        fact for group, facts in members.items() if sizes[group] > 1 for fact in _repeats(facts, sizes[group], edits)
    ]
    for fact in untouched:
        members[_group(fact)].append(fact)

    for group, facts in members.items():
        winner = counted_copy(facts) if len(facts) > 1 else facts[0]
        for fact in facts:
            copies = max(sizes[group], 1) if fact is winner else 0
            if copies != fact.copies:
                if fact.key not in edits.after:
                    edits.before[fact.key] = fact
                edits.after[fact.key] = fact._replace(copies=copies)
    return repeats


def _repeats(facts: list[Enriched], size: int, edits: Edits) -> list[Enriched]:
    entering = sorted(
        fact for fact in facts if fact.key not in edits.before or edits.before[fact.key].text_hash != fact.text_hash
    )
    return entering[1:] if len(entering) == size else entering
