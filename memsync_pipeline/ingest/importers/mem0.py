"""Mem0's `get_all` listings, open source and hosted."""

from collections.abc import Iterator

from memsync_pipeline.ingest.importers import mem0_history
from memsync_pipeline.ingest.importers.conversion import (
    Memory,
    Skip,
    converted,
    is_true,
    metadata_of,
    plain_fields,
    stored_time,
)
from memsync_pipeline.ingest.normalize.values import is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Row, Source, Table
from memsync_pipeline.model.times import now
from memsync_pipeline.store import Store

_CAPS = (20, 100, 200, 2_500)
"""Mem0's own, and the `top_k` that the manual gives."""
_OWN_KEYS = frozenset({"hash", "categories", "replaced_by", "structured_attributes", "expiration_date", "synthesized"})
_KEPT = ("agent_id", "app_id", "run_id", "session_id", "actor_id", "role", "attributed_to", "expiration_date")


def matches(row: Row, table: Table) -> bool:
    is_listed = table.envelope.get("rows") == "results"
    is_memory = "id" in row and "memory" in row and (is_listed or not _OWN_KEYS.isdisjoint(row))
    return is_memory or mem0_history.matches(row) or (is_listed and not row)


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    if any(map(mem0_history.matches, table.peek())):
        yield from mem0_history.sources(store, table, options)
        return
    columns: dict[str, str] = {}
    listing = Source(table, mem0_history.ORIGIN, columns=columns)
    yield converted(listing, "Mem0 listing", options, lambda row: _memory(row, columns), _CAPS)


def _memory(row: Row, columns: dict[str, str]) -> Iterator[Memory]:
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
