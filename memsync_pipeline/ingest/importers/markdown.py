"""Markdown: a memory for each bullet, paragraph or table row, and one decision for each decision record."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from memsync_pipeline.ingest.importers.conversion import Memory, converted, plain_fields, short_id
from memsync_pipeline.ingest.importers.decision_records import decision_in, with_fields_as_lines
from memsync_pipeline.ingest.normalize.dates import is_a_time
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.readers.markdown import MARKDOWN, Paragraph, blocks_of, split_front_matter
from memsync_pipeline.ingest.source import Row, Source, Table
from memsync_pipeline.model.digests import digest
from memsync_pipeline.store import Store

_DAY = re.compile(r"(?<!\d)(?:19|20)\d\d-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])(?!\d)")
_DATED_LINE = re.compile(rf"\[({_DAY.pattern})[^]]{{0,20}}\]|({_DAY.pattern})(?: [\d:]+)?(?::| [-–—]) ")
_FRAGMENT_WORDS = 3
_COLUMNS = {"bullets and paragraphs": "text", "headings and front matter": "metadata"}


def matches(row: Row, table: Table) -> bool:
    return table.format == MARKDOWN


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    place = Path(table.name)
    is_lasting = place.is_file() or place.is_dir()  # and no pipe
    # A decision record may name another by its number alone.
    paths = (
        [file.name for file in place.parent.glob("*.md")] if place.suffix == ".md" else table.envelope.get("paths", [])
    )

    def memories(document: Row) -> Iterator[Memory]:
        path = document["path"]
        front, body = split_front_matter(path, document["markdown"])
        shared = {
            field: value for field, value in plain_fields(front).items() if field not in ("id", "text", "metadata")
        }
        # Front matter is free text. "date: Spring 2026" or "importance: high" is only metadata, and costs no memory.
        shared["created_at"] = shared["created_at"] if is_a_time(shared.get("created_at")) else _day_in(path)
        if not re.search(r"\d", str(shared.get("importance"))):
            shared.pop("importance", None)
        # Every memory of the document gets a copy.
        about = {key: value for key, value in list(front.items())[:30] if len(str(value)) <= 1_000}
        blocks, record = blocks_of(body), with_fields_as_lines(body)
        decision = decision_in(path, front, blocks if record == body else blocks_of(record), paths)
        for memory in [decision] if decision else memories_in(blocks, path):
            own = {field: value for field, value in memory.items() if value is not None}
            yield shared | own | {"metadata": {**about, "file": path, **memory["metadata"]}}

    origin = f"markdown:{digest(ascii(os.path.realpath(place))).hex()}"
    yield converted(
        Source(table, origin, columns=dict(_COLUMNS), always_complete=is_lasting), MARKDOWN, options, memories
    )


def memories_in(blocks: list[Paragraph], name: str) -> Iterator[Memory]:
    """An id comes from the block's own words, so it stays while the rest of the document changes."""
    seen: Counter[str] = Counter()
    for block in blocks:
        if block.is_heading or block.introduces:
            continue
        seen[block.text] += 1
        dated = _DATED_LINE.match(block.text)
        days = (dated[1] or dated[2] if dated else None, *map(_day_in, reversed(block.context)))
        yield {
            "id": short_id(f"{name}#{digest((block.text, seen[block.text])).hex()[:12]}"),
            "text": _with_context(block),
            "created_at": next(filter(None, days), None),
            "metadata": {"headings": list(block.context) or None},
            "line": block.line,
        }


def _with_context(block: Paragraph) -> str:
    """A bare "Penicillin" says nothing without "Allergies". The document's title adds nothing."""
    above = block.context[-1].rstrip(":") if len(block.context) > block.has_title else None
    is_fragment = len(block.text.split()) <= _FRAGMENT_WORDS and len(block.text) < 40 and ":" not in block.text
    return f"{above}: {block.text}" if above and is_fragment and not _day_in(above) else block.text


def _day_in(text: str) -> str | None:
    return match[0] if (match := _DAY.search(text)) else None
