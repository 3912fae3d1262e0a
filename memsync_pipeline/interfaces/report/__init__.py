"""A snapshot as one self-contained HTML page, with no script and no outside resource."""

from datetime import date, timedelta
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from memsync_pipeline.errors import NotFound
from memsync_pipeline.interfaces.cli.shared import printable
from memsync_pipeline.interfaces.report.charts import trend_chart
from memsync_pipeline.model.evidence import RECALLS
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_KINDS, Snapshot
from memsync_pipeline.pipeline.questions import slice_snapshot
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.refresh import publish
from memsync_pipeline.pipeline.why import decision_graph, explain, quotable
from memsync_pipeline.snapshots.periods import compare_period
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.queries import in_scope
from memsync_pipeline.synthesis import wording
from memsync_pipeline.warehouse.slices.filters import Slice
from memsync_pipeline.why.standing import fault_is_seen_sql

MOST_DECISIONS = 12
REASONING_DEPTH = 3


def render_report(store: Store, scope: Scope, since: date | timedelta | None = None) -> str:
    """`since` adds what changed from that date, or in that long a time up to the scope's newest activity."""
    stored = read_snapshot(store, scope)
    if stored.version == 0:
        raise NotFound(f"There is no {scope}. `memsync show` lists the scopes.")
    if stored.recomputed:
        publish(store)
    snapshot = stored.parsed()
    is_anonymous = scope.user_id is None and store.settings.min_users > 1
    decision_ids = [] if is_anonymous else _decision_ids(store, scope)
    trees = (quotable(store, scope, explain(store, scope, key, depth=REASONING_DEPTH)) for key in decision_ids)
    decisions = [tree for tree in trees if tree["kind"] != "private"]
    with store.read() as db:
        charts = {trend["id"]: trend_chart(db, scope, trend) for trend in snapshot["trends"]}
        changes = None if since is None else _changes(db, scope, snapshot, since)
        standings = db.all(
            f"SELECT CASE WHEN {fault_is_seen_sql(scope)} THEN standing ELSE 'holds' END, count(*) FROM standings "
            f"WHERE {in_scope(scope)} AND is_decision = 1 "
            "GROUP BY 1 ORDER BY 1",
            **scope.key,
        )
    counts = {row[0]: row[1] for row in standings}
    return _page(snapshot, charts=charts, changes=changes, decisions=decisions, standings=counts, slice=None)


def render_slice(store: Store, wanted: Slice) -> str:
    """Without the charts and the decisions, which are the whole scope's."""
    return _page(slice_snapshot(store, wanted), charts={}, changes=None, decisions=[], slice=wanted)


def _page(snapshot: Snapshot, **parts: object) -> str:
    cited = {memory["memory_id"]: memory for memory in snapshot["memories"]}
    page = _templates().get_template("page.html")
    return printable(page.render(snapshot=snapshot, cited=cited, kinds=INSIGHT_KINDS, **parts))


def _decision_ids(store: Store, scope: Scope) -> list[int]:
    graph = decision_graph(store, scope, limit=MOST_DECISIONS)
    return [node for node in graph.records if node in graph.standings][:MOST_DECISIONS]


def _changes(db: Db, scope: Scope, snapshot: Snapshot, since: date | timedelta) -> dict[str, Any]:
    if snapshot["as_of"] is None:
        return {"period": None}
    end = date.fromisoformat(snapshot["as_of"][:10])
    start = since if isinstance(since, date) else end - min(since - timedelta(days=1), end - date.min)
    if start > end:
        return {"period": None, "start": start}
    warnings = [*snapshot["risks"], *snapshot["skepticism_points"]]
    recent = [insight for insight in warnings if (insight["last_seen"] or "") >= start.isoformat()]
    new = [insight for insight in recent if (insight["first_seen"] or "") >= start.isoformat()]
    return {
        "period": compare_period(db, scope, start, end, ("risk", RECALLS)),
        "new": new,
        "repeated": [insight for insight in recent if insight not in new],
    }


def _day(value: str | date | None) -> str:
    return wording.day(date.fromisoformat(value[:10]) if isinstance(value, str) else value) if value else "undated"


def _level(confidence: float, high: float = 0.7, medium: float = 0.4) -> str:
    """A confidence ranks; it is no probability, so it is not shown as a figure."""
    return "high" if confidence >= high else "medium" if confidence >= medium else "low"


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        day=_day,
        level=_level,
        percent=wording.percent,
        counted=wording.counted,
        clip=wording.clip,
        words=lambda name: name.replace("_", " "),
        thousands="{:,}".format,
    )
    return templates
