"""Field types and error wording shared by meta and records."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from uuid_utils import uuid7

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import MAX_ID_LENGTH

MAX_NESTING = 64
MAX_STORED_NESTING = 200
"""Files and plain SQL may have stored deeper values than a single write may, and an archive must carry them."""

_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_NIL_UUID = "00000000-0000-0000-0000-000000000000"
_FRACTION = re.compile(r"(?<=\d\d:\d\d:\d\d)[.,](\d{1,9})\d*")

Model = TypeVar("Model", bound=BaseModel)


class Open(BaseModel):
    """An object that keeps the keys it does not know."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)


class Closed(BaseModel):
    """An object that refuses the keys it does not know."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


def new_uuid() -> str:
    """Version 7, so that ids rise in writing order."""
    return str(uuid7())


def is_uuid(value: str) -> bool:
    return len(value) == len(_NIL_UUID) and _UUID.fullmatch(value) is not None


def exact_time(value: object) -> str:
    """RFC 3339 in UTC. The fraction stays text, because `datetime` has no room for nanoseconds."""
    text = value.isoformat() if isinstance(value, datetime) else value
    try:
        if not isinstance(text, str):
            raise ValueError
        moment = datetime.fromisoformat(_FRACTION.sub("", text, count=1).upper())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError("is not a time. Write it like 2026-01-31T09:30:00Z") from None
    digits = match[1].rstrip("0") if (match := _FRACTION.search(text)) else ""
    fraction = "." + digits.ljust(-(-len(digits) // 3) * 3, "0") if digits else ""
    return f"{moment.replace(tzinfo=None).isoformat(timespec='seconds')}{fraction}Z"


def _reference(value: object) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str) or not 1 <= len(value) <= MAX_ID_LENGTH or "\x00" in value or value == _NIL_UUID:
        raise ValueError(f"is not an id. Give a record's UUID, or your own id of 1 to {MAX_ID_LENGTH} characters")
    return value


def _uuid(value: str) -> str:
    if not is_uuid(value):
        raise ValueError("is not a UUID. Write all 36 characters")
    return value.lower()


def _without_nul(value: str) -> str:
    if "\x00" in value:
        raise ValueError("holds a NUL character. Remove it")
    return value


Time = Annotated[str, BeforeValidator(exact_time)]
Reference = Annotated[str, BeforeValidator(_reference)]
Uuid = Annotated[str, AfterValidator(_uuid)]
Storable = Annotated[str, AfterValidator(_without_nul)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]


def check_json(name: str, value: object, levels: int = MAX_NESTING) -> None:
    """Refuse what JSON in UTF-8 cannot hold, naming the field."""
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise InvalidInput(f"{name} is not valid Unicode. Save it as UTF-8.")
    elif isinstance(value, dict | list | tuple):
        if levels < 0:
            raise InvalidInput(f"{name[:100]} is nested too deeply. Flatten it.")
        if isinstance(value, dict):
            for key, item in value.items():
                check_json(f"A key of {name}", key, levels - 1)
                check_json(f"{name}.{key}", item, levels - 1)
        else:
            for index, item in enumerate(value):
                if type(item) is not int:
                    check_json(f"{name}[{index}]", item, levels - 1)
    elif isinstance(value, float) and value - value != 0:
        raise InvalidInput(f"{name} is not a finite number. Give a number or null.")


def load_json(name: str, text: str | bytes, *, unique_keys: bool = False) -> Any:
    """`unique_keys` refuses an object that repeats a key, of whose values JSON would keep only the last."""

    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InvalidInput(f"{name} has the key {key[:100]!r} twice. Give it once.")
        return fields

    try:
        return json.loads(text, object_pairs_hook=checked if unique_keys else None)
    except InvalidInput:
        raise
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{name} is not JSON: {error.msg} at character {error.pos + 1}. Correct it.") from None
    except (ValueError, RecursionError):
        raise InvalidInput(f"{name} is not readable JSON. Check its encoding, nesting and numbers.") from None


def dump_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def validated(model: type[Model], value: object, name: str = "", *, levels: int = MAX_NESTING) -> Model:
    """Build `model`, or raise `InvalidInput` that names the first bad field and does not quote its value."""
    if isinstance(value, model):
        return value
    check_json(name or "record", value, levels)
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
    field, wording = describe_problem(problem, f"is not a known field. Use: {', '.join(model.model_fields)}")
    raise InvalidInput(f"{(name + field).lstrip('.') or 'The record'} {wording}.")


def describe_problem(problem: Mapping[str, Any], unknown_field: str) -> tuple[str, str]:
    """One of pydantic's errors as a field's path and the rest of a sentence. It never repeats the value."""
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    wordings = {"missing": "is missing. Add it", "extra_forbidden": unknown_field}
    wordings |= dict.fromkeys(("model_type", "model_attributes_type"), "must be a JSON object")
    wording = wordings.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    return path, re.sub("^(Input|String|List|Value) should", "should", wording)
