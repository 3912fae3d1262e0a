"""Convert between messages and the why plane's JSON, whose keys the messages' fields are named after."""

from collections.abc import Mapping
from typing import Any, TypeVar

from google.protobuf.message import Message

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.serving.limits import MAX_BATCH, MAX_BLOCKS, check_count
from memsync_pipeline.interfaces.why_plane.requests import text_content, text_of
from memsync_pipeline.model.fields import dump_json, load_json
from memsync_pipeline.model.memory import ATTRIBUTES

Reply = TypeVar("Reply", bound=Message)

_EXTRA = "extra_json"
_STEERING = ATTRIBUTES.keys()
"""A record holds these under `memsync`. An archive may have brought other keys of the same names."""
_LONGEST = {"records": MAX_BATCH, "associations": MAX_BATCH, "blocks": MAX_BLOCKS}


def to_json(message: Message) -> dict[str, Any]:
    """The fields that are set."""
    fields: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.name in _LONGEST:
            check_count(field.name, len(value), _LONGEST[field.name])
        if field.name.endswith("_json"):
            parsed = load_json(field.name, value)
            if not isinstance(parsed, dict):
                raise InvalidInput(f"{field.name} must hold a JSON object.")
            fields = parsed | fields if field.name == _EXTRA else fields | {field.name.removesuffix("_json"): parsed}
        elif field.name == "text" and field.containing_oneof:
            fields["content"] = text_content(value)
        elif isinstance(value, Mapping):
            fields[field.name] = dict(value)
        else:
            items = [_value_json(field, item) for item in (value if field.is_repeated else [value])]
            fields[field.name] = items if field.is_repeated else items[0]
    return fields


def _value_json(field: Any, value: Any) -> Any:
    if field.message_type:
        return to_json(value)
    if field.enum_type:
        if value not in field.enum_type.values_by_number:
            raise InvalidInput(f"{field.name} is {value}, which {field.enum_type.name} does not have.")
        return field.enum_type.values_by_number[value].name.removeprefix(f"{field.name.upper()}_").lower()
    return value


def fill(message: Reply, fields: Mapping[str, Any]) -> Reply:
    """Set what the message has fields for. The rest goes to `extra_json`, where there is one."""
    known = message.DESCRIPTOR.fields_by_name
    if "content" in fields and "text" in known:
        fields = {name: value for name, value in fields.items() if name not in _STEERING} | fields.get("memsync", {})
        fields["text"] = text_of(fields["content"])
    extra = {}
    for name, value in fields.items():
        if f"{name}_json" in known and name != "extra":
            setattr(message, f"{name}_json", dump_json(value))
        elif name not in known or name.endswith("_json"):
            extra[name] = value
        elif value is not None:
            _set(message, known[name], value)
    if extra and _EXTRA in known:
        setattr(message, _EXTRA, dump_json(extra))
    return message


def _set(message: Message, field: Any, value: Any) -> None:
    target = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        target.update({key: item for key, item in value.items() if isinstance(item, float) and item})
    elif field.message_type and field.is_repeated:
        for item in value:
            fill(target.add(), item)
    elif field.message_type:
        fill(target, value)
    elif field.is_repeated:
        target.extend(value)
    elif field.enum_type:
        setattr(message, field.name, field.enum_type.values_by_name[f"{field.name}_{value}".upper()].number)
    else:
        setattr(message, field.name, bytes(value) if field.type == field.TYPE_BYTES else value)
