"""What the UI shows of each stage's stored output. Without `previews` it holds no memory text."""

import shlex
from typing import Any, NamedTuple
from urllib.parse import urlencode

import dagster as dg
import orjson

from memsync_pipeline.assets.previews import PREVIEW, sample_table, snapshot_markdown, table
from memsync_pipeline.model.evidence import Strategy
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.warehouse.catalog import VIEWS

ROW_COUNT = "dagster/row_count"
SAMPLES: dict[str, Strategy] = {"top_importance": "importance", "top_per_topic": "topic", "most_recent": "recency"}
STAGES = (*SAMPLES, "synthesis", "snapshot")
SCHEMAS = {view.name: view.schema for view in VIEWS}


class Output(NamedTuple):
    metadata: dict[str, Any]
    data_version: str = "empty"


def view_metadata(view: str) -> dict[str, Any]:
    """For the definition of an asset that analysts read through this view."""
    columns = [
        dg.TableColumn(name, str(column.dtype), column.description, dg.TableColumnConstraints(nullable=column.nullable))
        for name, column in SCHEMAS[view].to_schema().columns.items()
    ]
    return {"dagster/table_name": view, "dagster/column_schema": dg.TableSchema(columns)}


def enrichment_version(store: Store) -> str:
    with store.read() as db:
        return str(db.value("SELECT coalesce(sum(change_cursor), 0) FROM scopes WHERE user_id = ''"))


def snapshot_version(row: Row) -> str:
    """The id tells apart two snapshots that have the same number, before and after an erasure."""
    return f"{row.version}.{row.snapshot_id}"


def stage_output(store: Store, scope: Scope, stage: str, *, previews: bool) -> Output:
    with store.read() as db:
        if stage in SAMPLES:
            return _sample(db, scope, SAMPLES[stage], store.settings, previews)
        return (
            _synthesis(db, scope, previews) if stage == "synthesis" else _snapshot(db, scope, store.settings, previews)
        )


def _stored(db: Db, scope: Scope, columns: str, name: str, condition: str = "", **parameters: str) -> Row | None:
    return db.first(
        f"""SELECT {columns} FROM {name} o JOIN scopes s ON s.scope_id = o.scope_id {condition}
            WHERE s.tenant_id = :tenant_id AND s.user_id = :user_id""",
        **scope.key,
        **parameters,
    )


def _sample(db: Db, scope: Scope, strategy: Strategy, settings: Settings, previews: bool) -> Output:
    if not (row := _stored(db, scope, "o.*", "samples", "AND o.strategy = :strategy", strategy=strategy)):
        return Output({ROW_COUNT: 0})
    picks = orjson.loads(row.picks)
    metadata: dict[str, Any] = {ROW_COUNT: len(picks), "topics": len({topic for _, _, topic in picks})}
    if previews:
        metadata[PREVIEW] = dg.MetadataValue.md(sample_table(db, scope, picks, settings))
    return Output(metadata, f"{row.change_cursor}.{row.fingerprint}")


def _synthesis(db: Db, scope: Scope, previews: bool) -> Output:
    if not (row := _stored(db, scope, "o.*", "syntheses")):
        return Output({ROW_COUNT: 0})
    groups = orjson.loads(row.content_groups)
    metadata: dict[str, Any] = {
        ROW_COUNT: len(groups),
        "profiles": ", ".join(sorted({group["profile"] for group in groups})),
        "missed_minimums": sum(group["low_confidence"] for group in groups),
        **orjson.loads(row.usage or "{}"),
    }
    if previews:
        columns = ("content_type", "memory_count", "risks", "skepticism_points", "summary")
        header = [name.replace("_", " ") for name in columns]
        metadata[PREVIEW] = dg.MetadataValue.md(table(header, ([g[name] for name in columns] for g in groups)))
    return Output(metadata, f"{row.change_cursor}.{row.fingerprint}")


def _snapshot(db: Db, scope: Scope, settings: Settings, previews: bool) -> Output:
    columns = "s.version, s.watermark, o.snapshot_id, o.content"
    if not (row := _stored(db, scope, columns, "snapshots", "AND o.version = s.version")):
        return Output({ROW_COUNT: 0, "outcome": "no memories"})
    content = orjson.loads(row.content)
    named = {name: value for name, value in zip(("tenant", "user"), scope, strict=True) if value}
    metadata: dict[str, Any] = {
        ROW_COUNT: 1,
        "version": row.version,
        "watermark": row.watermark,
        "explorer": dg.MetadataValue.url(f"{settings.explorer_url}/{scope.kind}?{urlencode(named)}"),
        "confidence": float(content["confidence"]),
        **{name: content[name] for name in ("low_confidence", "synthesiser", "memory_count")},
        **{name: len(content.get(name, ())) for name in INSIGHT_LISTS.values()},
    }
    if previews:
        metadata[PREVIEW] = dg.MetadataValue.md(snapshot_markdown(content))
    else:
        flags = [f"--{flag}={value}" for flag, value in named.items()]
        metadata["read_it_with"] = shlex.join(["memsync", "show", *flags])
        metadata["summary"] = "Not shown, since Dagster's log would keep it. The setting dagster_previews shows it."
    return Output(metadata, snapshot_version(row))
