"""A batch of input rows as a frame of their kind's fields."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import polars as pl

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize import values
from memsync_pipeline.ingest.normalize.columns import TIME_FIELDS, ColumnMap, checked_map, lay_out
from memsync_pipeline.ingest.normalize.dates import DateReader, is_a_time
from memsync_pipeline.ingest.normalize.schemas import FIELDS, dtype_of
from memsync_pipeline.ingest.options import IngestOptions, Kind
from memsync_pipeline.ingest.source import Row
from memsync_pipeline.model.memory import FieldKind
from memsync_pipeline.model.scope import DEFAULT_ID, check_id

MAX_COLUMNS_REPORTED = 200
_VALUES_TO_JUDGE_BY = 30
_NAMES_A_TIME = re.compile(r"(?i:date|time|creat|(?:_|\b)(?:at|on|ts)$)|[a-z]At$")
_NAMES_ANOTHER_TIME = re.compile(r"birth|\bdob\b|(?<![a-z])due|expir|deadline|renew|delet", re.IGNORECASE)

Ids = tuple[str | None, str | None, str | None]


class RowParser:
    """Parses the rows of one source, and remembers how it read their columns."""

    def __init__(self, kind: Kind, options: IngestOptions) -> None:
        self.kind = kind
        self.mapped = checked_map(kind, options.map)
        self.dates = DateReader(options.date_order, options.timezone)
        self.time_field = next(field for field in TIME_FIELDS if field in FIELDS[kind])
        self.time_column: str | None = None
        """Holds the times of rows that have no column by a known name."""
        self.columns: dict[str, str] = {}
        self.fields_found: set[str] = set()
        self.unnamed: Counter[str] = Counter()
        self._defaults = {"tenant_id": options.tenant or DEFAULT_ID, "user_id": options.user or DEFAULT_ID}
        self._parsers: dict[FieldKind, Callable[[Any], Any]] = {
            "id": values.as_id,
            "text": values.as_prose,
            "label": values.as_event_type if kind == "events" else values.as_label,
            "time": self.dates.read,
            "share": partial(values.as_importance, scale=options.importance_scale),
            "list": values.as_list,
            "sentences": values.as_sentences,
            "object": values.as_object,
            "meta": values.as_meta,
        }
        self._layout = lru_cache(maxsize=1_000)(self._new_layout)

    def find_time_column(self, rows: Sequence[Row]) -> list[str]:
        """If no column is named as the time, take the one that holds times. Returns all that hold times."""
        layouts = [self._layout(shape) for shape in {tuple(row) for row in rows}]
        if self.time_field in self.fields_found or self.time_field in self.mapped:
            return []
        others = sorted({column for layout in layouts for column in layout.others}, key=str)
        found = [column for column in others[:MAX_COLUMNS_REPORTED] if _holds_times(column, rows)]
        likely = [column for column in found if not _NAMES_ANOTHER_TIME.search(str(column))]
        if len(likely := [column for column in likely if "creat" in str(column).lower()] or likely) == 1:
            self.time_column = likely[0]
        return found

    def see_times(self, lines: Sequence[int], rows: Sequence[Row]) -> None:
        cells = _cells(self.time_field, rows, [self._layout(tuple(row)) for row in rows])
        for line, row, cell in zip(lines, rows, cells, strict=True):
            self.dates.see(line, row.get(self.time_column) if cell is None and self.time_column else cell)

    def frame(self, rows: Sequence[Row]) -> tuple[pl.DataFrame, dict[int, str]]:
        """Every row's values, null where they cannot be parsed, and the reason for each such row by index."""
        layouts = [self._layout(tuple(row)) for row in rows]
        faults: dict[int, str] = {}
        parsed = {
            name: self._column(name, rows, layouts, faults) for name in FIELDS[self.kind] if name in self.fields_found
        }
        if self.kind == "memories":
            parsed["metadata"] = _metadata(parsed.get("metadata") or [None] * len(rows), rows, layouts, faults)
        frame = pl.DataFrame(
            pl.Series(name, parsed.get(name) or [None] * len(rows), dtype_of(field))
            for name, field in FIELDS[self.kind].items()
        )
        self.unnamed.update({owner: frame[owner].null_count() for owner in self._defaults})
        return frame.with_columns(pl.col(name).fill_null(value) for name, value in self._defaults.items()), faults

    def found_times(self, rows: Sequence[Row]) -> pl.Series:
        """The times in `time_column`. Nobody named it, so a value that is no time rejects no row."""
        times: list[str | None] = [None] * len(rows)
        for index, row in enumerate(rows):
            with suppress(InvalidInput):
                times[index] = self.dates.read(row.get(self.time_column or ""))
        return pl.Series(times, dtype=pl.String)

    def _column(self, name: str, rows: Sequence[Row], layouts: list[ColumnMap], faults: dict[int, str]) -> list[Any]:
        kind = FIELDS[self.kind][name].kind
        parse = self._parsers[kind]
        # Somebody's id, words or topic may well be "None".
        is_absent = values.is_blank if kind in ("id", "text") or name == "topic" else values.means_nothing
        cells = _cells(name, rows, layouts)
        parsed: list[Any] = self.dates.read_standard(cells) if kind == "time" else [None] * len(rows)
        for index, cell in enumerate(cells):
            try:
                if parsed[index] is None and not is_absent(cell):
                    parsed[index] = parse(cell)
            except InvalidInput as error:
                faults.setdefault(index, f"{name} {error}")
        return parsed

    def ids_of(self, row: Row, *, is_whole: bool = True) -> Ids:
        """The tenant, user and id of a row, each None if it is unusable or may have been in a part that is lost."""
        layout = self._layout(tuple(row)) if is_whole else lay_out(self.kind, tuple(row), self.mapped)

        def one(name: str) -> str | None:
            try:
                if name in layout.getters and not values.is_blank(value := layout.getters[name](row)):
                    return check_id(name, values.as_id(value))
            except InvalidInput:
                return None
            return self._defaults.get(name) if is_whole else None

        tenant, user, source_id = map(one, islice(FIELDS[self.kind], 3))
        return tenant, user, source_id

    def _new_layout(self, columns: tuple[str, ...]) -> ColumnMap:
        layout = lay_out(self.kind, columns, self.mapped)
        self.fields_found.update(layout.getters)
        if len(self.columns) < MAX_COLUMNS_REPORTED:
            for column in columns:
                kept = self.kind == "memories" and column in layout.others
                self.columns.setdefault(str(column), "metadata" if kept else "ignored")
            self.columns.update(layout.fields)
        return layout


def _cells(name: str, rows: Sequence[Row], layouts: list[ColumnMap]) -> list[Any]:
    pairs = zip(rows, layouts, strict=True)
    return [layout.getters[name](row) if name in layout.getters else None for row, layout in pairs]


def _metadata(
    given: list[Any], rows: Sequence[Row], layouts: list[ColumnMap], faults: dict[int, str]
) -> list[str | None]:
    """Each row's own metadata, with the columns that are no field."""
    for index, (own, row, layout) in enumerate(zip(given, rows, layouts, strict=True)):
        given[index] = None
        if own or layout.others:
            metadata = {column: row[column] for column in layout.others if not values.is_blank(row[column])}
            # Columnar files write null for each key that a row lacks.
            metadata.update(pair for pair in (own or {}).items() if pair[1] is not None)
            try:
                given[index] = values.dump_json(metadata) if metadata else None
            except InvalidInput as error:
                faults.setdefault(index, f"metadata {error}")
    return given


def _holds_times(column: str, rows: Sequence[Row]) -> bool:
    """Whether nine in ten values are times. A number or a version is one only under a name that says so."""
    given = (value for row in rows if not values.means_nothing(value := row.get(column)))
    is_named = _NAMES_A_TIME.search(str(column))
    verdicts = [
        bool(is_named or not re.fullmatch(r"\d+([.,]\d+)?|\d\d?([.-]\d\d?){2}", str(value))) and is_a_time(value)
        for value in islice(given, _VALUES_TO_JUDGE_BY)
    ]
    return bool(verdicts) and sum(verdicts) >= 0.9 * len(verdicts)
