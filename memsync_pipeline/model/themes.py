"""A scope's tree of themes and topics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

TWO_LEVELS = 100
"""A scope with fewer memories shows its topics as its themes."""
OTHER_TITLE = "Other"
MAX_THEMES = 12
PROMOTED_SHARE, PROMOTED_IF_ROOM = 0.02, 0.01


def is_filler(memories: int, boilerplate: int) -> bool:
    """In a topic of greetings or "nothing to remember", the memories that were not flagged are more of the same."""
    return 2 * boilerplate >= max(memories, 1)


class Name(NamedTuple):
    """What a scope calls a theme or topic."""

    title: str
    """As it stands inside a sentence. Empty if nothing is true of most of its memories."""
    shared_by: int
    """How many users are known to stand behind the title."""
    shared_title: str
    """The best that enough users stand behind under `min_users`, or else for an end user; or empty."""
    fit: float
    """The share of the memories read that the title is true of."""
    typical: list[int]
    """The most typical memories, first to last."""
    takes_article: bool = False
    """Whether its writers mostly say "the rent" or "a training run", and not "rent"."""
    shared_title_by: int = 0
    size: int = 0
    """How many memories the group had, of which these were read, and their digest."""
    read: Sequence[int] = ()
    digest: str = ""

    @property
    def is_partial(self) -> bool:
        """The title of a mixed theme names only its larger part."""
        return 0 < self.fit < 0.3

    def title_for(self, min_users: int) -> str:
        if min_users <= max(self.shared_by, 1):
            return self.title
        return "" if 0 < self.shared_title_by < min_users else self.shared_title


UNNAMED = Name("", 0, "", 0.0, [])


@dataclass(slots=True)
class Theme:
    """A parent theme, or a topic: as one of its `children`, or standing alone."""

    id: int
    memory_count: int
    user_count: int
    label: str | None = None
    """What writers, or an analyst, called it."""
    children: list["Theme"] = field(default_factory=list)
    """Largest first."""
    name: Name = UNNAMED
    merged: list[int] = field(default_factory=list)
    """Topics that an analyst merged into this one. Its counts include theirs."""

    @property
    def topic_ids(self) -> list[int]:
        return [key for child in self.children for key in child.topic_ids] or [self.id, *self.merged]

    @property
    def weight(self) -> float:
        """Size, and reach for less: what every user touched once must not outrank what many keep writing about."""
        return float(self.memory_count * self.user_count**0.25)

    def title_for(self, min_users: int) -> str:
        """Empty if it has none that so many users stand behind."""
        return self.name.title_for(1 if self.label else min_users) if self.user_count >= min_users else ""

    def with_children(self) -> Iterator["Theme"]:
        """An only child is the theme over again, and is left out."""
        yield self
        yield from self.children if len(self.children) > 1 else ()


class Tree(NamedTuple):
    """Filler, and the memories that fit no topic, are in neither list."""

    themes: list[Theme]
    """Largest first."""
    strays: list[Theme]
    """In a tenant of two levels, the topics that are in no theme."""
    size: int
    hidden: frozenset[int] = frozenset()
    """The topics that an analyst hid."""

    def merged_into(self) -> dict[int, int]:
        """For each topic that an analyst merged into another, that one."""
        topics = (topic for theme in (*self.themes, *self.strays) for topic in (theme, *theme.children))
        return {key: topic.id for topic in topics for key in topic.merged}

    def promote(self, has_title: Callable[[Theme], bool]) -> None:
        """Make themes of the larger topics of those too mixed for any title, and of strays if there is room."""
        mixed = [theme for theme in self.themes if not has_title(theme)]
        topics = (*(child for theme in mixed for child in theme.children), *self.strays)
        large = [topic for topic in topics if has_title(topic) and topic.memory_count >= PROMOTED_IF_ROOM * self.size]
        large.sort(key=lambda topic: (not topic.label, -topic.memory_count, topic.id))
        room = MAX_THEMES - len(self.themes) + len(mixed)
        for place, topic in enumerate(large):
            if place < room or (topic.memory_count >= PROMOTED_SHARE * self.size and topic not in self.strays):
                self.themes.append(topic)
        self.strays[:] = [topic for topic in self.strays if topic not in self.themes]


class Spike(NamedTuple):
    """A day on which many users wrote about one theme or topic."""

    theme_id: int
    day: date
    n: int
    total: int
    users: int
    usual_from: date
    usual_count: int
    usual_total: int
    memory_ids: list[int]
