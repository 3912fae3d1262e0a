"""Field types that hold every server's requests to the same limits."""

from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.serving.errors import ProjectNamed, TooLarge
from memsync_pipeline.interfaces.serving.limits import (
    MAX_BLOCKS,
    MAX_TEXT_CHARACTERS,
    check_count,
    check_object,
    check_text,
)
from memsync_pipeline.model.fields import Storable
from memsync_pipeline.model.memory import MAX_LABEL_LENGTH, Attributes, Prose
from memsync_pipeline.model.scope import MAX_ID_LENGTH
from memsync_pipeline.model.why.content import MIB, Content
from memsync_pipeline.model.why.meta import MetaMemory

MAX_TAGS = 100

Label = Annotated[Storable, Field(max_length=MAX_ID_LENGTH)]
_Words = Annotated[Prose, Field(max_length=MAX_LABEL_LENGTH)]
Tags = Annotated[list[_Words], Field(max_length=MAX_TAGS)]
Text = Annotated[
    str, AfterValidator(partial(check_text, "The text")), Field(json_schema_extra={"maxLength": MAX_TEXT_CHARACTERS})
]
Metadata = Annotated[dict[str, Any], BeforeValidator(partial(check_object, "metadata"))]
# The why plane checks and respells meta when it stores it; here it is only measured, and described.
MetaInput = Annotated[dict[str, Any], BeforeValidator(partial(check_object, "meta"), json_schema_input_type=MetaMemory)]


def _with_few_blocks(content: Any) -> Any:
    if isinstance(content, dict) and isinstance(blocks := content.get("blocks"), list):
        check_count("content.blocks", len(blocks), MAX_BLOCKS)
    return content


def _with_bounded_text(content: Content) -> Content:
    check_text("content.summary", content.summary or "")
    size = sum(len(block.data) for block in content.blocks if block.modality in ("text", "structured"))
    if size > MIB:
        raise TooLarge(f"content has {size:,} bytes of text. Split it into records of at most 1 MiB.")
    return content


def _not_blank(content: Content) -> Content:
    """A picture may have an empty caption, and a summary may stand for the text."""
    only_text = all(block.modality == "text" for block in content.blocks)
    if only_text and not (content.text().strip() or (content.summary or "").strip()):
        raise ValueError("is blank. Give some text")
    return content


ContentInput = Annotated[
    Content, BeforeValidator(_with_few_blocks), AfterValidator(_with_bounded_text), AfterValidator(_not_blank)
]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ignored: ClassVar[tuple[str, ...]] = ("project_id", "tenant_id", "user_id")
    """Ownership comes from the key, so a body's own idea of it is dropped."""
    misplaced: ClassVar[tuple[str, ...]] = ()
    """Keys that name a user in vain. Dropping them could pool everyone's records under the default user."""

    @model_validator(mode="before")
    @classmethod
    def _without_claims(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value.get("project_id") is not None:
            raise ProjectNamed
        if any(value.get(key) is not None for key in cls.misplaced):
            raise InvalidInput("The body names a user, which it cannot on this route. Use the X-End-User-ID header.")
        return {key: item for key, item in value.items() if key not in cls.ignored}


class Deletion(Request):
    """Ignores no key: whoever sent it may have meant it to spare something."""

    ignored = ("project_id",)


class Steering(Request, Attributes):
    """What steers snapshots. Whatever is left out is inferred."""

    model_config = ConfigDict(defer_build=False)

    topic: _Words | None = None
    content_type: _Words | None = None
    tags: Tags | None = None
    metadata: Metadata | None = None
    meta: MetaInput | None = None
