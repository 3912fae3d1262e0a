"""What every reader and importer hands to the loader."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memsync_pipeline.ingest.options import Kind

MAX_ROW_BYTES = 4 * 2**20
TOO_LONG = f"the row is longer than {MAX_ROW_BYTES // 2**20} MiB. Split it into several memories."


class Unreadable(NamedTuple):
    """A row that could not be taken apart into fields."""

    reason: str
    raw: Any
    cut_off: bool = False
    """The file ends in the middle of this row."""


Numbered = tuple[int, Mapping[str, Any] | Unreadable]
"""A row with its line, or its position where the format has no lines."""


@dataclass(slots=True)
class Table:
    """A file's rows as its reader found them, before any importer."""

    rows: Iterable[Numbered]
    format: str
    envelope: dict[str, Any] = field(default_factory=dict)
    """What a JSON file holds around its rows. Under "rows" is the key that they were found at."""
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Source:
    """Rows of one kind from one place. `notes` and `skipped` may grow while `rows` is read."""

    rows: Iterable[Numbered]
    format: str
    """For people: "CSV", "Mem0 listing"."""
    origin: str = "rows"
    kind: Kind | None = None
    columns: dict[str, str] | None = None
    """Set by an importer, whose rows already have our field names."""
    keeps_first_time: bool = False
    """The source's `created_at` moves or is made up, so the first one loaded stays and a new one is no edit."""
    amends: bool = False
    """The rows update those of another file, which stay on record as loaded so that it can be loaded again."""
    notes: list[str] = field(default_factory=list)
    skipped: int = 0
    retired: list[dict[str, Any]] = field(default_factory=list)
    """The ids of skipped rows that their store marks as deleted or expired. A copy loaded earlier is deleted."""


def counted(n: int, noun: str = "row", plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"
