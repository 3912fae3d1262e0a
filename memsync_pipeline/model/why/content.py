"""A record's content blocks, and the text that the pipeline reads from them."""

import base64
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema, model_validator

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.fields import Open, check_json, dump_json, load_json
from memsync_pipeline.model.unicode import check_marks, normalize

Modality = Literal["text", "image", "audio", "video", "structured", "spatial", "temporal", "interoceptive"]

MIB = 1024 * 1024
MAX_BLOCK_BYTES = {"image": 10 * MIB, "audio": 50 * MIB, "video": 50 * MIB}
"""Every other modality may have one MiB."""

_PLAIN_BLOCK = {"modality": "text", "format": "text/plain"}


class ContentTooLarge(InvalidInput):
    """A content block is over its modality's limit."""


def _byte_values(value: object) -> bytes:
    try:
        if isinstance(value, list | bytes):
            return bytes(value)
    except (TypeError, ValueError):
        pass
    raise ValueError("must be a list of byte values, each from 0 to 255")


ByteValues = Annotated[
    bytes,
    BeforeValidator(_byte_values),
    PlainSerializer(lambda data: list(data), when_used="json"),
    WithJsonSchema({"type": "array", "items": {"type": "integer", "minimum": 0, "maximum": 255}}),
]
"""Bytes, which JSON spells as a list of numbers."""


class Block(Open):
    modality: Modality
    format: str
    data: ByteValues
    embedding: Annotated[list[float], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _readable(self) -> Self:
        try:
            if self.modality == "text":
                self.data.decode()
            elif self.modality == "structured":
                check_json("data", load_json("data", self.data))
        except ValueError:
            raise ValueError(f"has data that is not {'UTF-8' if self.modality == 'text' else 'JSON'}") from None
        return self


class Content(Open):
    blocks: list[Block] = Field(min_length=1)
    summary: str | None = None

    @classmethod
    def of_text(cls, text: str, summary: str | None = None) -> Self:
        return cls(blocks=[Block(modality="text", format="text/plain", data=text.encode())], summary=summary)

    def text(self) -> str:
        """The text and structured blocks, normalised; failing those, the summary or the modalities' names."""
        return normalize(self.written_text())

    def written_text(self) -> str:
        lines: list[str] = []
        for block in self.blocks:
            if block.modality == "text":
                lines.append(block.data.decode())
            elif block.modality == "structured":
                lines.extend(_flattened(load_json("data", block.data)))
        if not lines:
            lines = [self.summary or " ".join(f"[{block.modality}]" for block in self.blocks)]
        return "\n".join(lines).replace("\x00", "\ufffd")

    def check_limits(self) -> None:
        for index, block in enumerate(self.blocks):
            if len(block.data) > (limit := MAX_BLOCK_BYTES.get(block.modality, MIB)):
                raise ContentTooLarge(
                    f"content.blocks[{index}] has {len(block.data):,} bytes of {block.modality}. "
                    f"Split it into records of at most {limit // MIB} MiB."
                )
        check_marks(self.written_text(), "content")

    def packed(self) -> dict[str, Any]:
        """What must be stored beside `text()` to get this content back. Empty for one block of plain text."""
        fields = self.model_dump(exclude_defaults=True)
        blocks = fields["blocks"]
        if len(blocks) == 1 and blocks[0]["modality"] == "text" and blocks[0]["data"] == self.text().encode():
            del blocks[0]["data"]
        for block in blocks:
            if "data" in block:
                block["data"] = base64.b64encode(block["data"]).decode()
        if blocks == [_PLAIN_BLOCK]:
            del fields["blocks"]
        return fields

    @classmethod
    def unpacked(cls, text: str, packed: Any) -> Self:
        """The reverse of `packed`. If the text has been edited since, it replaces the blocks that it came from."""
        try:
            blocks = [
                block | {"data": base64.b64decode(block["data"]) if "data" in block else text.encode()}
                for block in packed.get("blocks", [_PLAIN_BLOCK])
            ]
            content = cls.model_validate(packed | {"blocks": blocks})
        except (AttributeError, TypeError, ValueError):
            return cls.of_text(text)
        if content.text() != normalize(text):
            others = [block for block in content.blocks if block.modality not in ("text", "structured")]
            content.blocks = cls.of_text(text).blocks + others
        return content


def _flattened(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:
            yield from _flattened(item, path)
    else:
        shown = value if isinstance(value, str) else dump_json(value)
        yield f"{path}: {shown}" if path else shown
