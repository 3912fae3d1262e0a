"""Input rows, turned into the values of their kind's fields, a column at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize import values
from memsync_pipeline.ingest.normalize.columns import TIME_FIELDS, Layout, checked_map, lay_out, value_at
from memsync_pipeline.ingest.normalize.dates import DateReader, UnknownDateOrder, joined, order_shown_by
from memsync_pipeline.ingest.normalize.fields import Columns, fields_of
from memsync_pipeline.ingest.options import DateOrder, IngestOptions, Kind
from memsync_pipeline.model.meta import parse_meta
from memsync_pipeline.model.scope import DEFAULT_ID, check_id

_MAX_LAYOUTS = 1_000
_MAX_COLUMNS_REPORTED = 200
_ID_FIELDS = ("tenant_id", "user_id", "id", "source_id")
_TAKEN_AS_WRITTEN = frozenset({*_ID_FIELDS, "text", "query", "topic"})
Ids = tuple[str | None, str | None, str | None]
Shape = tuple[str, ...]
"""The names of a row's columns."""


def _as_meta(value: object) -> str | None:
    fields = values.as_object(value)
    try:
        meta = parse_meta(fields) if fields else None
    except InvalidInput as error:
        raise InvalidInput(f"is not valid: {error}") from None
    return values.dump_json(meta) if meta else None


def _cells(
    rows: Sequence[Mapping[str, Any]], shapes: list[Shape], layouts: dict[Shape, Layout]
) -> dict[str, list[Any]]:
    """The unparsed values of each field that any of the rows has."""
    if len(layouts) == 1:
        return _cells_of_one_shape(rows, layouts[shapes[0]])
    indexes: dict[Shape, list[int]] = {shape: [] for shape in layouts}
    for index, shape in enumerate(shapes):
        indexes[shape].append(index)
    cells: defaultdict[str, list[Any]] = defaultdict(lambda: [None] * len(rows))
    for shape, own in indexes.items():
        for field, found in _cells_of_one_shape([rows[index] for index in own], layouts[shape]).items():
            column = cells[field]
            for index, value in zip(own, found, strict=True):
                column[index] = value
    return cells


def _cells_of_one_shape(rows: Sequence[Mapping[str, Any]], layout: Layout) -> dict[str, list[Any]]:
    cells = {}
    for field, column, path in layout.fields:
        found = [value_at(row[column], path) for row in rows] if path else [row[column] for row in rows]
        if layout.day and field in TIME_FIELDS:
            found = [joined(row[layout.day], clock) for row, clock in zip(rows, found, strict=True)]
        cells[field] = found
    return cells


def _with_others(given: dict[str, Any] | None, row: Mapping[str, Any], layout: Layout) -> str | None:
    metadata = {column: row[column] for column in layout.others if not values.is_blank(row[column])}
    if given:
        # Columnar files write null for each key that a row lacks.
        metadata.update(pair for pair in given.items() if pair[1] is not None)
    return values.dump_json(metadata) if metadata else None


class RowParser:
    """Parses the rows of one source, and remembers how it read their columns."""

    def __init__(self, kind: Kind, options: IngestOptions) -> None:
        self.kind = kind
        self.mapped = checked_map(kind, options.map)
        self.dates = DateReader(options.date_order, options.timezone)
        self.columns: dict[str, str] = {}
        self.fields_found: set[str] = set()
        self.unnamed: Counter[str] = Counter()
        self._defaults = (options.tenant or DEFAULT_ID, options.user or DEFAULT_ID)
        self._positions = {field: position for position, field in enumerate(fields_of(kind))}
        # A row with several faults is rejected for the first in this order.
        self._order = list(dict.fromkeys((*self.mapped, *self._positions)))
        self._layouts: dict[Shape, Layout] = {}
        self._parsers: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(_ID_FIELDS, values.as_id),
            **dict.fromkeys(("text", "query"), values.as_prose),
            **dict.fromkeys(("topic", "content_type"), values.as_label),
            **dict.fromkeys(("entities", "tags"), values.as_list),
            **dict.fromkeys(TIME_FIELDS, self.dates.read),
            "importance": lambda value: values.as_importance(value, options.importance_scale),
            "key_points": values.as_sentences,
            "metadata": values.as_object,
            "meta": _as_meta,
            "type": values.as_event_type,
        }

    def parse(
        self, rows: Sequence[Mapping[str, Any]], settle_order: Callable[[int, UnknownDateOrder], None]
    ) -> tuple[Columns, dict[int, str]]:
        """Every row's values, and the reason for each row, by index, that could not be parsed.

        `settle_order` gets the index of a row whose date needs `dates.order`, and must set that or raise.
        """
        shapes = list(map(tuple, rows))
        layouts = {shape: self._layout(shape) for shape in dict.fromkeys(shapes)}
        cells = _cells(rows, shapes, layouts)
        faults: dict[int, str] = {}
        parsed: dict[str, list[Any]] = {
            field: self._column(field, cells[field], faults, settle_order) if field in cells else [None] * len(rows)
            for field in self._order
        }
        if self.kind == "memories" and ("metadata" in cells or any(layout.others for layout in layouts.values())):
            metadata = parsed["metadata"]
            for index, (row, shape) in enumerate(zip(rows, shapes, strict=True)):
                try:
                    metadata[index] = _with_others(metadata[index], row, layouts[shape])
                except InvalidInput as error:
                    faults.setdefault(index, f"metadata {error}")
        for owner, default in zip(("tenant", "user"), self._defaults, strict=True):
            if None in (ids := parsed[f"{owner}_id"]):
                self.unnamed[owner] += sum(id is None and index not in faults for index, id in enumerate(ids))
                ids[:] = [default if id is None else id for id in ids]
        return [parsed[field] for field in self._positions], faults

    def _column(
        self,
        field: str,
        cells: list[Any],
        faults: dict[int, str],
        settle_order: Callable[[int, UnknownDateOrder], None],
    ) -> list[Any]:
        parse = self._parsers[field]
        if parse in (values.as_id, values.as_prose) and values.are_plain(cells):
            return cells
        as_written = field in _TAKEN_AS_WRITTEN
        parsed: list[Any] = [None] * len(cells)
        for index, value in enumerate(cells):
            if value is None or index in faults:
                continue
            if type(value) is str:
                if not value or value.isspace() or (not as_written and values.means_nothing(value)):
                    continue
            elif values.is_blank(value):
                continue
            try:
                try:
                    parsed[index] = parse(value)
                except UnknownDateOrder as date:
                    settle_order(index, date)
                    parsed[index] = parse(value)
            except InvalidInput as error:
                faults[index] = f"{field} {error}"
        return parsed

    def ids_of(self, row: Mapping[str, Any]) -> Ids:
        """The tenant, user and id of a rejected row, each None if it is unusable."""
        return self._ids(row, self._layout(tuple(row)), [*self._defaults, None])

    def named_ids(self, fragment: Mapping[str, Any]) -> Ids:
        """The same for part of a row, where an absent tenant or user may have been in the lost part."""
        return self._ids(fragment, lay_out(self.kind, tuple(fragment), self.mapped), [None, None, None])

    def _ids(self, row: Mapping[str, Any], layout: Layout, found: list[str | None]) -> Ids:
        for field, column, path in layout.fields:
            position = self._positions[field]
            if position < len(found) and not values.is_blank(value := value_at(row[column], path)):
                found[position] = None
                with suppress(InvalidInput):
                    found[position] = check_id(field, values.as_id(value))
        return found[0], found[1], found[2]

    def date_order_shown_by(self, row: Mapping[str, Any]) -> DateOrder | None:
        layout = self._layout(tuple(row))
        for field, column, path in layout.fields:
            if field in TIME_FIELDS:
                value = value_at(row[column], path)
                return order_shown_by(joined(row[layout.day], value) if layout.day else value)
        return None

    def _layout(self, columns: Shape) -> Layout:
        if (layout := self._layouts.get(columns)) is not None:
            return layout
        if len(self._layouts) >= _MAX_LAYOUTS:
            self._layouts.clear()
        layout = self._layouts[columns] = lay_out(self.kind, columns, self.mapped)
        self.fields_found.update(field for field, _, _ in layout.fields)
        if len(self.columns) < _MAX_COLUMNS_REPORTED:
            for column in columns:
                kept = self.kind == "memories" and column in layout.others
                self.columns.setdefault(str(column), "metadata" if kept else "ignored")
            self.columns.update({".".join((column, *path)): field for field, column, path in layout.fields})
            if layout.day:
                self.columns[layout.day] = next(field for field in TIME_FIELDS if field in self._positions)
        return layout
