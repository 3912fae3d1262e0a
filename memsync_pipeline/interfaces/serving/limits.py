"""The limits that every server holds requests to."""

from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.serving.errors import TooLarge
from memsync_pipeline.model.fields import check_json, dump_json

MAX_TEXT_CHARACTERS = 100_000
MAX_OBJECT_BYTES = 256 * 1024
MAX_BLOCKS = 100
MAX_NESTING = 32
MAX_BATCH = 1000
MAX_GRAPH_DEPTH = 10


def check_text(name: str, text: str) -> str:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise TooLarge(f"{name} has {len(text):,} characters. Send at most {MAX_TEXT_CHARACTERS:,}.")
    return text


def check_count(name: str, count: int, limit: int) -> None:
    """For lists whose items take long to check: call it first."""
    if count > limit:
        raise InvalidInput(f"{name} has {count} items. Send at most {limit}.")


def check_object(name: str, value: Any) -> Any:
    """Hold `meta` or `metadata` to its size."""
    if (size := len(dump_json(value).encode())) > MAX_OBJECT_BYTES:
        raise TooLarge(f"{name} has {size:,} bytes as JSON. Send at most {MAX_OBJECT_BYTES:,}.")
    return value


def check_request(value: object) -> None:
    """Refuse deep nesting, and what JSON in UTF-8 cannot hold."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            item
            for parent in level
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if type(item) in (dict, list)
        ]
    if level:
        raise InvalidInput(f"The request is nested over {MAX_NESTING} levels deep. Flatten it.")
    check_json("request", value)
