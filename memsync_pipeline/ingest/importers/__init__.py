"""Importers for other memory stores and kinds of document, told apart by the shape of their rows."""

from collections.abc import Iterator
from typing import Protocol

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers import (
    chats,
    graphiti,
    langgraph,
    letta,
    markdown,
    mcp_memory,
    mem0,
    memorysync,
)
from memsync_pipeline.ingest.importers.rows import plain_source
from memsync_pipeline.ingest.normalize.columns import PROSE_NAMES, find_column, has_field
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Row, Source, Table
from memsync_pipeline.store import Store

__all__ = ["FORMATS", "plain_source", "sources_of"]


class Importer(Protocol):
    """What each module of this package has."""

    def matches(self, row: Row, table: Table) -> bool:
        """Whether one of the first rows shows the format. The row is empty if the table is."""

    def sources(self, store: Store, table: Table, options: IngestOptions) -> Iterator[Source]: ...


IMPORTERS: dict[str, Importer] = {
    "markdown": markdown,
    "mcp": mcp_memory,
    "langgraph": langgraph,
    "mem0": mem0,
    "memorysync": memorysync,
    "letta": letta,
    "graphiti": graphiti,
    "chat": chats,
}
"""By the name that `--format` takes. The first that matches reads the file."""

FORMATS = ("rows", *IMPORTERS)


def sources_of(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    if options.format not in (None, *FORMATS):
        raise InvalidInput(f"The format {options.format!r} is unknown. Use one of: {', '.join(FORMATS)}.")
    sample = table.peek()
    matching = (name for name, importer in IMPORTERS.items() for row in sample or [{}] if importer.matches(row, table))
    format = options.format or next(matching, "rows")
    if format == "rows":
        _refuse_lone_object(sample, table, options)
        yield plain_source(table, options)
        return
    for source in IMPORTERS[format].sources(store, table, options):
        if options.kind not in (None, "memories") and source.kind == "memories" and not source.amends:
            raise InvalidInput(f"{table.name} is a {format} file of memories. Drop --kind, or pass --format rows.")
        yield source


def _refuse_lone_object(sample: list[Row], table: Table, options: IngestOptions) -> None:
    if len(sample) != 1 or table.envelope or options.map or options.format or not table.format.startswith("JSON"):
        return
    [row] = sample
    if not (has_field(row, "text") or has_field(row, "source_id") or any(find_column(row, n) for n in PROSE_NAMES)):
        error = InvalidInput(
            f"{table.name} is JSON of no format that is known here: one object, with no text and no list of rows. "
            "Write it as a list of rows, or name its text with --map text=KEY."
        )
        error.add_note(f"Its keys are: {', '.join(repr(key[:40]) for key in list(row)[:30])}.")
        raise error
