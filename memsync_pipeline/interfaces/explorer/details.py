"""The pages of one theme, risk, tracker or decision."""

from datetime import date
from typing import Any

from memsync_pipeline.errors import NotFound
from memsync_pipeline.interfaces.explorer.overviews import just_done
from memsync_pipeline.interfaces.explorer.tables import every_page
from memsync_pipeline.interfaces.explorer.visit import PAGE_SIZE, Page, Table, Visit
from memsync_pipeline.interfaces.report.charts import bar_chart, timeline, topic_timeline
from memsync_pipeline.model import times
from memsync_pipeline.model.snapshot import insight_id
from memsync_pipeline.model.themes import OTHER_TITLE
from memsync_pipeline.model.trackers import Match
from memsync_pipeline.pipeline.trackers import show_tracker, tracker_matches
from memsync_pipeline.pipeline.why import explain, quotable
from memsync_pipeline.snapshots.browse.lists import list_risks
from memsync_pipeline.snapshots.browse.memories import (
    MemoryFilter,
    Quote,
    count_members,
    counts_by_day,
    page_of,
    read_quotes,
)
from memsync_pipeline.snapshots.periods import dated_days
from memsync_pipeline.snapshots.themes import shown_themes
from memsync_pipeline.store.scopes import ScopeState


def theme(visit: Visit) -> Page:
    (state, snapshot), wanted = visit.read(), visit.number("id")
    with visit.store.read() as db:
        themes = shown_themes(db, state)
        family = [(one, None) for one in themes] + [(child, one) for one in themes for child in one.children]
        if not (found := next((pair for pair in family if pair[0].id == wanted), None)):
            raise NotFound(f"There is no theme {wanted} for {state.scope}. It may have been merged or hidden.")
        shown, parent = found
        days = dated_days(db, state)
        timelines = {one.id: topic_timeline(db, state.scope, one.topic_ids, days) for one in (shown, *shown.children)}
    is_other = shown.title == OTHER_TITLE
    context, tables = _members(visit, state, MemoryFilter(shown.topic_ids), "" if is_other else shown.title)
    context |= {
        "theme": shown,
        "parent": parent,
        "chart": timelines[shown.id],
        "timelines": timelines,
        "insight": next((one for one in snapshot["themes"] if one.get("theme_id") == wanted), None),
        "can_correct": not (is_other or state.user_id),
        "siblings": [
            one for one in (parent.children if parent else themes) if one.title not in (shown.title, OTHER_TITLE)
        ],
        "done": just_done(visit),
    }
    return Page("theme", context, tables)


def risk(visit: Visit) -> Page:
    (state, snapshot), wanted = visit.read(), visit.number("id")
    insight = next((one for one in snapshot["risks"] if one.get("risk_id") == wanted), None)
    with visit.store.read() as db:
        listed = list_risks(db, state, visit.store.settings, limit=1, only=wanted)
        chart = timeline(counts_by_day(db, state, MemoryFilter(risk_id=wanted)), dated_days(db, state))
    if not (insight or listed):
        raise NotFound(f"There is no open risk {wanted} for {state.scope}. It may have been resolved or dismissed.")
    context, tables = _members(visit, state, MemoryFilter(risk_id=wanted), "")
    context |= {"risk": insight or listed[0], "insight": insight, "chart": chart}
    return Page("risk", context | {"insight_id": insight_id(state.scope, "risk", wanted)}, tables)


def _members(
    visit: Visit, state: ScopeState, group: MemoryFilter, about: str
) -> tuple[dict[str, Any], dict[str, Table]]:
    settings, dates = visit.store.settings, visit.slice
    group = group._replace(start=dates.start, end=dates.end)

    def pager(before: str | None, limit: int) -> tuple[list[Quote], str | None]:
        with visit.store.read() as db:
            memory_ids, following = page_of(db, state, settings, group, before, limit)
            return list(read_quotes(db, state, settings, memory_ids, about).values()), following

    quotes, following = pager(visit.text("before") or None, PAGE_SIZE)
    with visit.store.read() as db:
        members = count_members(db, state, settings, group)
    tables: dict[str, Table] = {
        "memories": lambda: every_page(pager),
        "users": lambda: ({"user_id": user_id, "memory_count": count} for user_id, count in members.users),
    }
    return {"members": members, "memories": quotes, "following": following, "dates": dates}, tables


def tracker(visit: Visit) -> Page:
    state, name = visit.read()[0], visit.text("name")
    report, verdicts = show_tracker(visit.store, state.scope, name), {}

    def whole(matches: list[Match]) -> list[Quote]:
        verdicts.update({match["memory_id"]: match["verdict"] for match in matches})
        with visit.store.read() as db:
            memory_ids = [match["memory_id"] for match in matches]
            return list(read_quotes(db, state, visit.store.settings, memory_ids, report["question"]).values())

    def pager(after: str | None, limit: int) -> tuple[list[Quote], str | None]:
        page = tracker_matches(visit.store, state.scope, name, after=after, limit=limit)
        return whole(page["matches"]), page["next"]

    quotes, following = pager(visit.text("before") or None, PAGE_SIZE)
    weeks = {times.day_number(date.fromisoformat(week["week"])): week["memory_count"] for week in report["weeks"]}
    with visit.store.read() as db:
        days = dated_days(db, state)
    # Over the scope's whole life, from a Monday: the quiet weeks before the first match say something too.
    span = range(days.start - times.day_date(days.start).weekday(), days.stop) if len(days) > 1 and weeks else None
    context = {
        "tracker": report,
        "chart": bar_chart(weeks, {}, span, shortest=7) if span else None,
        "memories": quotes,
        "following": following,
        "borderline": whole(report["borderline"]),
        "verdicts": verdicts,
        "users": [(one["user_id"], one["memory_count"]) for one in report["users"]],
    }
    return Page("tracker", context, {"memories": lambda: every_page(pager), "users": lambda: report["users"]})


def decision(visit: Visit) -> Page:
    state = visit.read()[0]
    with visit.store.read() as db:
        is_shown = read_quotes(db, state, visit.store.settings, [visit.number("id")])
    if not is_shown:
        raise NotFound(f"There is no memory {visit.number('id')} that the pages of {state.scope} may show.")
    tree = quotable(visit.store, state.scope, explain(visit.store, state.scope, visit.number("id")))
    return Page("decision", {"tree": tree})
