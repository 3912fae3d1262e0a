"""The rules that input rows must meet once their values are parsed. They are also the documentation of each field."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from memsync_pipeline.ingest.options import Kind
from memsync_pipeline.model.scope import MAX_ID_LENGTH

MAX_TEXT_LENGTH = 1_000_000
MAX_LABEL_LENGTH = 200
MAX_QUERY_LENGTH = 10_000
EVENT_TYPES = ("created", "updated", "deduplicated", "deleted")


def _text(description: str, longest: int, *, required: bool = False) -> pa.Column:
    check = pa.Check.str_length(1, longest, error=f"is longer than {longest:,} characters. Shorten it.")
    return pa.Column(pl.String, check, nullable=not required, description=description)


def _parsed(description: str) -> pa.Column:
    return pa.Column(pl.String, nullable=True, description=description)


_OWNER = {
    "tenant_id": _text("The organisation or workspace. Nothing crosses tenants.", MAX_ID_LENGTH, required=True),
    "user_id": _text("The user within the tenant.", MAX_ID_LENGTH, required=True),
}
_ABOUT_A_MEMORY = {**_OWNER, "source_id": _text("The `id` of the memory.", MAX_ID_LENGTH, required=True)}
_IMPORTANCE_RULE = "is not between 0 and 1. Correct it or, for a scale up to 10, pass --importance-scale 10."

SCHEMAS: dict[Kind, pa.DataFrameSchema] = {
    "memories": pa.DataFrameSchema(
        {
            **_OWNER,
            "id": _text(
                "Your id, unique per tenant and user. A changed row with the same id is an edit.", MAX_ID_LENGTH
            ),
            "text": _text("What is remembered.", MAX_TEXT_LENGTH, required=True),
            "created_at": _parsed("When it was remembered. Undated memories count toward no trend."),
            "importance": pa.Column(
                pl.Float64,
                pa.Check.in_range(0, 1, error=_IMPORTANCE_RULE),
                nullable=True,
                description="0 is trivia, 1 is vital. Inferred if absent.",
            ),
            "topic": _text("Your label for the subject. Inferred if absent.", MAX_LABEL_LENGTH),
            "content_type": _text("Chooses the synthesis profile. Inferred if absent.", MAX_LABEL_LENGTH),
            "entities": _parsed("A list of the people, places and things named."),
            "key_points": _parsed("A list of the main statements."),
            "tags": _parsed("A list of labels."),
            "metadata": _parsed("An object of your own keys. Unknown columns are added to it."),
            "meta": _parsed("The why plane: intent, rationale, evidence, alternatives, decision and edges."),
        },
        description="One row per memory.",
    ),
    "events": pa.DataFrameSchema(
        {
            **_ABOUT_A_MEMORY,
            "type": pa.Column(
                pl.String,
                pa.Check.isin(EVENT_TYPES, error=f"is unknown. Use one of: {', '.join(EVENT_TYPES)}."),
                description="`created`, `updated`, `deduplicated` or `deleted`, which deletes the memory.",
            ),
            "at": _parsed("When it happened."),
        },
        description="One row per step in a memory's life.",
    ),
    "recalls": pa.DataFrameSchema(
        {
            **_ABOUT_A_MEMORY,
            "at": _parsed("When the memory was recalled."),
            "query": _text("What the user asked.", MAX_QUERY_LENGTH),
        },
        description="One row per time that a memory was recalled.",
    ),
}


@cache
def fields_of(kind: Kind) -> tuple[str, ...]:
    return tuple(SCHEMAS[kind].columns)


def broken_rules(kind: Kind, rows: Sequence[Sequence[Any]]) -> dict[int, str]:
    """The reason for each row, by index, that breaks the schema. Rows hold the values of `fields_of(kind)`."""
    if not rows:
        return {}
    schema = SCHEMAS[kind]
    types = {name: column.dtype.type for name, column in schema.columns.items()}
    frame = pl.DataFrame(dict(zip(types, zip(*rows, strict=True), strict=True)), schema=types)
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
