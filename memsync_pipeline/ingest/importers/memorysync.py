"""MemorySync exports: `export_all`, and the JSON, JSON Lines or CSV that its command line writes."""

import re
from collections.abc import Iterator
from typing import Any

from memsync_pipeline.ingest.importers.conversion import Row, Skip, converted, metadata_of
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.schemas import fields_of
from memsync_pipeline.ingest.source import Source, Table

_LISTED_ID = re.compile(r"m_\d+")
_OWN_KEYS = frozenset({"is_summary", "retention_status", "source_input_hash"})
_DELETED = ("soft_deleted", "hard_delete_pending", "purged")
# Scores, tiers and usage counts drift by themselves, and would make every export an edit.
_KEPT = ("source", "event_type", "memory_type", "summary", "is_summary", "parent_id", "project_id", "topics")


def matches(row: Row) -> bool:
    listed = row.keys() >= {"source", "created_at"} and row.keys() <= {*fields_of("memories"), "source", "score"}
    return "text" in row and (
        not _OWN_KEYS.isdisjoint(row) or (listed and bool(_LISTED_ID.fullmatch(str(row.get("id")))))
    )


def source(table: Table, options: IngestOptions) -> Source:
    columns = {field: field for field in ("id", "user_id", "text", "created_at", "importance", "tags", "metadata")}
    export = Source((), f"MemorySync export, {table.format}", "memorysync", columns=columns | {"source": "metadata"})
    return converted(table, options, _memory, export)


def _memory(row: Row) -> Iterator[dict[str, Any]]:
    if row.get("retention_status") in _DELETED:
        raise Skip("that MemorySync has deleted.")
    metadata = metadata_of(row, _KEPT)
    yield {field: row.get(field) for field in fields_of("memories")} | {
        "text": row.get("text", row.get("content")),
        "user_id": row.get("end_user_id") or row.get("user_id"),
        # Its `add` call has no argument for the type, so clients put it in the metadata.
        "content_type": row.get("content_type") or metadata.get("content_type"),
        "metadata": metadata,
    }
