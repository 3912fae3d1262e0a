"""Check a publish's frames against their pandera schemas before anyone can see them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import pandera.backends.polars.builtin_checks  # noqa: F401 (pandera registers them at the first `validate`)
import pandera.polars as pa
import polars as pl
from pandera.api.polars.types import PolarsData
from pandera.backends.polars.checks import PolarsCheckBackend

from memsync_pipeline.errors import StoreError
from memsync_pipeline.model.schemas.columns import Schema

_FEW = 1000


class _Values(NamedTuple):
    table: str
    column: pa.Column
    values: pl.Series


class Validation:
    """Columns under the same rules are checked as one, and all checks run in one query.

    `validate` makes four queries for each column, which was half the time of a small refresh.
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
                self._by_rules[rules].append(_Values(table, column, values.unique() if len(values) > _FEW else values))

    def require_valid(self) -> None:
        if not _faults(self._by_rules.values()):
            return
        for alike in self._by_rules.values():
            if faults := _faults([alike]):
                table, column, _ = next((one for one in alike if _faults([[one]])), alike[0])
                raise StoreError(
                    f"Nothing was published, because {table}.{column.name} fails the check {faults[0]}. "
                    "Run `memsync verify --repair`."
                )


def _faults(groups: Iterable[list[_Values]]) -> list[str]:
    faults, queries = [], []
    for alike in groups:
        column, values = alike[0].column, pl.concat([one.values for one in alike])
        if values.has_nulls() and not column.nullable:
            faults.append("not_nullable")
        if column.unique and values.n_unique() < len(values):
            faults.append("field_uniqueness")
        data = PolarsData(values.to_frame("value").lazy(), "value")
        for check in column.checks:
            passes = PolarsCheckBackend(check).apply(data)
            queries.append(passes.filter(~pl.first()).with_columns(fault=pl.lit(str(check.error))))
    return faults + (pl.concat(queries, parallel=False).head(1).collect()["fault"].to_list() if queries else [])
