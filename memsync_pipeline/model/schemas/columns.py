"""The parts that table schemas are written with. Every column has a description."""

from typing import Annotated, Any, TypeAlias

import pandera.polars as pa
import polars as pl

Schema: TypeAlias = type[pa.DataFrameModel]
Timestamp: TypeAlias = Annotated[pl.Datetime, "us", "UTC"]
TextList: TypeAlias = Annotated[pl.List, pl.String]
IdList: TypeAlias = Annotated[pl.List, pl.Int64]


def column(description: str, **checks: Any) -> Any:
    return pa.Field(description=description, **checks)


def optional(description: str, **checks: Any) -> Any:
    return pa.Field(description=description, nullable=True, **checks)
