"""Importers for other memory stores, told apart by the shape of their rows."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers import langgraph, mcp_memory, mem0, mem0_history, memorysync
from memsync_pipeline.ingest.normalize.columns import has_field
from memsync_pipeline.ingest.options import Format, IngestOptions
from memsync_pipeline.ingest.source import Source, Table, Unreadable
from memsync_pipeline.store import Store

_ROWS_TO_DETECT_FROM = 20


def sources_of(store: Store, name: str, table: Table, options: IngestOptions) -> Iterator[Source]:
    rest = iter(table.rows)
    first = list(islice(rest, _ROWS_TO_DETECT_FROM))
    table.rows = chain(first, rest)
    sample = [row for _, row in first if not isinstance(row, Unreadable)]
    format = options.format or _detect(sample, table.envelope)
    if format == "rows":
        if options.format is None:
            _refuse_lookalikes(name, sample, table, options)
        yield Source(table.rows, table.format, notes=table.notes)
    elif format == "mem0" and any(map(mem0_history.matches, sample)):
        yield from mem0_history.sources(store, name, table, options)
    elif options.kind not in (None, "memories"):
        raise InvalidInput(f"{name} is a {format} dump, which holds memories. Drop --kind, or pass --format rows.")
    elif format == "mcp":
        yield mcp_memory.source(store, table, options)
    else:
        yield {"mem0": mem0, "langgraph": langgraph, "memorysync": memorysync}[format].source(table, options)


def _detect(sample: list[Mapping[str, Any]], envelope: Mapping[str, Any]) -> Format:
    listed_as = envelope.get("rows")
    if any(map(mcp_memory.matches, sample)):
        return "mcp"
    if any(map(langgraph.matches, sample)):
        return "langgraph"
    if any(mem0.matches(row, listed_as) or mem0_history.matches(row) for row in sample):
        return "mem0"
    if any(map(memorysync.matches, sample)) or (listed_as == "memories" and "generated_at" in envelope):
        return "memorysync"
    # An empty listing has only its envelope to go by.
    empty: dict[object, Format] = {"results": "mem0", "items": "langgraph", "relations": "mcp"}
    return "rows" if sample else empty.get(listed_as, "rows")


def _refuse_lookalikes(name: str, sample: list[Mapping[str, Any]], table: Table, options: IngestOptions) -> None:
    if any("fact" in row and "source_node_uuid" in row for row in sample):
        raise InvalidInput(
            f"{name} holds Graphiti or Zep edges, for which there is no importer: retired facts would count as "
            "current. Filter out those with `invalid_at` or `expired_at`, then pass --format rows."
        )
    lone_object = len(sample) == 1 and table.format.startswith("JSON") and not table.envelope and not options.map
    if lone_object and not has_field(sample[0], "text") and not has_field(sample[0], "source_id"):
        raise InvalidInput(
            f"{name} is one JSON object with no text and no list of rows. Name its text with --map text=KEY. "
            "If it comes from Mem0's `create_memory_export`, which is not a dump, save the result of `get_all` instead."
        )
