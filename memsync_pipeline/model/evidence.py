"""What enrichment learns about a memory, and everything that a synthesiser may read about a scope."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.model.analysis import Analysis
from memsync_pipeline.model.corrections import Correction
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Insight, InsightKind
from memsync_pipeline.model.themes import Spike, Theme
from memsync_pipeline.model.trackers import Tracked

Strategy = Literal["importance", "topic", "recency"]
STRATEGIES: tuple[Strategy, ...] = ("importance", "topic", "recency")
SIGNALS = ("risk", "leaving", "private", "forward_looking", "promotional", "hedged", "boilerplate")
RISK_STATES = ("open", "resolved", "expired", "dismissed")
GRAVE = 0.7
"""From this severity on, a risk is shown however few share it."""

ALL_TOPICS = 0
"""The `topic_id` under which a measure is totalled over every topic."""

# Measures of the running totals. Each signal is one too, and so is "risk:<kind>".
MEMORIES = "memories"
RECALLS = "recalls"
RISKS = "risk"
UPDATED = "updated"
DEDUPLICATED = "deduplicated"
DELETED = "deleted"
UNASSESSED = "unassessed"
FIRST_PASS = "first_pass"
"""English memories that only the first pass has read."""
PRIVATE_RISK = "private_risk"
"""Private memories whose risk is open."""


class MemoryText(NamedTuple):
    """A memory's masked text, with the values that its writer gave."""

    text: str
    created_at: datetime | None = None
    content_type: str | None = None
    entities: tuple[str, ...] = ()
    key_points: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    by_owner: bool = True
    """False for a turn of the assistant's, the system's or a tool's."""
    has_status: bool = False
    """True for a decision record, which says itself whether it is superseded."""


class Passage(NamedTuple):
    """What is compared of a memory that states a fact, a risk or a fix. The table `passages` describes the fields."""

    role: str
    is_fix: bool
    text: str
    vector: bytes


class Inference(NamedTuple):
    """What enrichment infers from one memory. It depends on that memory alone."""

    importance: float
    content_type: str
    reader: str
    signals: tuple[str, ...] = ()
    assessed: bool = True
    """False where the text is not in English."""
    risk_kind: str | None = None
    severity: float = 0.0
    lasts: timedelta | None = None
    """For a risk that ends by itself: how long its user's later activity leaves it open."""
    passage: Passage | None = None
    analysis: Analysis | None = None


@dataclass(slots=True)
class Memory:
    """One live memory. Given values have already replaced inferred ones."""

    memory_id: int
    source_id: str
    user_id: str
    text: str
    created_at: datetime | None
    importance: float
    topic_id: int | None
    content_type: str
    signals: tuple[str, ...] = ()
    risk_kind: str | None = None
    assessed: bool = True
    analysis: Analysis = field(default_factory=lambda: Analysis())
    severity: float = 0.0
    risk_id: int | None = None
    risk_state: str | None = None
    resolved_by: int | None = None
    entities: tuple[str, ...] = ()
    """Only those that the writer gave, as with `key_points` and `tags`."""
    key_points: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    copies: int = 1
    """Live memories of this user with the same text, this one included."""
    strategies: tuple[Strategy, ...] = ()
    """Empty for a memory that is here because it was recalled, revised or cited by a finding."""
    recall_count: int = 0
    last_recalled_at: datetime | None = None
    update_count: int = 0
    duplicate_count: int = 0
    """`deduplicated` events from a source store: repeats that never became rows."""


class Total(NamedTuple):
    """A running total over the whole scope. Equal texts of one user count once."""

    n: int
    users: int
    first_day: date | None
    last_day: date | None


class Risk(NamedTuple):
    """One open problem. Its counts are running totals of the scope's open memories about it."""

    risk_id: int
    kind: str
    total: Total
    raised: int
    """With a user's repeats of one text."""
    leaving_users: int
    severity: float
    priority: float
    memory_ids: list[int]
    """A few to cite, the most typical first."""
    phrases: dict[str, int]
    """Names for it, the best first, each with a number of users who wrote it."""


class Series(NamedTuple):
    """A dated running total: one entry per day with activity, oldest first."""

    days: NDArray[np.int64]
    counts: NDArray[np.int64]
    user_days: NDArray[np.int64]
    squares: NDArray[np.int64]
    """The sum over users of their count that day, squared: how bursty the day was."""


@dataclass(slots=True)
class Findings:
    """Insights that the why plane draws from reasons and edges, strongest first."""

    insights: list[tuple[InsightKind, Insight]] = field(default_factory=list)
    replaced_by: dict[int, int] = field(default_factory=dict)
    """Sampled memories that an edge or a later fact supersedes, each with the id of its replacement."""

    def cited(self) -> list[int]:
        return [memory_id for _, insight in self.insights for memory_id in insight["memory_ids"]]

    def citing_only(self, memory_ids: set[int]) -> "Findings":
        return Findings(
            [(kind, insight) for kind, insight in self.insights if memory_ids.issuperset(insight["memory_ids"])],
            {old: new for old, new in self.replaced_by.items() if {old, new} <= memory_ids},
        )


@dataclass(slots=True)
class Evidence:
    """A scope at one change cursor: its bounded sample and its running totals."""

    scope: Scope
    as_of: datetime | None
    memories: list[Memory]
    """In id order."""
    totals: dict[tuple[str, int], Total]
    """By measure and topic, for `ALL_TOPICS`, the topics of `memories`, and themes with theirs. Zeros are absent."""
    series: dict[tuple[str, int], Series]
    """The same keys for `MEMORIES`, `RECALLS` and `RISKS`, over each stream's last three years."""
    topic_labels: dict[int, str] = field(default_factory=dict)
    """Topics that writers named, by id."""
    themes: list[Theme] = field(default_factory=list)
    """Largest first. The most typical memories of each that has a name are among `memories`."""
    strays: list[Theme] = field(default_factory=list)
    """Topics that are in no theme."""
    spikes: list[Spike] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    risks: list[Risk] = field(default_factory=list)
    """The leading ones, of `open_risks`."""
    open_risks: int = 0
    conflicts: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of memories that disagree about a figure or a date, the earlier first."""
    corrections: list[Correction] = field(default_factory=list)
    """The scope's and its tenant's. `themes` and `risks` already follow them."""
    hidden_topics: frozenset[int] = frozenset()
    names: list[tuple[object, ...]] = field(default_factory=list)
    """What the next refresh needs to keep the themes' titles."""
    trackers: list[Tracked] = field(default_factory=list)
    is_guarded: bool = False
    """Private memories have been taken out, and only the totals count them."""
