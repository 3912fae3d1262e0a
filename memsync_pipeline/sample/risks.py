"""A scope's leading open risks, from their running totals, and its latest replaced and conflicting facts."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime
from functools import partial
from typing import NamedTuple

import orjson

from memsync_pipeline.enrich.risks.passages import vectors_of
from memsync_pipeline.enrich.risks.totals import RiskTotal
from memsync_pipeline.enrich.rows import PASSING
from memsync_pipeline.model import times
from memsync_pipeline.model.analysis import RiskMark
from memsync_pipeline.model.evidence import GRAVE, Risk, Total
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.scopes import ScopeState

CANDIDATES = 40
LEADING, GRAVEST, PER_CONTENT_TYPE = 10, 3, 3
MEMBERS = 24
"""A risk's title and quotes are chosen among this many of its newest memories, and its gravest."""
CITED = 4
LATEST_CHANGES = 5

_MEMBERS = """SELECT f.memory_id, f.scope_id, f.created_at, f.severity, f.risk_kind, f.analysis, p.text, p.vector,
                     f.text_hash, f.copies, f.replaced_by
              FROM facts f CROSS JOIN passages p
              WHERE f.risk_id = :risk AND f.risk_state = 'open'
                AND p.memory_id = f.memory_id AND p.scope_id = f.scope_id"""


class _Member(NamedTuple):
    memory_id: int
    scope_id: int
    created_at: str
    severity: float
    kind: str
    mark: RiskMark
    text: str
    vector: bytes


def open_risks(
    db: Db, state: ScopeState, as_of: datetime | None, sampled: Collection[int], *, with_private: bool
) -> tuple[list[Risk], int]:
    """Those that may be shown, in order, and how many are open."""
    listed = "FROM risks WHERE scope_id = :id" + " AND quotable > 0" * (not with_private)
    params: dict[str, object] = {"id": state.scope_id}
    if as_of and not state.user_id:
        # A user's own later activity ends a passing risk. In the tenant's list, so does anyone's.
        listed += " AND (lasting > 0 OR last_seen >= :since)"
        params["since"] = times.to_stored(as_of - PASSING)

    def read(rest: str, **more: object) -> list[RiskTotal]:
        query = f"SELECT {', '.join(RiskTotal._fields)} {listed} {rest}"
        return list(map(RiskTotal._make, db.all(query, **params, **more)))

    priority = partial(aged_priority, as_of)
    totals = read(f"ORDER BY priority DESC, risk_id DESC LIMIT {CANDIDATES}")
    count = len(totals) if len(totals) < CANDIDATES else db.value(f"SELECT count(*) {listed}", **params)
    totals = sorted(totals, key=priority, reverse=True)[:LEADING]
    if count > LEADING:
        totals += read(f"AND severity >= {GRAVE} ORDER BY severity DESC, risk_id DESC LIMIT {GRAVEST}")
        totals += read("AND risk_id IN :risks ORDER BY risk_id", risks=_of_each_content_type(db, sampled))
    risks = [
        _risk(total, priority(total), members)
        for total in dict.fromkeys(totals)
        if (members := _members(db, state, total, with_private))
    ]
    return sorted(risks, key=lambda risk: -risk.priority), count


def aged_priority(as_of: datetime | None, total: RiskTotal) -> float:
    """A risk that nobody has mentioned for years trails."""
    last = times.from_stored(total.last_seen or None)
    years = max(0, (as_of - last).days) / 365 if as_of and last else 0
    return total.priority - 0.12 * min(years, 4)


def risk_among(db: Db, total: RiskTotal, priority: float, memory_ids: Collection[int]) -> Risk | None:
    """The risk as these few of its memories name it."""
    members = _distinct(db.all(f"{_MEMBERS} AND f.memory_id IN :ids", risk=total.risk_id, ids=list(memory_ids)))
    return _risk(total, priority, members) if members else None


def _of_each_content_type(db: Db, sampled: Collection[int]) -> list[int]:
    """So that the risks of a larger group cannot crowd out those that a profile requires."""
    by_type: dict[str, dict[int, None]] = {}
    for content_type, risk_id, state in db.all(
        "SELECT content_type, risk_id, risk_state FROM facts WHERE memory_id IN :ids ORDER BY severity DESC, memory_id",
        ids=list(sampled),
    ):
        if state == "open":
            by_type.setdefault(content_type, {})[risk_id] = None
    return [risk_id for own in by_type.values() for risk_id in list(own)[:PER_CONTENT_TYPE] if len(by_type) > 1]


def _members(db: Db, state: ScopeState, total: RiskTotal, with_private: bool) -> list[_Member]:
    select = f"{_MEMBERS} AND f.{_owner(state)} = :id"
    select += "" if with_private else " AND f.signals NOT LIKE '%private%'"
    orders = [f"f.created_at DESC, f.memory_id DESC LIMIT {MEMBERS}", "f.severity DESC, f.memory_id DESC LIMIT 1"]
    rows = [
        row
        for order in orders[: 1 + (total.raised > MEMBERS)]
        for row in db.all(f"{select} ORDER BY {order}", id=state.scope_id, risk=total.risk_id)
    ]
    return _distinct(rows)


def _distinct(rows: Sequence[Row]) -> list[_Member]:
    rows = [row for row in rows if row.replaced_by is None] or rows
    # Of a user's equal texts, the one that counts.
    distinct = {
        (row.scope_id, row.text_hash): row for row in sorted(rows, key=lambda row: (row.copies, -row.memory_id))
    }
    members = [
        _Member._make((*row[:5], orjson.loads(row[5])["risk"], row[6], bytes(row[7]))) for row in distinct.values()
    ]
    # While the reader catches up with the first pass, a risk can have vectors of both.
    width = max((len(member.vector) for member in members), default=0)
    return [member for member in members if len(member.vector) == width]


def _risk(total: RiskTotal, priority: float, members: Sequence[_Member]) -> Risk:
    """Its most typical memory leads and names it. Its latest and its gravest follow."""
    vectors = vectors_of([member.vector for member in members])
    typical = (vectors @ vectors.mean(axis=0)).round(4).tolist()
    texts = [(member.scope_id, member.text.casefold()) for member in members]

    def writers(phrase: str) -> int:
        return len({scope_id for scope_id, text in texts if phrase.casefold() in text})

    def merit(place: int) -> tuple[float, int]:
        member = members[place]
        trouble = member.mark["trouble"]
        stands_alone = 0.1 * (2 <= len(trouble.split()) <= 5) + 0.03 * math.log2(max(1, writers(trouble)))
        sureness = 0.6 * member.mark["strength"] + 0.3 * member.mark["clarity"]
        # Of equals the first, so that a repeat does not move a citation.
        return typical[place] + stands_alone + 0.2 * member.severity + sureness, -member.memory_id

    ranked = [members[place] for place in sorted(range(len(members)), key=merit, reverse=True)]
    latest = max(members, key=lambda member: (member.created_at, member.memory_id))
    cited = [ranked[0], latest, max(ranked, key=lambda member: member.severity), *ranked]
    phrases = [member.mark["trouble"] for member in ranked] + [member.mark["subject"] for member in ranked]
    return Risk(
        total.risk_id,
        Counter(member.kind for member in ranked).most_common(1)[0][0],
        Total(total.memories, total.users, _day(total.first_seen), _day(total.last_seen)),
        total.raised,
        total.leaving_users,
        total.severity,
        priority,
        list(dict.fromkeys(member.memory_id for member in cited))[:CITED],
        {phrase: writers(phrase) for phrase in dict.fromkeys(phrases) if phrase},
    )


def _day(stored: str) -> date | None:
    return date.fromisoformat(stored[:10]) if stored else None


def _owner(state: ScopeState) -> str:
    return "scope_id" if state.user_id else "tenant_scope_id"


def replacements(db: Db, state: ScopeState, sampled: Collection[int]) -> dict[int, int]:
    """What replaces each sampled memory, and the scope's latest replacements, sampled or not."""
    latest = db.all(
        f"""SELECT memory_id, replaced_by FROM facts WHERE {_owner(state)} = :id AND replaced_by IS NOT NULL
            ORDER BY replaced_by DESC, memory_id DESC LIMIT {LATEST_CHANGES}""",
        id=state.scope_id,
    )
    return {row[0]: row[1] for row in latest} | (_pointers(db, "replaced_by", sampled) if latest else {})


def fixes(db: Db, sampled: Collection[int]) -> dict[int, int]:
    """What resolves each sampled memory."""
    return _pointers(db, "resolved_by", sampled)


def _pointers(db: Db, column: str, memory_ids: Collection[int]) -> dict[int, int]:
    rows = db.all(f"SELECT memory_id, {column} FROM facts WHERE memory_id IN :ids", ids=list(memory_ids))
    return {row[0]: row[1] for row in rows if row[1]}


def conflicts(db: Db, state: ScopeState) -> list[tuple[int, int]]:
    """The latest pairs of memories that disagree, the earlier of each first."""
    rows = db.all(
        f"""SELECT earlier_id, later_id FROM relations WHERE {_owner(state)} = :id AND relation = 'conflicts'
            ORDER BY later_id DESC, earlier_id DESC LIMIT {LATEST_CHANGES}""",
        id=state.scope_id,
    )
    return [(row[0], row[1]) for row in rows]
