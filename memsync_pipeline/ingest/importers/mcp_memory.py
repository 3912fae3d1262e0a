"""The MCP reference memory server's file, and the result of its `read_graph` tool."""

from collections.abc import Iterator
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.conversion import Row, converted
from memsync_pipeline.ingest.normalize.values import as_label
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Source, Table
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import DEFAULT_ID
from memsync_pipeline.model.times import now
from memsync_pipeline.store import Store

_ORIGIN = "mcp"
_COLUMNS = {"observations": "text", "name": "entities", "from relationType to": "text", "entityType": "metadata"}


def matches(row: Row) -> bool:
    return {"name", "entityType", "observations"} <= row.keys() or {"from", "to", "relationType"} <= row.keys()


def source(store: Store, table: Table, options: IngestOptions) -> Source:
    """The server keeps no times. A first import is undated, and what a later one adds is dated then."""
    with store.read() as db:
        seen_before = db.first(
            "SELECT 1 FROM loaded_memories WHERE tenant_id = :tenant AND user_id = :user AND origin = :origin LIMIT 1",
            tenant=options.tenant or DEFAULT_ID,
            user=options.user or DEFAULT_ID,
            origin=_ORIGIN,
        )
    first_seen = now() if seen_before else None

    def memories(row: Row) -> Iterator[dict[str, Any]]:
        try:
            for text, entities, metadata in _facts(row):
                memory_id = digest((entities, text)).hex()
                yield {
                    "id": memory_id,
                    "text": text,
                    "entities": entities,
                    "metadata": metadata,
                    "created_at": first_seen,
                }
        except InvalidInput as error:
            raise InvalidInput(f"a name, observation or relation {error}") from None

    if not seen_before:
        table.notes.append("The server keeps no times, so these memories are undated and count toward no trend.")
    graph = Source((), f"MCP memory server, {table.format}", _ORIGIN, columns=_COLUMNS, keeps_first_time=True)
    return converted(table, options, memories, graph)


def _facts(row: Row) -> Iterator[tuple[str, list[str], dict[str, Any]]]:
    if "relationType" in row:
        subject, relation, target = (as_label(row.get(key)) for key in ("from", "relationType", "to"))
        yield f"{subject} {relation.replace('_', ' ')} {target}", [subject, target], {"relation_type": relation}
        return
    name, observations = as_label(row.get("name")), row.get("observations")
    if not isinstance(observations, list):
        raise InvalidInput("is missing: `observations` must be a list. Correct the line.")
    for observation in filter(None, map(as_label, observations)):
        # Observations often lack a subject: "Leads the migration".
        text = observation if observation.startswith(f"{name} ") else f"{name}: {observation}"
        yield text, [name], {"entity_type": row.get("entityType")}
