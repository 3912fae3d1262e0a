"""Snapshots, stage outputs and memories, as warehouse tables and views."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from memsync_pipeline.enrich.readers import FIRST_PASS_STAMP
from memsync_pipeline.enrich.rows import signal_names, text_list
from memsync_pipeline.model.schemas import views as schemas
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS
from memsync_pipeline.snapshots.stored import StoredSnapshot
from memsync_pipeline.snapshots.themes import shown_themes
from memsync_pipeline.store import Db, Row, outbox
from memsync_pipeline.store.failures import stuck_behind_a_delete
from memsync_pipeline.store.scopes import ScopeState, read_states
from memsync_pipeline.store.sets import also_listed_sql, as_text_sql
from memsync_pipeline.warehouse.tables import KEY, Rows, Table, TableSource, View

Tables = dict[str, list[dict[str, Any]]]


def scope_columns(key: int, row: Row) -> dict[str, Any]:
    """The leading columns of a table, from a store row with `tenant_id` and `user_id`."""
    scope = Scope.from_key(row.tenant_id, row.user_id)
    return {KEY: key, "scope": scope.kind, "tenant_id": scope.tenant_id, "user_id": scope.user_id}


def _snapshot_row(owner: dict[str, Any], row: Row, content: dict[str, Any]) -> dict[str, Any]:
    counts = {f"{kind}_count": len(content.get(name, ())) for kind, name in INSIGHT_LISTS.items()}
    return (
        content | owner | counts | {"version": row.version, "watermark": row.watermark, "computed_at": row.computed_at}
    )


def _add_insights(tables: Tables, owner: dict[str, Any], content: dict[str, Any]) -> None:
    cited = {memory["memory_id"]: memory for memory in content["memories"]}
    for kind, name in INSIGHT_LISTS.items():
        for rank, insight in enumerate(content.get(name, ()), start=1):
            identity = owner | {"insight_id": insight["id"], "kind": kind}
            windows = {
                f"{window}_{part}": insight[f"{window}_window"][part]
                for window in (("previous", "current") if "current_window" in insight else ())
                for part in ("start", "end", "share")
            }
            tables["insights"].append(insight | identity | windows | {"rank": rank})
            tables["citations"] += (identity | cited[memory_id] for memory_id in insight["memory_ids"])


def _read_scopes(db: Db, scope_ids: list[int]) -> Rows:
    tables: Tables = defaultdict(list)
    owners = {}
    for row in db.all(
        """SELECT s.scope_id, s.tenant_id, s.user_id, s.version, s.watermark, s.computed_at, n.content
           FROM scopes s LEFT JOIN snapshots n ON n.scope_id = s.scope_id AND n.version = s.version
           WHERE s.scope_id IN :ids""",
        ids=sorted(set(scope_ids).difference(stuck_behind_a_delete(db))),
    ):
        owner = owners[row.scope_id] = scope_columns(row.scope_id, row)
        if row.content is not None:
            content = orjson.loads(row.content)
            tables["snapshots"].append(_snapshot_row(owner, row, content))
            _add_insights(tables, owner | {"version": row.version}, content)

    query = "SELECT scope_id, change_cursor, content_groups, topic_titles FROM syntheses WHERE scope_id IN :ids"
    for scope_id, cursor, groups, titles in db.all(query, ids=list(owners)):
        owner = owners[scope_id]
        tables["syntheses"] += (group | owner | {"change_cursor": cursor} for group in orjson.loads(groups))
        tables["topic_titles"] += (
            {**owner, "topic_id": topic, "title": title} for topic, title in orjson.loads(titles)
        )
    for state in read_states(db, (Scope(row["tenant_id"]) for row in owners.values() if row["scope"] == "tenant")):
        tables["theme_topics"] += _theme_topics(db, state, owners[state.scope_id])
    return {**tables, "samples": _samples(db, owners)}


def _theme_topics(db: Db, state: ScopeState, owner: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for theme in shown_themes(db, state):
        children = {child.id for child in theme.children}
        row = owner | {"theme_id": theme.id, "title": theme.title}
        yield from (row | {"topic_id": key, "is_child": key in children} for key in theme.topic_ids)


def _samples(db: Db, owners: dict[int, dict[str, Any]]) -> Table:
    columns: dict[str, list[Any]] = defaultdict(list)
    query = "SELECT scope_id, strategy, change_cursor, picks FROM samples WHERE scope_id IN :ids"
    for scope_id, strategy, cursor, stored in db.all(query, ids=list(owners)):
        if picks := orjson.loads(stored):
            for name, value in (*owners[scope_id].items(), ("strategy", strategy), ("change_cursor", cursor)):
                columns[name] += [value] * len(picks)
            for name, values in zip(("memory_id", "importance", "topic_id"), zip(*picks, strict=True), strict=True):
                columns[name] += values
            columns["rank"] += range(1, len(picks) + 1)
    return columns


def _read_versions(db: Db, snapshot_ids: list[int]) -> Rows:
    tables: Tables = defaultdict(list)
    owners = {}
    for row in db.all(
        """SELECT n.snapshot_id, s.tenant_id, s.user_id, n.version, n.watermark, n.computed_at, n.content
           FROM snapshots n JOIN scopes s ON s.scope_id = n.scope_id WHERE n.snapshot_id IN :ids""",
        ids=snapshot_ids,
    ):
        owner = owners[row.snapshot_id] = scope_columns(row.snapshot_id, row) | {"version": row.version}
        whole = StoredSnapshot(Scope.from_key(row.tenant_id, row.user_id), *row[3:]).json().decode()
        tables["snapshot_history"].append(_snapshot_row(owner, row, orjson.loads(row.content)) | {"snapshot": whole})
    query = "SELECT snapshot_id, computed_at, usage FROM model_usage WHERE snapshot_id IN :ids"
    for snapshot_id, computed_at, usage in db.all(query, ids=list(owners)):
        tables["model_usage"].append(orjson.loads(usage) | owners[snapshot_id] | {"computed_at": computed_at})
    return tables


def _json_or_text(stored: str | None) -> str | None:
    """Plain SQL can store anything, and one malformed value would fail every JSON query over the column."""
    try:
        orjson.loads(stored or "null")
    except orjson.JSONDecodeError:
        return orjson.dumps(stored).decode()
    return stored or None


def _read_memories(db: Db, memory_ids: list[int]) -> Rows:
    result = db.run(
        f"""SELECT s.tenant_id, s.user_id, f.memory_id, f.source_id, f.uuid, f.topic_id, t.label AS topic,
                  f.content_type, f.importance, f.signals, f.risk_kind, f.copies, {as_text_sql("m.tags", "m.metadata")},
                  f.severity, f.risk_id, f.risk_state, f.resolved_by, f.replaced_by, f.assessed,
                  nullif(f.created_at, '') AS created_at, f.passing = 1 AS passing,
                  f.assessed = 1 AND f.reader LIKE '{FIRST_PASS_STAMP}%' AS first_pass,
                  CASE WHEN f.copies <> 1 THEN f.text_hash % 2147483647 END AS repeat_key
           FROM facts f JOIN scopes s ON s.scope_id = f.scope_id JOIN topics t ON t.topic_id = f.topic_id
           LEFT JOIN memories m ON m.memory_id = f.memory_id AND m.tenant_id = s.tenant_id AND m.user_id = s.user_id
               {also_listed_sql(db, "m.memory_id", "ids")}
           WHERE f.memory_id IN :ids""",
        ids=memory_ids,
    )
    names, rows = list(result.keys()), result.all()
    if not rows:
        return {}
    columns: dict[str, Sequence[Any]] = dict(zip(names, zip(*rows, strict=True), strict=True))
    columns[KEY] = columns["memory_id"]
    columns["signals"] = list(map(signal_names, columns["signals"]))
    columns |= {name: list(map(bool, columns[name])) for name in ("assessed", "passing", "first_pass")}
    columns["tags"] = list(map(text_list, columns["tags"]))
    columns["metadata"] = [stored and _json_or_text(stored) for stored in columns["metadata"]]
    return {"memories": columns}


SOURCES = (
    TableSource(
        outbox.SCOPE,
        {
            "snapshots": schemas.SnapshotsSchema,
            "insights": schemas.InsightsSchema,
            "citations": schemas.CitationsSchema,
            "samples": schemas.SamplesSchema,
            "syntheses": schemas.SynthesesSchema,
            "topic_titles": schemas.TopicTitlesSchema,
            "theme_topics": schemas.ThemeTopicsSchema,
        },
        _read_scopes,
        "SELECT scope_id FROM scopes",
        keys_per_file=2000,
    ),
    TableSource(
        outbox.VERSION,
        {"snapshot_history": schemas.SnapshotHistorySchema, "model_usage": schemas.ModelUsageSchema},
        _read_versions,
        "SELECT snapshot_id FROM snapshots",
        keys_per_file=2000,
    ),
    TableSource(
        outbox.MEMORY,
        {"memories": schemas.StoredMemoriesSchema},
        _read_memories,
        "SELECT memory_id FROM facts",
        250_000,
    ),
)

_DAY = "CAST(timezone('UTC', created_at) AS DATE)"
_THEME_OF = "(SELECT topic_id, theme_id FROM {theme_topics})"
VIEWS = (
    View("user_snapshots", schemas.UserSnapshotsSchema, "FROM {snapshots} WHERE scope = 'user'"),
    View("tenant_snapshots", schemas.TenantSnapshotsSchema, "FROM {snapshots} WHERE scope = 'tenant'"),
    View("snapshot_history", schemas.SnapshotHistorySchema, "FROM {snapshot_history}"),
    View("insights", schemas.InsightsSchema, "FROM {insights}"),
    View("citations", schemas.CitationsSchema, "FROM {citations}"),
    View("samples", schemas.SamplesSchema, "FROM {samples}"),
    View("syntheses", schemas.SynthesesSchema, "FROM {syntheses}"),
    View("model_usage", schemas.ModelUsageSchema, "FROM {model_usage}"),
    View("memories", schemas.MemoriesSchema, f"FROM {{memories}} LEFT JOIN {_THEME_OF} USING (topic_id)"),
    View(
        "themes",
        schemas.ThemesSchema,
        f"""SELECT m.tenant_id, theme_id, theme_id AS id, title, count(*) FILTER (copies > 0) AS memory_count,
                   count(DISTINCT m.user_id) AS user_count,
                   coalesce(list_sort(list(DISTINCT topic_id) FILTER (is_child)), []) AS children,
                   min({_DAY}) AS first_seen, max({_DAY}) AS last_seen
            FROM {{memories}} m JOIN {{theme_topics}} USING (topic_id) GROUP BY ALL""",
    ),
    View(
        "topics",
        schemas.TopicsSchema,
        # A user's title may be drawn from private memories, which a tenant's never is.
        f"""SELECT *, coalesce(tenant_title, CASE WHEN NOT is_private THEN any_title END, given_title) AS title FROM (
                SELECT tenant_id, topic_id, min(topic) AS given_title, count(*) FILTER (copies > 0) AS memory_count,
                       count(DISTINCT user_id) AS user_count, min({_DAY}) AS first_seen, max({_DAY}) AS last_seen,
                       bool_or(list_contains(signals, 'private') OR NOT assessed) AS is_private
                FROM {{memories}} GROUP BY ALL
            ) LEFT JOIN (
                SELECT topic_id, min(title) FILTER (scope = 'tenant') AS tenant_title,
                       first(title ORDER BY user_id) AS any_title
                FROM {{topic_titles}} GROUP BY ALL
            ) USING (topic_id) LEFT JOIN {_THEME_OF} USING (topic_id)""",
    ),
    View(
        "topic_activity",
        schemas.TopicActivitySchema,
        f"""SELECT CASE grouping(user_id) WHEN 0 THEN 'user' ELSE 'tenant' END AS scope, tenant_id, user_id, topic_id,
                   week, count(*) AS memory_count, count(DISTINCT user_id) AS user_count,
                   count(*) FILTER (list_contains(signals, 'risk') AND risk_state IS DISTINCT FROM 'dismissed')
                       AS risk_count
            FROM (SELECT *, CAST(date_trunc('week', {_DAY}) AS DATE) AS week FROM {{memories}})
            WHERE copies > 0 AND week IS NOT NULL
            GROUP BY GROUPING SETS ((tenant_id, user_id, topic_id, week), (tenant_id, topic_id, week))""",
    ),
)
