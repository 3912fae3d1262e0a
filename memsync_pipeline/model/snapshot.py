"""The snapshot JSON, the same from Python, the CLI, HTTP and MCP."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from memsync_pipeline.model.scope import Scope

SCHEMA_VERSION = 1

InsightKind = str
"""A key of `INSIGHT_KINDS`."""
InsightList = Literal["themes", "trends", "risks", "skepticism_points", "trackers"]


class Kind(NamedTuple):
    """A kind of insight. Snapshots, the feed, the warehouse and every door take their lists from here."""

    key: InsightList
    """Of its list in a snapshot. Declare that in `SnapshotContent`, below."""
    heading: str
    writer: str
    """Under `synthesis`: a function of the survey and the groups that yields its points."""
    limit: int
    """How many are shown. The why plane's findings, which it bounds itself, come on top."""
    by_model: bool = False
    """A language model, if one is set, writes them in the writer's place. Its prompt must then describe them."""
    is_warning: bool = False
    """It is about the memories that it cites, where others are about a subject and cite examples."""
    by_users: bool = False
    """Those that most users share come first."""
    noun: str = ""
    """What a sentence calls one, if not by the kind's name."""


INSIGHT_KINDS = {
    "theme": Kind("themes", "Themes", "themes.points:theme_points", 13, by_model=True),
    "trend": Kind("trends", "Trends", "trends.points:trend_points", 6),
    "risk": Kind("risks", "Risks", "risks.points:risk_points", 8, by_model=True, is_warning=True),
    "skepticism": Kind(
        "skepticism_points",
        "Skepticism",
        "skepticism.points:skepticism_points",
        6,
        by_model=True,
        is_warning=True,
        by_users=True,
        noun="doubt",
    ),
    "tracker": Kind("trackers", "Trackers", "trackers.points:tracker_points", 200),
}
INSIGHT_LISTS = {name: kind.key for name, kind in INSIGHT_KINDS.items()}
WARNINGS = tuple(name for name, kind in INSIGHT_KINDS.items() if kind.is_warning)

StatementClass = Literal["reported", "guided", "hedged"]
ConfidenceLevel = Literal["high", "medium", "low"]


class Window(TypedDict):
    """A topic's part of a stream between two dates, both inclusive."""

    start: str
    end: str
    count: int
    total: int
    share: float


class Topic(TypedDict):
    """One of a theme's topics."""

    id: int
    title: str
    memory_count: int
    user_count: int


class Insight(TypedDict):
    """A theme, trend, risk, skepticism point or tracker, with the memories that it rests on."""

    id: str
    title: str
    text: str
    memory_ids: list[int]
    confidence: float
    topic_id: int | None
    memory_count: int
    user_count: int
    first_seen: str | None
    last_seen: str | None
    meta: NotRequired[dict[str, Any]]
    content_type: NotRequired[str]
    category: NotRequired[str]
    """A risk's kind, the reason for a skepticism point, or for a trend `share`, `spike` or `problems`."""
    theme_id: NotRequired[int]
    topic_ids: NotRequired[list[int]]
    """Of a theme or trend: the topics that it counts. `topic_id` is the largest."""
    children: NotRequired[list[Topic]]
    risk_id: NotRequired[int]
    """As in the warehouse's `memories`."""
    severity: NotRequired[float]
    leaving_user_count: NotRequired[int]
    tracker: NotRequired[str]
    """The tracker's name."""
    statement: NotRequired[StatementClass]
    confidence_level: NotRequired[ConfidenceLevel]
    direction: NotRequired[Literal["rising", "falling", "new"]]
    stream: NotRequired[Literal["memories", "recalls"]]
    previous_window: NotRequired[Window]
    current_window: NotRequired[Window]


class Statements(TypedDict):
    """A report's leading statements of one class, and how far that class can be trusted."""

    statement: StatementClass
    confidence_level: ConfidenceLevel
    confidence: float
    text: str
    memory_ids: list[int]
    sampled_count: int


class CitedMemory(TypedDict):
    memory_id: int
    source_id: str
    excerpt: str
    created_at: str | None


class ProfileResult(TypedDict):
    """How one content type's part of the sample met its profile."""

    profile: str
    memory_count: int
    min_risks: int
    min_skepticism_points: int
    risks: int
    skepticism_points: int
    low_confidence: bool


class SnapshotContent(TypedDict):
    """The part of a snapshot that synthesis writes. `version` rises when it changes."""

    as_of: str | None
    synthesiser: str
    summary: str
    memory_count: int
    user_count: int
    themes: list[Insight]
    trends: list[Insight]
    risks: list[Insight]
    skepticism_points: list[Insight]
    trackers: list[Insight]
    open_risk_count: int
    """How many `risks` would hold if it were not cut."""
    statements: list[Statements]
    memory_ids: list[int]
    memories: list[CitedMemory]
    resolved_memory_ids: list[int]
    """Sampled memories whose risk a later memory resolves."""
    confidence: float
    confidence_parts: dict[str, float]
    low_confidence: bool
    profiles: dict[str, ProfileResult]
    not_assessed: dict[str, str]
    """Insight lists that could not be judged, each with the reason."""


class Snapshot(SnapshotContent):
    """What is true across a user's or a tenant's memories."""

    schema_version: int
    scope: Literal["user", "tenant"]
    tenant_id: str
    user_id: str | None
    version: int
    watermark: int
    computed_at: str
    slice: NotRequired[dict[str, Any]]
    """Only in a slice's snapshot: its `where`, `from` and `to`."""


def each_insight(content: Mapping[str, Any]) -> Iterator[tuple[InsightKind, Insight]]:
    """A snapshot's insights with their kinds. One that was stored before a kind existed has no list of it."""
    return ((kind, insight) for kind, name in INSIGHT_LISTS.items() for insight in content.get(name, ()))


def insight_id(scope: Scope, kind: InsightKind, *subject: str | int | None) -> str:
    """An opaque id that depends on what the insight is about, not on its wording or its citations."""
    # No id can hold NUL, so different scopes never join to the same key.
    key = "\x00".join((scope.tenant_id, scope.user_id or "", kind, *map(str, subject)))
    return hashlib.blake2b(key.encode(), digest_size=10).hexdigest()
