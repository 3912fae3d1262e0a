"""What the UI shows of each stage's stored output. Without `previews` it holds no memory text."""

from datetime import datetime
from typing import Any

import dagster as dg
import orjson

from memsync_pipeline.assets.previews import PREVIEW, snapshot_markdown, table
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import Strategy
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS
from memsync_pipeline.store import Store

Metadata = dict[str, Any]

ROW_COUNT = "dagster/row_count"
_PREVIEW_ROWS = 50
_PREVIEW_CHARACTERS = 200
_OF_SCOPE = "JOIN scopes s ON s.scope_id = o.scope_id WHERE s.tenant_id = :tenant_id AND s.user_id = :user_id"


def sample_metadata(store: Store, scope: Scope, strategy: Strategy, *, previews: bool) -> Metadata:
    with store.read() as db:
        query = f"SELECT o.picks, o.change_cursor FROM samples o {_OF_SCOPE} AND o.strategy = :strategy"
        row = db.first(query, **scope.key, strategy=strategy)
        if row is None:
            return {ROW_COUNT: 0}
        picks = orjson.loads(row.picks)
        metadata = {ROW_COUNT: len(picks), "topics": len({p[2] for p in picks}), "change_cursor": row.change_cursor}
        # Under min_users a tenant's snapshot quotes nobody, so neither does its sample.
        if previews and (scope.user_id or store.settings.min_users == 1):
            shown = picks[:_PREVIEW_ROWS]
            found = db.all(
                "SELECT memory_id, user_id, created_at, substr(text, 1, :length) AS text FROM memories "
                "WHERE memory_id IN :ids AND tenant_id = :tenant",
                ids=[pick[0] for pick in shown],
                tenant=scope.tenant_id,
                length=_PREVIEW_CHARACTERS,
            )
            live = {memory.memory_id: memory for memory in found if scope.user_id in (None, memory.user_id)}
            rows = (
                (memory_id, memory.user_id, str(memory.created_at or "")[:10], f"{importance:.2f}", topic, memory.text)
                for memory_id, importance, topic in shown
                if (memory := live.get(memory_id))
            )
            header = ("memory", "user", "date", "importance", "topic", "text")
            metadata[PREVIEW] = dg.MetadataValue.md(table(header, rows))
    return metadata


def synthesis_metadata(store: Store, scope: Scope, *, previews: bool) -> Metadata:
    with store.read() as db:
        row = db.first(f"SELECT o.content_groups, o.usage, o.change_cursor FROM syntheses o {_OF_SCOPE}", **scope.key)
    if row is None:
        return {ROW_COUNT: 0}
    groups = orjson.loads(row.content_groups)
    metadata = {
        ROW_COUNT: len(groups),
        "profiles": ", ".join(sorted({group["profile"] for group in groups})),
        "missed_minimums": sum(group["low_confidence"] for group in groups),
        "change_cursor": row.change_cursor,
        **orjson.loads(row.usage or "{}"),
    }
    if previews:
        columns = ("content_type", "memory_count", "risks", "skepticism_points", "summary")
        header = [name.replace("_", " ") for name in columns]
        metadata[PREVIEW] = dg.MetadataValue.md(table(header, ([g[name] for name in columns] for g in groups)))
    return metadata


def rewritten_since(store: Store, scope: Scope, moment: datetime) -> bool:
    with store.read() as db:
        query = f"SELECT 1 FROM snapshots o {_OF_SCOPE} AND o.version = s.version AND o.computed_at >= :moment"
        return db.first(query, **scope.key, moment=times.to_stored(moment)) is not None


def snapshot_metadata(store: Store, scope: Scope, *, rewritten: bool, previews: bool) -> Metadata:
    with store.read() as db:
        query = f"SELECT s.version, s.watermark, o.content FROM snapshots o {_OF_SCOPE} AND o.version = s.version"
        row = db.first(query, **scope.key)
    if row is None:
        return {ROW_COUNT: 0, "outcome": "no memories"}
    content = orjson.loads(row.content)
    metadata: Metadata = {
        "outcome": "rewritten" if rewritten else "advanced (cursors only)",
        "version": row.version,
        "watermark": row.watermark,
        "confidence": float(content["confidence"]),
        "low_confidence": content["low_confidence"],
        "synthesiser": content["synthesiser"],
        "memories": content["memory_count"],
        **{name: len(content[name]) for name in INSIGHT_LISTS.values()},
        ROW_COUNT: 1,
    }
    if previews:
        metadata[PREVIEW] = dg.MetadataValue.md(snapshot_markdown(content))
    return metadata
