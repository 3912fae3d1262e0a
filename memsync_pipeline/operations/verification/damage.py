"""One thing that verification found wrong."""

from typing import Literal, NamedTuple

Check = Literal["database", "erasures", "facts", "totals", "snapshots", "citations", "links", "search", "warehouse"]


class Damage(NamedTuple):
    check: Check
    message: str
    """It names scopes, tables and files, and quotes no memory."""
