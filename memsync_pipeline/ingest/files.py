"""Tell a file's format from its content, and open it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memsync_pipeline.ingest.options import IngestOptions, Progress
from memsync_pipeline.ingest.source import Source
from memsync_pipeline.ingest.values import load_json
from memsync_pipeline.store import Store


@contextmanager
def open_sources(store: Store, path: Path, options: IngestOptions, progress: Progress | None) -> Iterator[list[Source]]:
    with path.open("rb") as file:
        yield [Source(((n, load_json(line)) for n, line in enumerate(file, 1) if line.strip()), "JSON Lines")]
