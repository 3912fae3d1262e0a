"""Copy a JSON, CSV or Parquet file without some of its rows. The caller checks the copy."""

import gzip
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from memsync_pipeline.ingest.source import Numbered, Table
from memsync_pipeline.operations.erasure.excerpts import EvidenceItem, remove_excerpts

MAX_DOCUMENT_BYTES = 256 * 2**20
"""A JSON document is rewritten in memory."""


@dataclass(slots=True)
class Edit:
    """Rows are known by the reader's numbers for them: their first lines, or their places."""

    dropped: set[int]
    is_erased: Callable[[EvidenceItem], bool]
    quoting: set[int] = field(default_factory=set)
    """The rows that stay, and have an excerpt that must go."""
    format: str = ""
    starts: set[int] = field(default_factory=set)
    dropped_rows: list[Mapping[str, Any]] = field(default_factory=list)

    def read(self, table: Table) -> Iterator[Numbered]:
        """Learn the rest from the file's rows, which are first passed on, so that more can be dropped."""
        for number, row in table.rows:
            self.starts.add(number)
            yield number, row
            if isinstance(row, Mapping) and number not in self.dropped:
                if remove_excerpts([_parsed(cell) for cell in row.values()], self.is_erased):
                    self.quoting.add(number)
            elif isinstance(row, Mapping) and table.format.partition(",")[0] == "JSON":
                self.dropped_rows.append(row)
        self.format = table.format


def _parsed(cell: Any) -> Any:
    """A copy, and the JSON that a cell of text may hold."""
    if isinstance(cell, str) and '"excerpt"' in cell:
        with suppress(ValueError):
            return json.loads(cell)
    return deepcopy(cell) if isinstance(cell, dict) else None


def rewrite(source: Path, target: Path, edit: Edit) -> bool:
    """False if it cannot be done for this kind of file."""
    kind, _, encoding = edit.format.partition(", ")
    with source.open("rb") as file:
        head = file.read(4)
    if head == b"PAR1":
        _copy_parquet(source, target, edit)
        return True
    if head == b"PK\x03\x04" or not kind.startswith(("JSON", "CSV")):
        return False
    opener: Any = gzip.open if head.startswith(b"\x1f\x8b") else open
    as_it_is = {"encoding": encoding or "utf-8", "errors": "surrogateescape", "newline": ""}
    try:
        with opener(source, "rt", **as_it_is) as old, opener(target, "wt", **as_it_is) as new:
            (_copy_document if kind == "JSON" else _copy_lines)(old, new, edit)
    except ValueError:
        return False
    return True


def _copy_lines(old: IO[str], new: IO[str], edit: Edit) -> None:
    is_dropped = False
    for number, line in enumerate(old, 1):
        if number in edit.starts:
            is_dropped = number in edit.dropped
        if number in edit.quoting:
            row = json.loads(line.lstrip("\ufeff"))
            remove_excerpts(row, edit.is_erased)
            new.write(json.dumps(row) + "\n")
        elif not is_dropped:
            new.write(line)


def _copy_document(old: IO[str], new: IO[str], edit: Edit) -> None:
    # The reader adds to a row the tenant and user that its envelope names.
    def key(row: Mapping[str, Any]) -> str:
        return json.dumps({name: row[name] for name in row.keys() - {"tenant_id", "user_id"}}, sort_keys=True)

    dropped: dict[str, list[Mapping[str, Any]]] = {}
    for row in edit.dropped_rows:
        dropped.setdefault(key(row), []).append(row)

    def is_dropped(item: Any) -> bool:
        return isinstance(item, dict) and any(item.items() <= row.items() for row in dropped.get(key(item), ()))

    def pruned(value: Any) -> Any:
        if isinstance(value, list):
            return [pruned(item) for item in value if not is_dropped(item)]
        return {name: pruned(item) for name, item in value.items()} if isinstance(value, dict) else value

    document = pruned(json.loads(old.read(MAX_DOCUMENT_BYTES).lstrip("\ufeff")))
    remove_excerpts(document, edit.is_erased)
    json.dump(document, new, indent=2)


def _copy_parquet(source: Path, target: Path, edit: Edit) -> None:
    import pyarrow.parquet as pq  # slow to import

    with pq.ParquetFile(source) as old, pq.ParquetWriter(target, old.schema_arrow) as new:
        done = 0
        for batch in old.iter_batches():
            new.write_batch(batch.filter([done + place + 1 not in edit.dropped for place in range(len(batch))]))
            done += len(batch)
