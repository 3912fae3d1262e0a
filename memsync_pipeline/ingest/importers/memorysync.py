"""MemorySync exports: `export_all`, and the JSON, JSON Lines or CSV that its command line writes."""

import re
from collections.abc import Iterator

from memsync_pipeline.ingest.importers.conversion import Memory, Skip, converted, metadata_of, plain_fields
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Row, Source, Table
from memsync_pipeline.model.memory import MEMORY_FIELDS
from memsync_pipeline.store import Store

_LISTED_ID = re.compile(r"m_\d+")
_OWN_KEYS = frozenset({"is_summary", "retention_status", "source_input_hash"})
_DELETED = ("soft_deleted", "hard_delete_pending", "purged")
# Scores, tiers and usage counts drift by themselves, and would make every export an edit.
_KEPT = ("source", "event_type", "memory_type", "summary", "is_summary", "parent_id", "project_id", "topics")


def matches(row: Row, table: Table) -> bool:
    if table.envelope.get("rows") == "memories" and "generated_at" in table.envelope:
        return True
    listed = row.keys() >= {"source", "created_at"} and row.keys() <= {*MEMORY_FIELDS, "source", "score"}
    return "text" in row and (
        not _OWN_KEYS.isdisjoint(row) or (listed and bool(_LISTED_ID.fullmatch(str(row.get("id")))))
    )


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    columns: dict[str, str] = {}
    export = Source(table, "memorysync", columns=columns)
    yield converted(export, "MemorySync export", options, lambda row: _memory(row, columns))


def _memory(row: Row, columns: dict[str, str]) -> Iterator[Memory]:
    memory = plain_fields(row, columns, _KEPT) | {"metadata": metadata_of(row, _KEPT)}
    # Its `user_id` is a number of its own, and its `add` call takes a content type only in the metadata.
    memory["user_id"] = row.get("end_user_id") or memory.get("user_id")
    if row.get("end_user_id"):
        columns.update({"end_user_id": "user_id"} | ({"user_id": "ignored"} if "user_id" in row else {}))
    if row.get("retention_status") in _DELETED:
        raise Skip("that MemorySync has deleted.", memory)
    memory["content_type"] = memory.get("content_type") or memory["metadata"].get("content_type")
    yield memory
