"""The file of the MCP reference memory server and of its forks, and the result of their `read_graph` tool."""

from collections.abc import Iterator, Mapping
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.conversion import Memory, converted, first_of
from memsync_pipeline.ingest.normalize.columns import has_field
from memsync_pipeline.ingest.normalize.values import as_label
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Row, Source, Table
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import DEFAULT_ID
from memsync_pipeline.model.times import now
from memsync_pipeline.store import Store

_ORIGIN = "mcp"
_COLUMNS = {"observations": "text", "name": "entities", "from relationType to": "text", "entityType": "metadata"}
_RELATION = (("from", "from_entity", "source"), ("relationType", "relation_type"), ("to", "to_entity", "target"))
_TIMES = ("timestamp", "createdAt", "created_at", "created")


def matches(row: Row, table: Table) -> bool:
    is_entity = (
        "name" in row and "observations" in row and not row.keys().isdisjoint(("entityType", "entity_type", "type"))
    )
    return is_entity or _is_relation(row) or (not row and table.envelope.get("rows") in ("entities", "relations"))


def _is_relation(row: Row) -> bool:
    has_parts = not any(row.keys().isdisjoint(names) for names in _RELATION)
    return has_parts and ("relationType" in row or not has_field(row, "text"))


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    """What has no time is undated at a first import, and dated by the later import that first sees it."""
    with store.read() as db:
        seen_before = db.first(
            "SELECT 1 FROM loaded_memories WHERE tenant_id = :tenant AND user_id = :user AND origin = :origin LIMIT 1",
            tenant=options.tenant or DEFAULT_ID,
            user=options.user or DEFAULT_ID,
            origin=_ORIGIN,
        )
    first_seen = now() if seen_before else None

    def memories(row: Row) -> Iterator[Memory]:
        try:
            for text, entities, metadata, at in _facts(row):
                name = digest((entities, text)).hex()
                yield {
                    "id": name,
                    "text": text,
                    "entities": entities,
                    "metadata": metadata,
                    "created_at": at or first_seen,
                }
        except InvalidInput as error:
            raise InvalidInput(f"a name, observation or relation {error}") from None

    graph = Source(table, _ORIGIN, columns=_COLUMNS, keeps_first_time=True)
    yield converted(graph, "MCP memory server", options, memories)


def _facts(row: Row) -> Iterator[tuple[str, list[str], dict[str, Any], object]]:
    at = first_of(row, *_TIMES)
    if _is_relation(row):
        subject, relation, target = (as_label(first_of(row, *names)) for names in _RELATION)
        yield f"{subject} {relation.replace('_', ' ')} {target}", [subject, target], {"relation_type": relation}, at
        return
    if str(row.get("type")).startswith("_"):  # the mark by which a fork knows its own files
        return
    name, observations = as_label(row.get("name")), row.get("observations")
    if not isinstance(observations, list):
        raise InvalidInput("is missing: `observations` must be a list. Correct the line.")
    for observation in observations:
        parts = observation if isinstance(observation, Mapping) else {"text": observation}
        if words := as_label(
            first_of(parts, "text", "content", "observation", "value") or ("" if "text" in parts else None)
        ):
            # Observations often lack a subject: "Leads the migration".
            text = words if words.startswith(f"{name} ") else f"{name}: {words}"
            yield (
                text,
                [name],
                {"entity_type": first_of(row, "entityType", "entity_type")},
                first_of(parts, *_TIMES) or at,
            )
