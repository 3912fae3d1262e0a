"""One input row, turned into the values of its kind's schema."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest import values
from memsync_pipeline.ingest.columns import TIME_FIELDS, Layout, checked_map, lay_out, value_at
from memsync_pipeline.ingest.dates import DateReader, joined, order_shown_by
from memsync_pipeline.ingest.options import DateOrder, IngestOptions, Kind
from memsync_pipeline.ingest.schemas import fields_of
from memsync_pipeline.model.meta import parse_meta
from memsync_pipeline.model.scope import DEFAULT_ID, check_id

_MAX_LAYOUTS = 1_000
_MAX_COLUMNS_REPORTED = 200
_ID_FIELDS = ("tenant_id", "user_id", "id", "source_id")
_TAKEN_AS_WRITTEN = frozenset({*_ID_FIELDS, "text", "query", "topic"})
Ids = tuple[str | None, str | None, str | None]


def _as_meta(value: object) -> str | None:
    fields = values.as_object(value)
    try:
        meta = parse_meta(fields) if fields else None
    except InvalidInput as error:
        raise InvalidInput(f"is not valid: {error}") from None
    return values.dump_json(meta) if meta else None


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
        self._layouts: dict[tuple[str, ...], Layout] = {}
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

    def parse(self, row: Mapping[str, Any]) -> list[Any]:
        """Values in schema order. The first three are the tenant, the user and the memory's id."""
        positions, parsers = self._positions, self._parsers
        parsed: list[Any] = [None] * len(positions)
        layout = self._layout(row)
        field = ""
        try:
            for field, column, path in layout.fields:
                value = value_at(row[column], path) if path else row[column]
                if layout.day and field in TIME_FIELDS:
                    value = joined(row[layout.day], value)
                if type(value) is str:
                    if not value or value.isspace() or (field not in _TAKEN_AS_WRITTEN and values.means_nothing(value)):
                        continue
                elif values.is_blank(value):
                    continue
                parsed[positions[field]] = parsers[field](value)
            field = "metadata"
            if field in positions and (layout.others or parsed[positions[field]] is not None):
                metadata = {column: row[column] for column in layout.others if not values.is_blank(row[column])}
                # Columnar files write null for each key that a row lacks.
                metadata.update(pair for pair in (parsed[positions[field]] or {}).items() if pair[1] is not None)
                parsed[positions[field]] = values.dump_json(metadata) if metadata else None
        except InvalidInput as error:
            raise InvalidInput(f"{field} {error}") from None
        if parsed[0] is None:
            parsed[0] = self._defaults[0]
            self.unnamed["tenant"] += 1
        if parsed[1] is None:
            parsed[1] = self._defaults[1]
            self.unnamed["user"] += 1
        return parsed

    def ids_of(self, row: Mapping[str, Any]) -> Ids:
        """The tenant, user and id of a rejected row, each None if it is unusable."""
        return self._ids(row, self._layout(row), [*self._defaults, None])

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
        layout = self._layout(row)
        for field, column, path in layout.fields:
            if field in TIME_FIELDS:
                value = value_at(row[column], path)
                return order_shown_by(joined(row[layout.day], value) if layout.day else value)
        return None

    def _layout(self, row: Mapping[str, Any]) -> Layout:
        columns = tuple(row)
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
