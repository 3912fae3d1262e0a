"""What an analyst has corrected in a scope's themes and insights."""

from dataclasses import dataclass, field
from typing import Literal

from typing_extensions import TypedDict

from memsync_pipeline.model.scope import Scope

Action = Literal["rename", "merge", "hide", "dismiss"]
MAX_TITLE_LENGTH = 80


@dataclass(slots=True)
class Correction:
    """A row of `corrections`."""

    scope_id: int
    scope: Scope
    action: Action
    correction_id: int = 0
    created_at: str = ""
    theme_ids: list[int] = field(default_factory=list)
    """Themes or topics. In a merge, the others join the first."""
    title: str | None = None
    insight_id: str | None = None
    kind: str | None = None
    memory_ids: list[int] = field(default_factory=list)
    """Those that the insight cited."""
    direction: str | None = None
    last_day: str | None = None
    """Of a trend, as it was dismissed."""
    risk_ids: list[int] = field(default_factory=list)
    """Several once another reader has grouped its memories anew."""
    watermark: int = 0
    memory_count: int = 0
    severity: float = 0.0
    is_leaving: bool = False
    """These four are what was known of a risk, against which new evidence is measured."""
    has_returned: bool = False


class ListedCorrection(TypedDict):
    """A correction as every door shows it. Undo it by its `id`."""

    id: int
    action: Action
    tenant_id: str
    user_id: str | None
    theme_ids: list[int]
    title: str | None
    insight_id: str | None
    kind: str | None
    active: bool
    """False once a dismissed risk has returned, or a theme has no memories left."""
    created_at: str
    description: str
