"""The pages of all tenants, of one tenant or user, and of their longer lists."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from memsync_pipeline.interfaces.explorer.tables import columns, quote_rows
from memsync_pipeline.interfaces.explorer.visit import PAGE_SIZE, Page, Table, Visit
from memsync_pipeline.interfaces.report import changes_since, evidence_of, users_at_risk
from memsync_pipeline.interfaces.report.charts import topic_timeline, trend_chart
from memsync_pipeline.model.corrections import ListedCorrection
from memsync_pipeline.model.snapshot import Snapshot
from memsync_pipeline.pipeline.corrections import list_corrections
from memsync_pipeline.pipeline.questions import list_users
from memsync_pipeline.pipeline.trackers import list_trackers
from memsync_pipeline.sample.privacy import is_anonymous
from memsync_pipeline.snapshots.browse.lists import (
    DecisionList,
    FactList,
    list_decisions,
    list_facts,
    list_risks,
    list_tenants,
)
from memsync_pipeline.snapshots.browse.users import UserHealth
from memsync_pipeline.snapshots.feed import read_changes
from memsync_pipeline.snapshots.freshness import fingerprint
from memsync_pipeline.snapshots.periods import dated_days
from memsync_pipeline.snapshots.themes import shown_themes
from memsync_pipeline.store.scopes import ScopeState

_DECISIONS_SHOWN = 6
_FACTS_SHOWN = 12
_EVERY_ROW = 2**31
_USER_COLUMNS = "user_id severity open_risks leaving last_seen memory_count reason"


def tenants(visit: Visit) -> Page:
    with visit.store.read() as db:
        rows = list_tenants(db, fingerprint(visit.store), visit.visitor.tenant_id)
    table = {"tenants": lambda: columns(rows, "tenant_id memory_count user_count as_of computed_at is_dirty")}
    return Page("tenants", {"tenants": rows}, table)


def tenant(visit: Visit) -> Page:
    state, snapshot = visit.read()
    if state.user_id:
        return user(visit)
    context, tables = _overview(visit, state, snapshot)
    return Page("scope", context | {"users": users_at_risk(visit.store, state)}, tables)


def user(visit: Visit) -> Page:
    state, snapshot = visit.read()
    if not state.user_id:
        return tenant(visit)
    context, tables = _overview(visit, state, snapshot)

    def facts(limit: int) -> FactList:
        with visit.store.read() as db:
            return list_facts(db, state, visit.store.settings, limit)

    feed = read_changes(visit.store, tenant_id=state.tenant_id, user_id=state.user_id, limit=41, newest_first=True)
    tables["facts"] = lambda: quote_rows(facts(_EVERY_ROW).current)
    return Page("scope", context | {"facts": facts(_FACTS_SHOWN), "feed": feed}, tables)


def _overview(visit: Visit, state: ScopeState, snapshot: Snapshot) -> tuple[dict[str, Any], dict[str, Table]]:
    with visit.store.read() as db:
        days, themes = dated_days(db, state), shown_themes(db, state)
        recent = timedelta(days=next((length for length in (365, 90, 30, 7) if 4 * length <= len(days)), 1))
        context = {
            **evidence_of(db, visit.store, state, snapshot),
            "themes": themes,
            "timelines": {theme.id: topic_timeline(db, state.scope, theme.topic_ids, days) for theme in themes[:40]},
            "charts": {trend["id"]: trend_chart(db, state.scope, trend) for trend in snapshot["trends"]},
            "changes": changes_since(db, state.scope, snapshot, recent) if len(days) > 1 else None,
            "decisions": list_decisions(db, state, visit.store.settings, _DECISIONS_SHOWN),
        }
    context |= {"trackers": list_trackers(visit.store, state.scope), "done": just_done(visit)}
    return context, {"themes": lambda: columns(themes, "id title memory_count")}


def just_done(visit: Visit) -> ListedCorrection | None:
    """The correction that led here, for the page to offer its undoing."""
    listed = list_corrections(visit.store, visit.scope.tenant_id) if visit.text("done") else []
    return next((one for one in listed if str(one["id"]) == visit.text("done")), None)


def users(visit: Visit) -> Page:
    state, offset = visit.read()[0], visit.number("offset", 0)
    anonymous = is_anonymous(state.scope.tenant, visit.store.settings)

    def ranked(limit: int, offset: int) -> list[UserHealth]:
        if anonymous:
            return []
        return list_users(visit.store, state.tenant_id, at_risk=bool(visit.text("at_risk")), limit=limit, offset=offset)

    context = {"users": ranked(PAGE_SIZE + 1, offset), "offset": offset, "size": PAGE_SIZE, "is_anonymous": anonymous}
    return Page("users", context, {"users": lambda: columns(ranked(_EVERY_ROW, 0), _USER_COLUMNS)})


def risks(visit: Visit) -> Page:
    (state, snapshot), offset = visit.read(), visit.number("offset", 0)

    def listed(limit: int, offset: int) -> list[Any]:
        titles = {risk.get("risk_id"): risk["title"] for risk in snapshot["risks"]}
        with visit.store.read() as db:
            rows = list_risks(db, state, visit.store.settings, limit=limit, offset=offset)
        return [row._replace(title=titles.get(row.risk_id, row.title)) for row in rows]

    context = {"snapshot": snapshot, "risks": listed(PAGE_SIZE + 1, offset), "offset": offset, "size": PAGE_SIZE}
    # Those that no row stands for: a decision that fell, a count of private matters, or all under `min_users`.
    anonymous = is_anonymous(state.scope, visit.store.settings)
    context["others"] = [risk for risk in snapshot["risks"] if anonymous or "risk_id" not in risk]
    names = "risk_id title severity raised users last_seen"
    return Page("risks", context, {"risks": lambda: columns(listed(_EVERY_ROW, 0), names)})


def trackers(visit: Visit) -> Page:
    listed, names = list_trackers(visit.store, visit.read()[0].scope), "name question memory_count user_count last_seen"
    return Page("trackers", {"trackers": listed}, {"trackers": lambda: columns(listed, names)})


def decisions(visit: Visit) -> Page:
    state, offset = visit.read()[0], visit.number("offset", 0)

    def listed(limit: int, offset: int) -> DecisionList:
        with visit.store.read() as db:
            return list_decisions(db, state, visit.store.settings, limit, offset)

    def table() -> Iterator[Mapping[str, object]]:
        rows = (quote._asdict() | {"standing": standing} for quote, standing in listed(_EVERY_ROW, 0).listed)
        return columns(rows, "memory_id source_id user_id day standing text")

    context = {"decisions": listed(PAGE_SIZE, offset), "offset": offset, "size": PAGE_SIZE}
    return Page("decisions", context, {"decisions": table})


def corrections(visit: Visit) -> Page:
    made = list_corrections(visit.store, visit.scope.tenant_id)[::-1]
    return Page(
        "corrections", {"corrections": made}, {"corrections": lambda: columns(made, "id created_at description")}
    )
