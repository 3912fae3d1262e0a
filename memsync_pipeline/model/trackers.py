"""Trackers as every door shows them."""

from typing import Literal, NamedTuple

from typing_extensions import TypedDict

MAX_TRACKERS = 200
"""Of one tenant."""
MAX_EXAMPLES = 50
MAX_QUESTION_LENGTH = 1000
MAX_PAGE = 1000
TRACKED = "tracker:"


def measure_of(tracker_id: int) -> str:
    """Under which the running totals count its matches."""
    return f"{TRACKED}{tracker_id}"


class Tracked(NamedTuple):
    """A tracker as evidence. The scope's totals count its matches."""

    tracker_id: int
    name: str
    question: str
    spans: dict[int, tuple[int, int]]
    """The matches to cite, the newest first, each with the words that match."""
    best_score: float


class Tracker(TypedDict):
    """A standing question, and how often a scope's memories answer it. A user's equal texts count once."""

    name: str
    question: str
    examples: list[str]
    counter_examples: list[str]
    memory_count: int
    user_count: int
    first_seen: str | None
    last_seen: str | None
    complete: bool
    """False while part of the past is unread."""
    cutoff: float | None
    below_floor: bool
    """Fewer than `min_users` users match, perhaps none, so the counts are withheld and read 0."""


class Match(TypedDict):
    memory_id: int
    source_id: str
    user_id: str
    created_at: str | None
    score: float
    quote: str
    verdict: Literal["right", "wrong"] | None


class MatchPage(TypedDict):
    matches: list[Match]
    next: str | None
    """Pass it as `after` for the next page."""


class Week(TypedDict):
    week: str
    """Its Monday."""
    memory_count: int


class TrackerTrend(TypedDict):
    direction: Literal["rising", "falling", "steady"] | None
    """None where the dates cannot tell."""
    text: str


class MatchingUser(TypedDict):
    user_id: str
    memory_count: int
    last_seen: str | None


class TrackerReport(Tracker):
    weeks: list[Week]
    trend: TrackerTrend
    users: list[MatchingUser]
    """The most matches first."""
    quotes: list[Match]
    borderline: list[Match]
    """The memories just above and below the cut-off, of which a verdict teaches most."""
    withheld_count: int
    """Matches that are private or not in English. They are counted, but neither they nor their users are listed."""
