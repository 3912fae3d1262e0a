"""The one definition of a memory's fields, for files, servers, the dream tick and archives."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.fields import Closed, Share, Storable
from memsync_pipeline.model.scope import MAX_ID_LENGTH
from memsync_pipeline.model.unicode import stored_text

MAX_TEXT_LENGTH = 1_000_000
MAX_LABEL_LENGTH = 200


def _normalized(value: str) -> str:
    try:
        return stored_text(value)
    except InvalidInput as error:
        raise ValueError(str(error).rstrip(".")) from None  # pydantic adds the field's name


Prose = Annotated[Storable, AfterValidator(_normalized)]
ListItem = Annotated[str, AfterValidator(_normalized)]
FieldKind = Literal["id", "text", "label", "time", "share", "list", "sentences", "object", "meta"]
"""`sentences` is a list whose items may hold commas."""


@dataclass(frozen=True)
class InputField:
    kind: FieldKind
    description: str
    longest: int | None = None
    required: bool = False

    @property
    def is_list(self) -> bool:
        return self.kind in ("list", "sentences")


class Attributes(Closed):
    """What a writer may say about a memory. What is left out is inferred."""

    # To add an input field, append it here, and call `add_input_field` in a migration.
    importance: Annotated[Share | None, InputField("share", "0 is trivia, 1 is vital. Inferred if absent.")] = None
    topic: Annotated[
        Prose | None, InputField("label", "Your label for the subject. Inferred if absent.", MAX_LABEL_LENGTH)
    ] = None
    content_type: Annotated[
        Prose | None, InputField("label", "Chooses the synthesis profile. Inferred if absent.", MAX_LABEL_LENGTH)
    ] = None
    entities: Annotated[list[ListItem] | None, InputField("list", "A list of the people, places and things named.")] = (
        None
    )
    key_points: Annotated[list[ListItem] | None, InputField("sentences", "A list of the main statements.")] = None
    tags: Annotated[list[ListItem] | None, InputField("list", "A list of labels.")] = None


ATTRIBUTES: dict[str, InputField] = {name: field.metadata[0] for name, field in Attributes.model_fields.items()}

OWNER_FIELDS = {
    "tenant_id": InputField("id", "The organisation or workspace. Nothing crosses tenants.", MAX_ID_LENGTH, True),
    "user_id": InputField("id", "The user within the tenant.", MAX_ID_LENGTH, True),
}
CONTENT_FIELDS = {
    "text": InputField("text", "What is remembered.", MAX_TEXT_LENGTH, True),
    "created_at": InputField("time", "When it was remembered. Undated memories count toward no trend."),
    **ATTRIBUTES,
    "metadata": InputField("object", "An object of your own keys. Unknown columns are added to it."),
    "meta": InputField("meta", "The why plane: intent, rationale, evidence, alternatives, decision and edges."),
}
"""Each has a column of its name in `memories`."""

MEMORY_FIELDS = {
    **OWNER_FIELDS,
    "id": InputField(
        "id", "Your id, unique per tenant and user. A changed row with the same id is an edit.", MAX_ID_LENGTH
    ),
    **CONTENT_FIELDS,
}
"""An input row. The order is that of the values in a loaded row's stored hash."""
