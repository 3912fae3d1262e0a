"""A publish is held to its tables' schemas."""

import pandera.polars as pa
import polars as pl
import pytest

from memsync_pipeline.errors import StoreError
from memsync_pipeline.warehouse.validation import Validation


class Scores(pa.DataFrameModel):
    id: int = pa.Field(unique=True)
    kind: str = pa.Field(isin=["a", "b"])
    share: float = pa.Field(ge=0, le=1, nullable=True)
    weight: float = pa.Field(ge=0, le=1, nullable=True)


@pytest.mark.parametrize(("column", "value"), [("id", 1), ("kind", "c"), ("kind", None), ("weight", 1.5)])
def test_a_value_that_breaks_its_schema_stops_the_publish(column, value):
    good = {"id": 1, "kind": "a", "share": None, "weight": 1.0}
    validation = Validation()
    validation.add("scores", Scores, pl.DataFrame([good], schema_overrides={"share": pl.Float64}))
    validation.require_valid()

    types = {"kind": pl.String, "share": pl.Float64}
    validation.add("scores", Scores, pl.DataFrame([good | {"id": 2, column: value}], schema_overrides=types))
    with pytest.raises(StoreError, match=f"scores.{column} fails"):
        validation.require_valid()
