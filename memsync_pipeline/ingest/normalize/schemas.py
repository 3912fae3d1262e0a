"""The rules of the fields as pandera schemas, which find each row at fault and say why."""

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from memsync_pipeline.ingest.normalize.fields import FIELDS, Columns, Field
from memsync_pipeline.ingest.options import Kind

_IMPORTANCE_RULE = "is not between 0 and 1. Correct it or, for a scale up to 10, pass --importance-scale 10."
_GRAINS: dict[Kind, str] = {
    "memories": "One row per memory.",
    "events": "One row per step in a memory's life.",
    "recalls": "One row per time that a memory was recalled.",
}


def _column(field: Field) -> pa.Column:
    check = None
    if longest := field.longest:
        check = pa.Check.str_length(1, longest, error=f"is longer than {longest:,} characters. Shorten it.")
    elif field.choices:
        check = pa.Check.isin(field.choices, error=f"is unknown. Use one of: {', '.join(field.choices)}.")
    elif field.is_fraction:
        check = pa.Check.in_range(0, 1, error=_IMPORTANCE_RULE)
    dtype = pl.Float64 if field.is_fraction else pl.String
    return pa.Column(dtype, check, nullable=not field.required, description=field.description)


SCHEMAS: dict[Kind, pa.DataFrameSchema] = {
    kind: pa.DataFrameSchema({name: _column(field) for name, field in FIELDS[kind].items()}, description=grain)
    for kind, grain in _GRAINS.items()
}


def failures(kind: Kind, columns: Columns) -> dict[int, str]:
    schema = SCHEMAS[kind]
    types = {name: column.dtype.type for name, column in schema.columns.items()}
    frame = pl.DataFrame(dict(zip(types, columns, strict=True)), schema=types)
    try:
        schema.validate(frame, lazy=True)
    except SchemaErrors as errors:
        reasons: dict[int, str] = {}
        for index, column, rule in errors.failure_cases.select("index", "column", "check").iter_rows():
            if rule == "not_nullable":
                rule = "is missing or empty. Fill it in, or name its column with --map."
            reasons.setdefault(index, f"{column} {rule}")
        return reasons
    return {}
