"""Find a scope's real days, so that a mistyped year or a placeholder such as 1970 or 9999 dates nothing.

They follow from the totals alone, so a rebuild finds the same ones.
"""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple, TypeVar

from memsync_pipeline.enrich.totals import UNDATED
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, Evidence, Risk
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState

FUTURE_GAP_DAYS = 7
"""Dates after tomorrow are stray from the first gap of this length on, if there are earlier ones."""
LATE_GAP_DAYS = 5 * 365
EARLY_GAP_DAYS = 10 * 365
"""Activity this far after or before the rest is stray while it falls on fewer than `REAL_DAYS` days."""
REAL_DAYS = 3
BODY_RATIO = 10
"""Someone who returns after years is no typing error: late activity is stray only beside this many times as much."""

Moment = TypeVar("Moment", bound=date)


class Days(NamedTuple):
    """Day numbers, both inclusive."""

    first: int = times.day_number(date.min)
    last: int = times.day_number(date.max)

    def keep(self, moment: Moment | None) -> Moment | None:
        return moment if moment and self.first <= times.day_number(moment) <= self.last else None


def real_days(db: Db, state: ScopeState) -> tuple[Days, datetime | None]:
    """The days outside which the scope's dates are stray, and its newest activity within them."""
    users = "scopes WHERE tenant_id = :tenant_id AND highest_id > 0" + (" AND user_id = :user_id" * bool(state.user_id))
    newest = times.from_stored(db.value(f"SELECT as_of FROM {users} ORDER BY as_of DESC LIMIT 1", **state.scope.key))
    if newest is None:
        return Days(), None
    last, tomorrow = times.day_number(newest), times.day_number(times.now()) + 1
    dated = f"FROM daily_totals d WHERE d.scope_id = :id AND d.topic_id = {ALL_TOPICS} AND day > {UNDATED}"
    first = db.value(
        f"""SELECT min((SELECT min(day) {dated} AND d.measure = t.measure))
            FROM topic_totals t WHERE t.scope_id = :id AND t.topic_id = {ALL_TOPICS}""",
        id=state.scope_id,
    )
    if first is None or (last <= tomorrow and last - first <= LATE_GAP_DAYS):
        return Days(), newest

    # A repeat or a `created` event has a date, but is in no total.
    rows = db.all(f"SELECT day, max(n) AS n {dated} GROUP BY day", id=state.scope_id)
    counts = {last: 1} | {row.day: row.n for row in rows}
    days = real_among(counts, tomorrow)
    if days.keep(newest):
        return days, newest
    limit = times.day_date(days.last + 1).isoformat()
    return days, _newest_before(db, state, users, limit)


def without_stray_dates(evidence: Evidence, days: Days) -> Evidence:
    """A memory with a stray date counts as undated. The totals and series are read within `days` to begin with."""
    for memory in evidence.memories:
        memory.created_at, memory.last_recalled_at = days.keep(memory.created_at), days.keep(memory.last_recalled_at)
    for insight in (*evidence.findings.risks, *evidence.findings.skepticism_points):
        seen = [day for day in (insight["first_seen"], insight["last_seen"]) if days.keep(times.from_stored(day))]
        insight["first_seen"], insight["last_seen"] = (seen[0], seen[-1]) if seen else (None, None)
    written = {memory.memory_id: memory.created_at.date() for memory in evidence.memories if memory.created_at}

    def dated(risk: Risk) -> Risk:
        known = (days.keep(risk.total.first_day), days.keep(risk.total.last_day), *map(written.get, risk.memory_ids))
        real = list(filter(None, known))
        total = risk.total._replace(first_day=min(real, default=None), last_day=max(real, default=None))
        return risk._replace(total=total)

    evidence.risks = list(map(dated, evidence.risks))
    return evidence


def real_among(counts: dict[int, int], tomorrow: int) -> Days:
    """`counts` is the activity by day."""
    days = sorted(counts)
    end = Days().last
    if days[0] <= tomorrow:
        for index, day in enumerate(days):
            if day > tomorrow and day - days[index - 1] > FUTURE_GAP_DAYS:
                days, end = days[:index], max(tomorrow, days[index - 1] + FUTURE_GAP_DAYS)
                break
    runs = _runs(days, EARLY_GAP_DAYS)
    start = Days().first
    while len(runs) > 1 and len(runs[0]) < REAL_DAYS and _outweighs(runs[1:], runs[0], counts):
        start = runs[1][0] - EARLY_GAP_DAYS
        del runs[0]
    runs = _runs([day for run in runs for day in run], LATE_GAP_DAYS)
    while (
        len(runs) > 1
        and len(runs[-1]) < REAL_DAYS
        and _size(runs[:-1], counts) >= BODY_RATIO * _size(runs[-1:], counts)
    ):
        del runs[-1]
        end = runs[-1][-1] + LATE_GAP_DAYS
    return Days(start, end)


def _runs(days: Sequence[int], longest_gap: int) -> list[list[int]]:
    runs: list[list[int]] = []
    for day in days:
        if not runs or day - runs[-1][-1] > longest_gap:
            runs.append([])
        runs[-1].append(day)
    return runs


def _size(runs: list[list[int]], counts: dict[int, int]) -> int:
    return sum(counts[day] for run in runs for day in run)


def _outweighs(later: list[list[int]], early: list[int], counts: dict[int, int]) -> bool:
    """A placeholder date may be on most rows, but it is one day."""
    return sum(map(len, later)) >= REAL_DAYS or _size(later, counts) >= _size([early], counts)


def _newest_before(db: Db, state: ScopeState, users: str, limit: str) -> datetime | None:
    """A user's stored `as_of` serves, unless it is itself stray."""
    key = state.scope.key | {"limit": limit}
    moments = [db.value(f"SELECT as_of FROM {users} AND as_of < :limit ORDER BY as_of DESC LIMIT 1", **key)]
    written = "SELECT max(created_at) FROM facts f WHERE f.scope_id = scopes.scope_id AND created_at < :limit"
    own = "e.tenant_id = scopes.tenant_id AND e.user_id = scopes.user_id AND at < :limit"
    for row in db.all(
        f"""SELECT ({written} AND copies > 0) AS counted, ({written} AND copies = 0) AS repeated,
                   CASE WHEN active_at < :limit THEN active_at
                        ELSE (SELECT max(at) FROM recalls e WHERE {own}) END AS recalled,
                   CASE WHEN active_at >= :limit
                        THEN (SELECT max(at) FROM events e WHERE {own} AND origin = 'source') END AS changed
            FROM {users} AND as_of >= :limit""",
        **key,
    ):
        moments += row
    return max(filter(None, map(times.from_stored, moments)), default=None)
