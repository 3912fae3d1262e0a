"""What the reader marked in a memory. A span is a pair of offsets into the masked text, the end exclusive."""

from typing import Literal, NotRequired, TypedDict

from memsync_pipeline.model.snapshot import StatementClass

DoubtReason = Literal["projection", "superlative", "unsourced_figure", "praise", "promise", "hedge"]


class Marked(TypedDict):
    span: list[int]
    """A sentence."""


class RiskMark(Marked):
    cue: list[int]
    """The words in it that name the trouble."""
    trouble: str
    subject: str
    """What the sentence is about, or ""."""
    strength: float
    """The probability that this is the owner's own, open risk."""
    clarity: float
    """The probability that `trouble` is the right words."""
    key_point: NotRequired[int]
    """The spans are in this key point, since the text names no risk."""


class Doubt(Marked):
    reason: DoubtReason
    strength: float
    subject: str
    """The doubtful figure, or what the sentence is about, or ""."""


class Analysis(TypedDict, total=False):
    """A key is absent when there is nothing to say."""

    subjects: list[str]
    """Noun phrases that say what it is about, the likeliest first."""
    labels: list[str]
    """`standing` (a fact that holds until it is changed), `decision`, or `not_the_owners` (an assistant's turn)."""
    has_status: bool
    """It says itself whether it is superseded, so no other memory is taken to replace it."""
    risk: RiskMark
    """The gravest; present exactly when the memory has the `risk` signal."""
    resolves: Marked
    """Says that a trouble has ended."""
    plan: Marked
    """A plan or decision with a date."""
    passage: Marked
    """What is compared with the user's other memories, if that is not the whole text."""
    doubts: list[Doubt]
    """Strongest first, one for each reason at most."""
    statement: StatementClass
