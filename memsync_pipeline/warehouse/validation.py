"""Check a publish's frames against their pandera schemas before anyone can see them."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError

from memsync_pipeline.errors import StoreError
from memsync_pipeline.model.schemas.columns import Schema


class _Values(NamedTuple):
    table: str
    column: pa.Column
    values: pl.Series


class Validation:
    """Columns under the same rules are checked as one, since pandera spends milliseconds on each, however short.

    Table by table, refreshing and publishing one user takes 2.7 times the CPU time.
    """

    def __init__(self) -> None:
        self._by_rules: dict[Hashable, list[_Values]] = defaultdict(list)

    def add(self, table: str, schema: Schema, frame: pl.DataFrame) -> None:
        """The frame was made with the schema's types."""
        for name, column in schema.to_schema().columns.items():
            values = frame[name]
            if column.unique:
                self._by_rules[table, name].append(_Values(table, column, values))
            elif column.checks or (values.has_nulls() and not column.nullable):
                rules = str(values.dtype), column.nullable, *(check.error or id(check) for check in column.checks)
                self._by_rules[rules].append(_Values(table, column, values.unique()))

    def require_valid(self) -> None:
        for alike in self._by_rules.values():
            if fault := _fault(alike):
                table, column, _ = next((one for one in alike if _fault([one])), alike[0])
                raise StoreError(
                    f"Nothing was published, because {table}.{column.name} fails the check {fault}. "
                    "Run `memsync verify --repair`."
                )


def _fault(alike: list[_Values]) -> str | None:
    column = alike[0].column
    try:
        column.validate(pl.concat([one.values for one in alike]).to_frame(column.name))
    except SchemaError as error:
        return str(getattr(error.check, "error", error.check))  # pandera's own message quotes the values
    return None
