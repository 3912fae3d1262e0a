"""The first pass of a load: rows become validated frames, a batch at a time.

Nothing is written to the store, so a file that turns out to be broken or ambiguous changes nothing.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import guess_kind
from memsync_pipeline.ingest.normalize.parser import Ids, RowParser
from memsync_pipeline.ingest.normalize.schemas import FIELDS, failures
from memsync_pipeline.ingest.normalize.values import load_json
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.rejected import Rejection, raw_text, storable
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Numbered, Row, Source, Turn, Unreadable
from memsync_pipeline.ingest.spool import Spool
from memsync_pipeline.model.digests import digest
from memsync_pipeline.store.bulk_load import KEY

BATCH_ROWS = 50_000
BATCH_BYTES = 16 * 2**20
_ADDED_LATER = slice(8, -2)
"""Where a memory's content fields that the first release lacked are: after `tags`, and before `metadata`."""
_JSON_PAIR = re.compile(r'"\w{1,40}"\s*:\s*(?:"[^"]{1,1200}"|\d+(?=\s*[,}]))')


class ValidatedRows:
    """A source's valid and rejected rows, waiting on disk to be written."""

    def __init__(self, source: Source, options: IngestOptions, scratch: Path) -> None:
        self.source = source
        columns = {column for row in source.table.peek() for column in row}
        self.kind = source.kind or options.kind or guess_kind(columns, options.map)
        self.parser = RowParser(self.kind, options)
        self.frames: Spool[pl.DataFrame] = Spool(scratch)
        """The fields, with the id as `source_id`, then `row_hash` and `line`."""
        self.turns: Spool[pl.DataFrame] = Spool(scratch)
        """The same for the journal, with `speaker` and `session_id`."""
        self.rejections: Spool[list[Rejection]] = Spool(scratch)
        self.keys = pl.Series(dtype=pl.Int128)
        """A hash of what makes each row of `frames` the same as another."""
        self.rejected_keys = pl.Series(dtype=pl.Int128)
        self.counts: Counter[str] = Counter()
        self.time_columns: list[str] = []
        self._scratch = scratch
        self._highest_importance = 0.0

    def close(self) -> None:
        for spool in (self.frames, self.turns, self.rejections):
            spool.close()

    def validate(self) -> None:
        for batch in self._with_date_order(_batches(self.source.table.rows)):
            self._validate(batch)
        self._refuse_missing_columns()
        self._refuse_another_scale()

    def _with_date_order(self, batches: Iterator[list[Numbered]]) -> Iterator[list[Numbered]]:
        """Hold batches back while a date in them, such as 03/04/2026, waits for a later one to settle the order."""
        dates = self.parser.dates

        def seen() -> Iterator[list[Numbered]]:
            for number, batch in enumerate(batches):
                lines, rows = _readable(batch)
                if number == 0 and self.source.columns is None:
                    self.time_columns = self.parser.find_time_column(rows)
                self.parser.see_times(lines, rows)
                yield batch

        for batch in (rest := seen()):
            if not dates.doubt():
                yield batch
                continue
            with closing(Spool[list[Numbered]](self._scratch)) as held:
                held.add(batch)
                while doubt := dates.doubt():
                    if not (later := next(rest, None)):
                        raise InvalidInput(
                            f"{self.source.table.name}, {self.source.table.unit} {doubt[0]}: the date {doubt[1]} has "
                            "several readings, and no other date settles the order of day, month and year. Nothing "
                            f"was loaded. Pass {' or '.join(f'--date-order {order}' for order in dates.orders)}."
                        )
                    held.add(later)
                yield from held

    def _validate(self, batch: list[Numbered]) -> None:
        lines, rows = _readable(batch)
        frame, faults = self.parser.frame(rows)
        too_long = frame.select(pl.sum_horizontal(pl.col(pl.String).str.len_chars()) > MAX_ROW_BYTES).to_series()
        faults = failures(self.kind, frame) | dict.fromkeys(too_long.arg_true(), TOO_LONG) | faults
        self.counts["rows"] += len(batch)
        if self.kind == "memories":
            self._see_importances(frame["importance"].drop_nulls())
        frame = self._with_hashes(frame).with_columns(line=pl.Series(lines, dtype=pl.Int64))
        if self.parser.time_column:
            # After the hashes: the column is also in the metadata, so ids stay those that a load without it gave.
            frame = frame.with_columns(pl.col(self.parser.time_field).fill_null(self.parser.found_times(rows)))
        turns = {index: row for index, row in enumerate(rows) if type(row) is Turn and index not in faults}
        if turns and self.kind == "memories":
            speakers = pl.Series("speaker", [turn.speaker for turn in turns.values()])
            sessions = pl.Series("session_id", [storable(str(turn.session_id))[:400] for turn in turns.values()])
            self.turns.add(frame[list(turns)].with_columns(speakers, sessions))
        elsewhere = [*faults, *(turns if self.kind == "memories" else ())]
        if len(frame := frame.filter(~pl.int_range(pl.len()).is_in(elsewhere))):
            self.frames.add(frame)
            self.keys.append(key_hashes(frame.select(KEY if self.kind == "memories" else (*KEY, "row_hash"))))
        rejected = [(line, row.raw, row.reason) for line, row in batch if isinstance(row, Unreadable)]
        if rejected := rejected + [(lines[index], rows[index], reason) for index, reason in faults.items()]:
            self._reject(sorted(rejected, key=lambda rejection: rejection[0]))

    def _with_hashes(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The hash of a row's content tells a later load whether it has changed, and is the id of a row without one."""
        names = frame.columns[len(KEY) :]
        later = names[_ADDED_LATER]
        left_out = [*later, "created_at"] if self.source.keeps_first_time else later
        contents: Iterable[Any] = frame.select(name for name in names if name not in left_out).rows()
        if later:  # only where they are set, so that stored hashes stand
            rows = zip(contents, frame.select(later).iter_rows(named=True), strict=True)
            contents = ((*row, *(pair for pair in added.items() if pair[1] is not None)) for row, added in rows)
        hashes = pl.Series([digest((self.kind, content)) for content in contents], dtype=pl.Binary)
        return frame.rename({frame.columns[2]: "source_id"}).with_columns(
            pl.col("source_id").fill_null(hashes.bin.encode("hex")),
            row_hash=hashes.bin.head(8).bin.reinterpret(dtype=pl.Int64, endianness="big"),
        )

    def _reject(self, rejected: list[tuple[int, Any, str]]) -> None:
        rejections = []
        for line, content, reason in rejected:
            raw = raw_text(content)
            ids = self.parser.ids_of(content) if isinstance(content, Mapping) else self._salvaged_ids(raw)
            rejections.append(Rejection(*ids, line, storable(reason), raw, self.source.table.unit))
        known = [rejection[:3] for rejection in rejections if None not in rejection[:3]]
        self.counts["rejected without id"] += len(rejections) - len(known)
        self.rejected_keys.append(key_hashes(key_frame(known)))
        self.rejections.add(rejections)

    def _salvaged_ids(self, raw: str) -> Ids:
        """The ids that can still be read from broken JSON, so that `erase` finds the row."""
        pairs: dict[str, Any] = {}
        for pair in _JSON_PAIR.findall(raw):
            with suppress(InvalidInput):
                pairs = load_json(f"{{{pair}}}") | pairs
        return self.parser.ids_of(pairs, is_whole=False)

    def _refuse_missing_columns(self) -> None:
        parser, name = self.parser, self.source.table.name
        named = {field: column for field, column in parser.mapped.items() if column}
        required = [field for field, rules in islice(FIELDS[self.kind].items(), 2, None) if rules.required]
        absent = [field for field in (*named, *required) if field not in parser.fields_found]
        absent += [
            field
            for field, column in named.items()
            if column.count("+") >= list(parser.columns.values()).count(field) > 0 and column not in parser.columns
        ]
        if not parser.columns or not absent:
            return
        error = InvalidInput(
            f"{name} has no column {named[absent[0]]!r}, which --map names. Correct the name."
            if absent[0] in named
            else f"{name} has no {absent[0]} column, which {self.kind} need. Name it with --map {absent[0]}=COLUMN."
        )
        # Kept out of the message, which may be logged: without a header row, these are somebody's memory.
        error.add_note(f"Its columns are: {', '.join(repr(column[:40]) for column in islice(parser.columns, 30))}.")
        raise error

    def _see_importances(self, given: pl.Series) -> None:
        above_one = given.filter(given.is_between(1, 100, closed="right"))
        fractions = int(given.is_between(0, 1, closed="none").sum())
        self.counts.update({"rated": len(given), "above one": len(above_one), "fractions": fractions})
        self._highest_importance = max(self._highest_importance, 0, *above_one.top_k(1))

    def _refuse_another_scale(self) -> None:
        """Tell a file that rates from 1 to 10 from one with a few mistakes. In the first, even a 1 would be misread."""
        counts, highest = self.counts, self._highest_importance
        all_whole = not counts["fractions"] and counts["rated"] * 2 > counts["rows"]
        if counts["above one"] >= 2 and (all_whole or counts["above one"] * 2 > counts["rated"]):
            scale = next(top for top in (5, 10, 100) if highest <= top)
            raise InvalidInput(
                f"{self.source.table.name}: importance goes up to {highest:g}, but must be between 0 and 1. Nothing "
                f"was loaded. Pass the top of the file's scale, such as --importance-scale {scale}."
            )


def key_frame(keys: Sequence[Sequence[Any]]) -> pl.DataFrame:
    return pl.DataFrame(list(map(tuple, keys)), dict.fromkeys(KEY, pl.String), orient="row")


def key_hashes(keys: pl.DataFrame) -> pl.Series:
    """127 bits for each row, which take less memory than the ids. They differ between versions: never store one."""
    high, low = (keys.hash_rows(seed).cast(pl.Int128) for seed in (1, 2))
    return high // 2 * pl.Series([2**64], dtype=pl.Int128) + low


def _readable(batch: list[Numbered]) -> tuple[list[int], list[Row]]:
    return (
        [line for line, row in batch if not isinstance(row, Unreadable)],
        [row for _, row in batch if not isinstance(row, Unreadable)],
    )


def _batches(rows: Iterable[Numbered]) -> Iterator[list[Numbered]]:
    batch, size = [], 0
    for numbered in rows:
        batch.append(numbered)
        try:
            size += len(orjson.dumps(numbered[1], str))
        except orjson.JSONEncodeError:
            size += BATCH_BYTES // 64  # unknown, so a batch takes few of these
        if len(batch) >= BATCH_ROWS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
