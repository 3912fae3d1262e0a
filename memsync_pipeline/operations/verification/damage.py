"""What the checks share."""

from typing import Literal, NamedTuple

import orjson

Check = Literal["database", "erasures", "facts", "totals", "snapshots", "citations", "links", "search", "warehouse"]


class Damage(NamedTuple):
    check: Check
    message: str
    """It names scopes, tables and files, and quotes no memory."""


def is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True
