"""The fields of input rows, and the pandera schema that every batch must pass."""

from functools import cache

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from memsync_pipeline.ingest.options import Kind
from memsync_pipeline.model.memory import MEMORY_FIELDS, OWNER_FIELDS, InputField
from memsync_pipeline.model.scope import MAX_ID_LENGTH

EVENT_TYPES = ("created", "updated", "deduplicated", "deleted")

_ABOUT_A_MEMORY = {**OWNER_FIELDS, "source_id": InputField("id", "The `id` of the memory.", MAX_ID_LENGTH, True)}
_EVENT_TYPE = "`created`, `updated`, `deduplicated` or `deleted`, which deletes the memory."

FIELDS: dict[Kind, dict[str, InputField]] = {
    "memories": MEMORY_FIELDS,
    "events": {
        **_ABOUT_A_MEMORY,
        "type": InputField("label", _EVENT_TYPE, required=True),
        "at": InputField("time", "When it happened."),
    },
    "recalls": {
        **_ABOUT_A_MEMORY,
        "at": InputField("time", "When it happened."),
        "query": InputField("text", "What the user asked.", 10_000),
    },
}
"""The first three of each kind are the tenant, the user and the memory's id."""


def dtype_of(field: InputField) -> type[pl.DataType]:
    return pl.Float64 if field.kind == "share" else pl.String


def _column(name: str, field: InputField) -> pa.Column:
    check = None
    if field.longest:
        check = pa.Check.str_length(1, field.longest, error=f"is longer than {field.longest:,} characters. Shorten it.")
    elif field.kind == "share":
        advice = "Correct it or, for a scale up to 10, pass --importance-scale 10."
        check = pa.Check.in_range(0, 1, error=f"is not between 0 and 1. {advice}")
    elif name == "type":
        check = pa.Check.isin(EVENT_TYPES, error=f"is unknown. Use one of: {', '.join(EVENT_TYPES)}.")
    return pa.Column(dtype_of(field), check, nullable=not field.required, required=field.required)


@cache
def schema_of(kind: Kind) -> pa.DataFrameSchema:
    return pa.DataFrameSchema({name: _column(name, field) for name, field in FIELDS[kind].items()})


def failures(kind: Kind, frame: pl.DataFrame) -> dict[int, str]:
    """The reason for each row, by index, that breaks the schema."""
    reasons: dict[int, str] = {}
    # pandera takes 2 ms for a column, however short, and most files leave most fields empty.
    given = frame.select(name for name, field in FIELDS[kind].items() if field.required or frame[name].count())
    try:
        schema_of(kind).validate(given, lazy=True)
    except SchemaErrors as errors:
        for index, column, rule in errors.failure_cases.select("index", "column", "check").iter_rows():
            if rule == "not_nullable":
                rule = "is missing or empty. Fill it in, or name its column with --map."
            reasons.setdefault(index, f"{column} {rule}")
    return reasons
