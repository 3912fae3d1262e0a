"""Rows from the store as a Polars frame with its table's types."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import polars as pl

from memsync_pipeline.model.columns import Schema
from memsync_pipeline.warehouse.tables import KEY, Table


@cache
def _column_types(schema: Schema) -> dict[str, Any]:
    return {KEY: pl.Int64(), **{name: column.dtype.type for name, column in schema.to_schema().columns.items()}}


def table_frame(schema: Schema, table: Table) -> pl.DataFrame:
    types = _column_types(schema)
    if not table:
        return pl.DataFrame(schema=types)
    columns = table if isinstance(table, Mapping) else {name: [row.get(name) for row in table] for name in types}
    frame = pl.DataFrame([_series(name, columns[name], kind) for name, kind in types.items()])
    times = [_parsed(name, kind) for name, kind in types.items() if kind.is_temporal()]
    return frame.with_columns(times) if times else frame


def _series(name: str, values: Sequence[Any], kind: Any) -> pl.Series:
    if isinstance(kind, pl.List):
        import pyarrow as arrow  # Polars builds a list column from Python one Series at a time

        item = arrow.large_string() if kind.inner == pl.String else arrow.int64()
        return pl.Series(name, arrow.array(values, arrow.large_list(item)))
    return pl.Series(name, values, pl.String if kind.is_temporal() else kind, strict=kind != pl.Float64)


def _parsed(name: str, kind: Any) -> pl.Expr:
    if kind == pl.Date:
        return pl.col(name).str.head(10).str.to_date("%Y-%m-%d", strict=False)
    return pl.col(name).str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
