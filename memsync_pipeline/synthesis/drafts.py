"""What a synthesiser writes for one group, before the merge."""

from dataclasses import dataclass, field
from typing import Any

from memsync_pipeline.model.evidence import Total
from memsync_pipeline.model.snapshot import InsightKind
from memsync_pipeline.synthesis.routing import Group

BUILTIN = "builtin"


@dataclass
class Point:
    """An insight in draft. Assembly gives it its id, counts, dates and meta."""

    kind: InsightKind
    subject: tuple[str | int | None, ...]
    """What it is about. The id derives from this, and points with the same subject merge."""
    title: str
    text: str
    memory_ids: list[int]
    """The most telling first."""
    confidence: float
    rationale: str
    """How it was derived, with no words from a memory."""
    topic_id: int | None = None
    total: Total | None = None
    """The running total that counts it. Without one, the cited memories are counted."""
    strength: float = 0.0
    """Orders the points of one kind; ties keep the draft's order."""
    unquoted: tuple[str, str] | None = None
    """A title and a text that are safe under `min_users`. A point without them is withheld there."""
    quotes: dict[int, str] = field(default_factory=dict)
    """The clause that matters in each cited memory; it becomes the excerpt."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further keys of the insight, such as a trend's windows."""
    name: str = ""
    """How the built-in summary refers to it."""


@dataclass(slots=True)
class Draft:
    group: Group
    points: list[Point]
    summary: str = ""
    """Left empty, assembly writes the summary from the insights."""
    synthesiser: str = BUILTIN
