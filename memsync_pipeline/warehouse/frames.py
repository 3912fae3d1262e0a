"""Rows from the store as a Polars frame with its table's types, and with its secrets masked."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

import orjson
import polars as pl

from memsync_pipeline.model.schemas.columns import Schema
from memsync_pipeline.text.masking import MAY_HOLD_SECRET, mask, mask_json
from memsync_pipeline.warehouse.tables import KEY, Table

_UNMASKED = ("uuid", "snapshot")
"""Beside the ids. A snapshot's JSON is masked as it is written, and holds ids too."""
_JSON = ("metadata",)
_FEW = 50
"""Masking this many texts costs less than asking Polars which of them might need it."""


@cache
def _column_types(schema: Schema) -> dict[str, Any]:
    return {KEY: pl.Int64(), **{name: column.dtype.type for name, column in schema.to_schema().columns.items()}}


def table_frame(schema: Schema, table: Table) -> pl.DataFrame:
    types = _column_types(schema)
    if not table:
        return pl.DataFrame(schema=types)
    columns = table if isinstance(table, Mapping) else {name: [row.get(name) for row in table] for name in types}
    columns = {**columns, **dict(_masked(columns, types))}
    frame = pl.DataFrame([_series(name, columns[name], kind) for name, kind in types.items()])
    times = [_parsed(name, kind) for name, kind in types.items() if kind.is_temporal()]
    return frame.with_columns(times) if times else frame


def _series(name: str, values: Sequence[Any], kind: Any) -> pl.Series:
    if isinstance(kind, pl.List):
        import pyarrow as arrow  # Polars builds a list column from Python one Series at a time

        item = arrow.large_string() if kind.inner == pl.String else arrow.int64()
        return pl.Series(name, arrow.array(values, arrow.large_list(item)))
    return pl.Series(name, values, pl.String if kind.is_temporal() else kind, strict=kind != pl.Float64)


def _masked(columns: Mapping[str, Sequence[Any]], types: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """The columns that masking changes."""
    texts = {
        name: set(columns[name] if kind == pl.String else chain.from_iterable(filter(None, columns[name])))
        for name, kind in types.items()
        if kind in (pl.String, pl.List(pl.String)) and not name.endswith(("_id", "_ids")) and name not in _UNMASKED
    }
    suspects = set().union(*texts.values()) - {None}
    if len(suspects) > _FEW:
        distinct = pl.Series(list(suspects))
        suspects = set(distinct.filter(distinct.str.contains(MAY_HOLD_SECRET)))
    for name, own in texts.items():
        hide = _masked_json if name in _JSON else mask
        if changed := {text: masked for text in own & suspects if (masked := hide(text)) != text}:
            if types[name] == pl.String:
                yield name, [changed.get(text, text) for text in columns[name]]
            else:
                yield name, [items and [changed.get(text, text) for text in items] for items in columns[name]]


def _masked_json(stored: str) -> str:
    masked = mask_json(value := orjson.loads(stored))
    return stored if masked == value else orjson.dumps(masked).decode()


def _parsed(name: str, kind: Any) -> pl.Expr:
    if kind == pl.Date:
        return pl.col(name).str.head(10).str.to_date("%Y-%m-%d", strict=False)
    return pl.col(name).str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
