"""The fields of input rows, with the rules that their parsed values must meet. They are also their documentation."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

from memsync_pipeline.ingest.options import Kind
from memsync_pipeline.model.scope import MAX_ID_LENGTH

MAX_TEXT_LENGTH = 1_000_000
MAX_LABEL_LENGTH = 200
MAX_QUERY_LENGTH = 10_000
EVENT_TYPES = ("created", "updated", "deduplicated", "deleted")

Columns = list[list[Any]]
"""Rows, as one list of values for each field. The first three are the tenant, the user and the memory's id."""


class Field(NamedTuple):
    description: str
    longest: int | None = None
    required: bool = False
    choices: tuple[str, ...] = ()
    is_fraction: bool = False

    def admits(self, values: Sequence[Any]) -> bool:
        given = [value for value in values if value is not None]
        if self.required and len(given) < len(values):
            return False
        if self.longest:
            return all(given) and max(map(len, given), default=0) <= self.longest
        if self.choices:
            return set(given).issubset(self.choices)
        return not self.is_fraction or all(0 <= value <= 1 for value in given)


_OWNER = {
    "tenant_id": Field("The organisation or workspace. Nothing crosses tenants.", MAX_ID_LENGTH, required=True),
    "user_id": Field("The user within the tenant.", MAX_ID_LENGTH, required=True),
}
_ABOUT_A_MEMORY = {**_OWNER, "source_id": Field("The `id` of the memory.", MAX_ID_LENGTH, required=True)}

FIELDS: dict[Kind, dict[str, Field]] = {
    "memories": {
        **_OWNER,
        "id": Field("Your id, unique per tenant and user. A changed row with the same id is an edit.", MAX_ID_LENGTH),
        "text": Field("What is remembered.", MAX_TEXT_LENGTH, required=True),
        "created_at": Field("When it was remembered. Undated memories count toward no trend."),
        "importance": Field("0 is trivia, 1 is vital. Inferred if absent.", is_fraction=True),
        "topic": Field("Your label for the subject. Inferred if absent.", MAX_LABEL_LENGTH),
        "content_type": Field("Chooses the synthesis profile. Inferred if absent.", MAX_LABEL_LENGTH),
        "entities": Field("A list of the people, places and things named."),
        "key_points": Field("A list of the main statements."),
        "tags": Field("A list of labels."),
        "metadata": Field("An object of your own keys. Unknown columns are added to it."),
        "meta": Field("The why plane: intent, rationale, evidence, alternatives, decision and edges."),
    },
    "events": {
        **_ABOUT_A_MEMORY,
        "type": Field(
            "`created`, `updated`, `deduplicated` or `deleted`, which deletes the memory.",
            required=True,
            choices=EVENT_TYPES,
        ),
        "at": Field("When it happened."),
    },
    "recalls": {
        **_ABOUT_A_MEMORY,
        "at": Field("When the memory was recalled."),
        "query": Field("What the user asked.", MAX_QUERY_LENGTH),
    },
}


@cache
def fields_of(kind: Kind) -> tuple[str, ...]:
    return tuple(FIELDS[kind])


def without(columns: Columns, indexes: Collection[int]) -> Columns:
    if not indexes:
        return columns
    return [[value for index, value in enumerate(column) if index not in indexes] for column in columns]


def broken_rules(kind: Kind, columns: Columns) -> dict[int, str]:
    """The reason for each row, by index, that breaks a rule."""
    if all(field.admits(column) for field, column in zip(FIELDS[kind].values(), columns, strict=True)):
        return {}
    # pandera takes longer to import than most files take to load, so only a file with faults waits for it.
    from memsync_pipeline.ingest.normalize.schemas import failures

    return failures(kind, columns)
