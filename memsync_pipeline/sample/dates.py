"""Keep stray dates out of a scope's evidence. They are found in the totals, so a rebuild finds the same ones."""

from datetime import datetime

from memsync_pipeline.enrich.totals import UNDATED
from memsync_pipeline.model import times
from memsync_pipeline.model.days import Days, may_be_stray, real_among, tomorrow
from memsync_pipeline.model.evidence import ALL_TOPICS, Evidence, Risk
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState


def real_days(db: Db, state: ScopeState) -> tuple[Days, datetime | None]:
    """The days outside which the scope's dates are stray, and its newest activity within them."""
    users = "scopes WHERE tenant_id = :tenant_id AND highest_id > 0" + (" AND user_id = :user_id" * bool(state.user_id))
    newest = times.from_stored(db.value(f"SELECT as_of FROM {users} ORDER BY as_of DESC LIMIT 1", **state.scope.key))
    if newest is None:
        return Days(), None
    last = times.day_number(newest)
    dated = f"FROM daily_totals d WHERE d.scope_id = :id AND d.topic_id = {ALL_TOPICS} AND day > {UNDATED}"
    first = db.value(
        f"""SELECT min((SELECT min(day) {dated} AND d.measure = t.measure))
            FROM topic_totals t WHERE t.scope_id = :id AND t.topic_id = {ALL_TOPICS}""",
        id=state.scope_id,
    )
    if first is None or not may_be_stray(first, last):
        return Days(), newest

    # A repeat or a `created` event has a date, but is in no total.
    rows = db.all(f"SELECT day, max(n) AS n {dated} GROUP BY day", id=state.scope_id)
    counts = {last: 1} | {row.day: row.n for row in rows}
    days = real_among(counts, tomorrow())
    if days.keep(newest):
        return days, newest
    limit = times.day_date(days.last + 1).isoformat()
    return days, _newest_before(db, state, users, limit)


def without_stray_dates(evidence: Evidence, days: Days) -> Evidence:
    """A memory with a stray date counts as undated. The totals and series are read within `days` to begin with."""
    for memory in evidence.memories:
        memory.created_at, memory.last_recalled_at = days.keep(memory.created_at), days.keep(memory.last_recalled_at)
    for _, insight in evidence.findings.insights:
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
