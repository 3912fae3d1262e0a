"""What readers and importers hand to the loader."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.options import Kind
from memsync_pipeline.model.why.records import Speaker

MAX_ROW_BYTES = 4 * 2**20
TOO_LONG = f"the row is longer than {MAX_ROW_BYTES // 2**20} MiB. Split it into several memories."

Row = Mapping[str, Any]


class RefusedFile(InvalidInput):
    """Ends the whole load, where an importer's other errors reject one row."""


class Unreadable(NamedTuple):
    """A row that could not be taken apart into fields."""

    reason: str
    raw: Any
    cut_off: bool = False
    """The file ends in the middle of this row."""


class Turn(dict[str, Any]):
    """A row that is context and no memory, such as an assistant's reply. It goes to the journal."""

    def __init__(self, row: Row, speaker: Speaker, session_id: object) -> None:
        super().__init__(row)
        self.speaker = speaker
        self.session_id = session_id


Numbered = tuple[int, Row | Unreadable]


@dataclass(slots=True)
class Table:
    """A file's rows as its reader found them, before any importer."""

    name: str
    rows: Iterable[Numbered]
    format: str
    unit: Literal["line", "row"] = "line"
    """What the rows' numbers count."""
    envelope: dict[str, Any] = field(default_factory=dict)
    """What a JSON file holds around its rows. Under "rows" is the key that they were found at."""
    notes: list[str] = field(default_factory=list)

    def peek(self, count: int = 20) -> list[Row]:
        """The readable ones among the first rows, which stay in `rows`."""
        rest = iter(self.rows)
        first = list(islice(rest, count))
        self.rows = chain(first, rest)
        return [row for _, row in first if not isinstance(row, Unreadable)]


@dataclass(slots=True)
class Source:
    """Rows of one kind from one place. The last three fields, and the table's notes, may change as they are read."""

    table: Table
    origin: str = "rows"
    """A complete dump deletes only memories of its own origin."""
    kind: Kind | None = None
    columns: dict[str, str] | None = None
    """Set by an importer, whose rows already have our field names."""
    keeps_first_time: bool = False
    """The source's `created_at` moves or is made up, so the first one loaded stays and a new one is no edit."""
    amends: bool = False
    """The rows update those of another file, which stay on record as loaded so that it can be loaded again."""
    always_complete: bool = False
    """The origin is this one file or folder, so what it no longer holds was taken out."""
    cap: int | None = None
    """The dump's size, if its store cuts listings short at just that size."""
    skipped: int = 0
    retired: list[Row] = field(default_factory=list)
    """The ids of rows that their store marks as deleted or expired. A copy loaded earlier is deleted."""


def counted(n: int, noun: str = "row", plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"
