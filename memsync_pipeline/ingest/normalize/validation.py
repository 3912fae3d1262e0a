"""The first pass of a load: parse and validate every row. Nothing is written, so an ambiguous file changes nothing."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import orjson

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import guess_kind
from memsync_pipeline.ingest.normalize.dates import UnknownDateOrder
from memsync_pipeline.ingest.normalize.fields import Columns, broken_rules, fields_of, without
from memsync_pipeline.ingest.normalize.parser import Ids, RowParser
from memsync_pipeline.ingest.normalize.values import load_json
from memsync_pipeline.ingest.options import IngestOptions, Kind
from memsync_pipeline.ingest.rejected import Rejection, raw_text, storable
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Numbered, Source, Unreadable
from memsync_pipeline.ingest.spool import KeyIndex, Spool
from memsync_pipeline.model.digests import digest

CHUNK_ROWS = 8_000
_CHUNK_BYTES = 4 * 2**20
_ROWS_TO_GUESS_FROM = 20
_REQUIRED: dict[Kind, tuple[str, ...]] = {
    "memories": ("text",),
    "events": ("source_id", "type"),
    "recalls": ("source_id",),
}
_CREATED_AT = fields_of("memories").index("created_at")
_IMPORTANCE = fields_of("memories").index("importance")
_ROW_HASH = struct.Struct(">q8x")  # the first half of a digest
_JSON_PAIR = re.compile(r'"\w{1,40}"\s*:\s*(?:"[^"]{1,1200}"|\d+(?=\s*[,}]))')


class CheckedRows:
    """A source's valid and rejected rows, waiting on disk to be written."""

    def __init__(self, name: str, source: Source, options: IngestOptions, scratch: Path) -> None:
        self.name = name
        rows = iter(source.rows)
        first = list(islice(rows, _ROWS_TO_GUESS_FROM))
        columns = {column for _, row in first if not isinstance(row, Unreadable) for column in row}
        self.kind = source.kind or options.kind or guess_kind(columns, options.map)
        self.parser = RowParser(self.kind, options)
        self._rows: Iterator[Numbered] = chain(first, rows)
        self._scratch = scratch
        self._keeps_first_time = source.keeps_first_time
        self._importances = _ScaleWatch()
        self.chunks: Spool[Columns] = Spool(scratch)
        """The valid rows. After the fields comes each row's hash."""
        self.rejections: Spool[list[Rejection]] = Spool(scratch)
        self.keys = KeyIndex()
        self.rejected = 0
        self._rejected_keys = KeyIndex()
        self.rejected_without_id = 0

    def close(self) -> None:
        self.chunks.close()
        self.rejections.close()
        self.keys.close()
        self._rejected_keys.close()

    def mentions(self, key: bytes) -> bool:
        """Whether any row, valid or not, has this digest of tenant, user and id."""
        return key in self.keys or key in self._rejected_keys

    def check(self) -> None:
        try:
            while batch := self._next_batch():
                self._check(batch)
        except _AmbiguousFile as error:
            raise InvalidInput(str(error)) from None
        self.keys.finish()
        self._rejected_keys.finish()
        self._refuse_missing_columns()
        self._importances.refuse_another_scale(self.name, self.keys.size + self.rejected)

    def _next_batch(self) -> list[Numbered]:
        batch, size = [], 0
        for numbered in islice(self._rows, CHUNK_ROWS):
            batch.append(numbered)
            size += _size(numbered[1])
            if size >= _CHUNK_BYTES:
                break
        return batch

    def _check(self, batch: list[Numbered]) -> None:
        rejected = [(numbered, numbered[1].reason) for numbered in batch if isinstance(numbered[1], Unreadable)]
        if rejected:
            batch = [numbered for numbered in batch if not isinstance(numbered[1], Unreadable)]
        rows: list[Any] = [row for _, row in batch]
        columns, faults = self.parser.parse(rows, partial(self._settle_date_order, batch))
        if faults := dict.fromkeys(_too_long(columns), TOO_LONG) | faults:
            rejected += [(batch[index], reason) for index, reason in faults.items()]
            batch, *columns = without([batch, *columns], faults)
        if self.kind == "memories":
            self._importances.see(columns[_IMPORTANCE])
        broken = broken_rules(self.kind, columns)
        rejected += [(batch[index], reason) for index, reason in broken.items()]
        self._keep(without(columns, broken))
        if rejected:
            rejected.sort(key=lambda pair: pair[0][0])
            self.rejections.add([self._rejection(numbered, reason) for numbered, reason in rejected])

    def _settle_date_order(self, batch: list[Numbered], index: int, date: UnknownDateOrder) -> None:
        passed: Spool[Numbered] = Spool(self._scratch)
        for position, (line, row) in enumerate(chain(batch[index + 1 :], self._rows), index + 1):
            if position >= len(batch):
                passed.add((line, row))
            if not isinstance(row, Unreadable) and (order := self.parser.date_order_shown_by(row)):
                self.parser.dates.order = order
                self._rows = chain(_drained(passed), self._rows)
                return
        passed.close()
        raise _AmbiguousFile(
            f"{self.name}, line {batch[index][0]}: the date {date} may have the day or the month first, and no other "
            "date settles it. Nothing was loaded. Pass --date-order dmy or --date-order mdy. A year that "
            "comes first needs four digits."
        )

    def _keep(self, columns: Columns) -> None:
        if not columns[0]:
            return
        hashed = [columns[3], *columns[_CREATED_AT + 1 :]] if self._keeps_first_time else columns[3:]
        contents = list(map(digest, zip(repeat(self.kind), zip(*hashed, strict=True))))
        if None in columns[2]:
            columns[2] = [content.hex() if id is None else id for id, content in zip(columns[2], contents, strict=True)]
        columns.append([row_hash for (row_hash,) in _ROW_HASH.iter_unpack(b"".join(contents))])
        keys = zip(*(columns[:3] if self.kind == "memories" else columns), strict=True)
        self.keys.extend(list(map(digest, keys)))
        self.chunks.add(columns)

    def _rejection(self, numbered: Numbered, reason: str) -> Rejection:
        line, row = numbered
        content = row.raw if isinstance(row, Unreadable) else row
        raw = raw_text(content)
        ids = self.parser.ids_of(content) if isinstance(content, Mapping) else self._salvaged_ids(raw)
        self.rejected += 1
        if None in ids:
            self.rejected_without_id += 1
        else:
            self._rejected_keys.extend([digest(ids)])
        return Rejection(*ids, line, storable(reason), raw)

    def _salvaged_ids(self, raw: str) -> Ids:
        """The ids that can still be read from broken JSON, so that `erase` finds the row."""
        pairs: dict[str, Any] = {}
        for pair in _JSON_PAIR.findall(raw):
            with suppress(InvalidInput):
                pairs = load_json(f"{{{pair}}}") | pairs
        return self.parser.named_ids(pairs)

    def _refuse_missing_columns(self) -> None:
        parser = self.parser
        named = {field: column for field, column in parser.mapped.items() if column}
        absent = [field for field in (*named, *_REQUIRED[self.kind]) if field not in parser.fields_found]
        if not parser.columns or not absent:
            return
        field = absent[0]
        error = InvalidInput(
            f"{self.name} has no column {named[field]!r}, which --map names. Correct the name."
            if field in named
            else f"{self.name} has no {field} column, which {self.kind} need. Name it with --map {field}=COLUMN, "
            "or pass another --kind."
        )
        # Kept out of the message, which may be logged: without a header row, these are somebody's memory.
        error.add_note(f"Its columns are: {', '.join(repr(column[:40]) for column in islice(parser.columns, 30))}.")
        raise error


def _size(row: Mapping[str, Any] | Unreadable) -> int:
    """About how much memory a row holds."""
    try:
        return len(orjson.dumps(row, str))
    except orjson.JSONEncodeError:
        return _CHUNK_BYTES // 64  # unknown, so a batch takes few of these


def _too_long(columns: Columns) -> list[int]:
    if sum(len(value) for column in columns for value in filter(None, column) if type(value) is str) <= MAX_ROW_BYTES:
        return []
    lengths = (sum(len(value) for value in row if type(value) is str) for row in zip(*columns, strict=True))
    return [index for index, length in enumerate(lengths) if length > MAX_ROW_BYTES]


class _AmbiguousFile(Exception):
    """Ends the whole load, where an `InvalidInput` would reject one row."""


def _drained(spool: Spool[Numbered]) -> Iterator[Numbered]:
    with closing(spool):
        yield from spool


class _ScaleWatch:
    """Tells a file that rates from 1 to 10 from one with a few mistakes. In the first, even a 1 would be misread."""

    def __init__(self) -> None:
        self._given = self._above_one = self._fractions = 0
        self._highest = 0.0

    def see(self, importances: Iterable[float | None]) -> None:
        given = [importance for importance in importances if importance is not None]
        self._given += len(given)
        self._above_one += sum(1 < importance <= 100 for importance in given)
        self._fractions += sum(0 < importance < 1 for importance in given)
        self._highest = max([self._highest, *(importance for importance in given if importance <= 100)])

    def refuse_another_scale(self, name: str, rows: int) -> None:
        mostly_above = self._above_one * 2 > self._given
        all_whole = not self._fractions and self._given * 2 > rows
        if self._above_one >= 2 and (mostly_above or all_whole):
            scale = next(top for top in (5, 10, 100) if self._highest <= top)
            raise InvalidInput(
                f"{name}: importance goes up to {self._highest:g}, but must be between 0 and 1. Nothing was loaded. "
                f"Pass the top of the file's scale, such as --importance-scale {scale}."
            )
