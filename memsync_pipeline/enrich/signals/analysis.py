"""The shape of `Inference.analysis`. Spans are character offsets into the memory's text, end exclusive."""

from typing import Literal, TypedDict

RiskKind = Literal[
    "health",
    "work",
    "money",
    "deadline",
    "dependency",
    "security",
    "outage",
    "legal",
    "business",
    "personal",
    "general",
]
DoubtReason = Literal["projection", "superlative", "praise", "hedge"]
Statement = Literal["reported", "guided", "hedged"]


class Risk(TypedDict):
    span: list[int]
    """The clause to quote."""
    cue: list[int]
    """The words in the clause that name the trouble."""
    kind: RiskKind
    strength: float
    """From 0.5 to 1: how likely it is that this is the owner's own, open risk, and how grave."""


class Resolution(TypedDict):
    span: list[int]
    kind: RiskKind | None
    """None where the text does not say what kind of trouble has ended."""


class Doubt(TypedDict):
    span: list[int]
    cue: list[int]
    reason: DoubtReason
    strength: float


class Analysis(TypedDict, total=False):
    """A key is absent when there is nothing to say."""

    risk: Risk
    """The strongest risk; present exactly when the memory has the `risk` signal."""
    resolves: Resolution
    doubts: list[Doubt]
    """Strongest first, one for each reason at most."""
    statement: Statement
    entities: list[str]
