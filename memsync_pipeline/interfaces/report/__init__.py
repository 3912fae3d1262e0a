"""A snapshot as one self-contained HTML page, with no script and no outside resource."""

from datetime import date, timedelta
from typing import Any

from memsync_pipeline.interfaces.cli.shared import printable
from memsync_pipeline.interfaces.report.charts import trend_chart
from memsync_pipeline.interfaces.report.templating import MOST_USERS, templates
from memsync_pipeline.model.evidence import RECALLS
from memsync_pipeline.model.scope import Scope, no_such
from memsync_pipeline.model.snapshot import WARNINGS, Snapshot, each_insight
from memsync_pipeline.pipeline.questions import list_users, slice_snapshot
from memsync_pipeline.pipeline.reads import published_snapshot
from memsync_pipeline.pipeline.why import explain, quotable
from memsync_pipeline.sample.privacy import is_anonymous
from memsync_pipeline.snapshots.browse.lists import list_decisions
from memsync_pipeline.snapshots.browse.memories import read_quotes
from memsync_pipeline.snapshots.browse.users import UserHealth
from memsync_pipeline.snapshots.periods import compare_period
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.scopes import ScopeState, read_states
from memsync_pipeline.warehouse.slices.filters import Slice

MOST_DECISIONS = 12
REASONING_DEPTH = 3


def render_report(store: Store, scope: Scope, since: date | timedelta | None = None) -> str:
    """`since` adds what changed from that date, or in that long a time up to the scope's newest activity."""
    stored = published_snapshot(store, scope)
    if stored.version == 0:
        raise no_such(scope)
    snapshot = stored.parsed()
    with store.read() as db:
        [state] = read_states(db, [scope])
        parts = {
            **evidence_of(db, store, state, snapshot),
            "charts": {trend["id"]: trend_chart(db, scope, trend) for trend in snapshot["trends"]},
            "changes": None if since is None else changes_since(db, scope, snapshot, since),
        }
        listed, standings = list_decisions(db, state, store.settings, MOST_DECISIONS)
    trees = [quotable(store, scope, explain(store, scope, one.memory_id, depth=REASONING_DEPTH)) for one, _ in listed]
    return _page(**parts, decisions=trees, standings=standings, users=users_at_risk(store, state))


def render_slice(store: Store, wanted: Slice) -> str:
    """Without the charts, the users and the decisions, which are the whole scope's."""
    snapshot = slice_snapshot(store, wanted)
    with store.read() as db:
        parts = evidence_of(db, store, read_states(db, [wanted.scope])[0], snapshot)
    return _page(**parts, charts={}, changes=None, decisions=[], users=None, slice=wanted)


def _page(**parts: object) -> str:
    return printable(templates().get_template("report.html").render(parts))


def evidence_of(db: Db, store: Store, state: ScopeState, snapshot: Snapshot) -> dict[str, Any]:
    """The snapshot with its cited memories: whole where they may be, and else as its excerpts."""
    cited = {memory["memory_id"]: memory for memory in snapshot["memories"]}
    return {"snapshot": snapshot, "cited": cited, "quotes": read_quotes(db, state, store.settings, cited)}


def users_at_risk(store: Store, state: ScopeState) -> list[UserHealth] | None:
    """One more than is shown, if there is. None where the scope names no users."""
    if state.user_id or is_anonymous(state.scope, store.settings):
        return None
    return list_users(store, state.tenant_id, at_risk=True, limit=MOST_USERS + 1)


def changes_since(db: Db, scope: Scope, snapshot: Snapshot, since: date | timedelta) -> dict[str, Any]:
    if snapshot["as_of"] is None:
        return {"period": None}
    end = date.fromisoformat(snapshot["as_of"][:10])
    start = since if isinstance(since, date) else end - min(since - timedelta(days=1), end - date.min)
    if start > end:
        return {"period": None, "start": start}
    warnings = [insight for kind, insight in each_insight(snapshot) if kind in WARNINGS]
    recent = [insight for insight in warnings if (insight["last_seen"] or "") >= start.isoformat()]
    new = [insight for insight in recent if (insight["first_seen"] or "") >= start.isoformat()]
    return {
        "period": compare_period(db, scope, start, end, ("risk", RECALLS)),
        "new": new,
        "repeated": [insight for insight in recent if insight not in new],
    }
