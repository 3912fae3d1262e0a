"""The first pass of a load: parse and validate every row. Nothing is written, so an ambiguous file changes nothing."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.columns import guess_kind
from memsync_pipeline.ingest.dates import UnknownDateOrder
from memsync_pipeline.ingest.digests import digest
from memsync_pipeline.ingest.options import IngestOptions, Kind
from memsync_pipeline.ingest.parsing import Ids, RowParser
from memsync_pipeline.ingest.rejected import Rejection, raw_text, storable
from memsync_pipeline.ingest.schemas import broken_rules, fields_of
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Numbered, Source, Unreadable
from memsync_pipeline.ingest.spool import KeyIndex, Spool
from memsync_pipeline.ingest.values import load_json

BATCH_ROWS = 20_000
CHUNK_ROWS = 4_000
_BATCH_CHARACTERS = 8 * 2**20
_CHUNK_CHARACTERS = 2 * 2**20
_ROWS_TO_GUESS_FROM = 20
_REQUIRED: dict[Kind, tuple[str, ...]] = {
    "memories": ("text",),
    "events": ("source_id", "type"),
    "recalls": ("source_id",),
}
_CREATED_AT = fields_of("memories").index("created_at")
_IMPORTANCE = fields_of("memories").index("importance")
_JSON_PAIR = re.compile(r'"\w{1,40}"\s*:\s*(?:"[^"]{1,1200}"|\d+(?=\s*[,}]))')

Chunk = list[list[Any]]
"""Valid rows for one transaction: each has the values of its schema, then its hash."""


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
        self.chunks: Spool[Chunk] = Spool(scratch)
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
            while self._check_batch():
                pass
        except _AmbiguousFile as error:
            raise InvalidInput(str(error)) from None
        self.keys.finish()
        self._rejected_keys.finish()
        self._refuse_missing_columns()
        self._importances.refuse_another_scale(self.name, self.keys.size + self.rejected)

    def _check_batch(self) -> bool:
        parsed: list[list[Any]] = []
        sizes: list[int] = []
        originals: list[Numbered] = []
        rejections: list[Rejection] = []
        size = 0
        while len(parsed) < BATCH_ROWS and len(rejections) < CHUNK_ROWS and size < _BATCH_CHARACTERS:
            if (numbered := next(self._rows, None)) is None:
                break
            try:
                values = self._parse(numbered)
                length = sum([len(value) for value in values if type(value) is str])
                if length > MAX_ROW_BYTES:
                    raise InvalidInput(TOO_LONG)
            except InvalidInput as error:
                rejections.append(self._rejection(numbered, str(error)))
                size += len(rejections[-1].raw)
                continue
            parsed.append(values)
            sizes.append(length)
            originals.append(numbered)
            size += length
        if self.kind == "memories":
            self._importances.see(values[_IMPORTANCE] for values in parsed)
        broken = broken_rules(self.kind, parsed)
        rejections += [self._rejection(originals[index], reason) for index, reason in broken.items()]
        self._keep(pair for index, pair in enumerate(zip(parsed, sizes, strict=True)) if index not in broken)
        for start in range(0, len(rejections), CHUNK_ROWS):
            self.rejections.add(rejections[start : start + CHUNK_ROWS])
        return bool(parsed or rejections)

    def _parse(self, numbered: Numbered) -> list[Any]:
        line, row = numbered
        if isinstance(row, Unreadable):
            raise InvalidInput(row.reason)
        try:
            return self.parser.parse(row)
        except UnknownDateOrder as date:
            self._look_ahead_for_date_order()
            if self.parser.dates.order is None:
                raise _AmbiguousFile(
                    f"{self.name}, line {line}: the date {date} may have the day or the month first, and no other "
                    "date settles it. Nothing was loaded. Pass --date-order dmy or --date-order mdy. A year that "
                    "comes first needs four digits."
                ) from None
            return self.parser.parse(row)

    def _look_ahead_for_date_order(self) -> None:
        passed: Spool[Numbered] = Spool(self._scratch)
        for line, row in self._rows:
            passed.add((line, row))
            if not isinstance(row, Unreadable) and (order := self.parser.date_order_shown_by(row)):
                self.parser.dates.order = order
                self._rows = chain(_drained(passed), self._rows)
                return
        passed.close()

    def _keep(self, rows: Iterable[tuple[list[Any], int]]) -> None:
        chunk: Chunk = []
        keys = []
        size = 0
        for values, length in rows:
            hashed = [values[3], *values[_CREATED_AT + 1 :]] if self._keeps_first_time else values[3:]
            content = digest((self.kind, hashed))
            if values[2] is None:
                values[2] = content.hex()
            values.append(int.from_bytes(content[:8], signed=True))
            keys.append(digest(values[:3] if self.kind == "memories" else values))
            chunk.append(values)
            size += length
            if len(chunk) == CHUNK_ROWS or size >= _CHUNK_CHARACTERS:
                self.chunks.add(chunk)
                chunk, size = [], 0
        if chunk:
            self.chunks.add(chunk)
        self.keys.extend(keys)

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
