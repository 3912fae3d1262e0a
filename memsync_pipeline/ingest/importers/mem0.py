"""Mem0's `get_all` listings, open source and hosted."""

from collections.abc import Iterator
from typing import Any

from memsync_pipeline.ingest.importers.conversion import (
    Row,
    Skip,
    converted,
    is_true,
    metadata_of,
    plain_fields,
    stored_time,
)
from memsync_pipeline.ingest.normalize.values import is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Source, Table
from memsync_pipeline.model.times import now

ORIGIN = "mem0"
_DEFAULT_CAPS = (20, 100, 200)
_OWN_KEYS = frozenset({"hash", "categories", "replaced_by", "structured_attributes", "expiration_date", "synthesized"})
_KEPT = ("agent_id", "app_id", "run_id", "session_id", "actor_id", "role", "attributed_to", "expiration_date")


def matches(row: Row, listed_as: object) -> bool:
    return "id" in row and "memory" in row and (listed_as == "results" or not _OWN_KEYS.isdisjoint(row))


def source(table: Table, options: IngestOptions) -> Source:
    columns: dict[str, str] = {}
    listing = Source((), f"Mem0 listing, {table.format}", ORIGIN, columns=columns)
    return converted(table, options, lambda row: _memory(row, columns), listing, _DEFAULT_CAPS)


def _memory(row: Row, columns: dict[str, str]) -> Iterator[dict[str, Any]]:
    memory = plain_fields(row, columns, _KEPT)
    if is_true(row.get("synthesized")):
        raise Skip("that Mem0 derived from other memories, and that are no evidence of their own.", memory)
    expiry = stored_time(row.get("expiration_date"))
    if expiry and expiry[:10] < now().date().isoformat():
        raise Skip("past their expiration date.", memory)
    memory["metadata"] = metadata_of(row, _KEPT)
    if "categories" in row and "tags" not in memory:
        memory["tags"], columns["categories"] = row["categories"], "tags"
    if not is_blank(newer := row.get("replaced_by")):
        columns["replaced_by"] = "meta"
        edge = {"source_id": newer, "target_id": row.get("id"), "relation": "chose_over"}
        memory["meta"] = {"context_edges": [edge | {"rationale": "Mem0 replaced this fact with a newer one."}]}
    yield memory
