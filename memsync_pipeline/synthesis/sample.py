"""A scope's evidence, indexed for writing about it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from operator import attrgetter

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Evidence, Memory, Total
from memsync_pipeline.synthesis.phrases import VAGUE_STEMS, Passage, Phrase, could_be_name, stem_of
from memsync_pipeline.synthesis.wording import without_heading

NO_TOTAL = Total(0, 0, None, None)
READ_LENGTH = 200
"""A text's opening says what it is about, and reading no further keeps the cost flat."""

_UNDATED = datetime.min.replace(tzinfo=UTC)
_OPENING_WORD = re.compile(r"(?:The )?(\w+)")
_REPORT = re.compile("quarterly|earnings|annual|financial", re.IGNORECASE)
_ROLE_NAMES = frozenset(("user", "assistant"))

_Opened = dict[tuple[str, str], list[Memory]]
"""Memories by their user and their first word."""


class Sample:
    def __init__(self, evidence: Evidence, min_users: int = 1) -> None:
        self.evidence = evidence
        self.is_tenant = evidence.scope.kind == "tenant"
        self.min_users = min_users if self.is_tenant else 1
        self.by_id = {memory.memory_id: memory for memory in evidence.memories}
        self.citable = [memory for memory in evidence.memories if "boilerplate" not in memory.signals]
        self.by_topic: dict[int, list[Memory]] = {}
        """The citable memories of each topic, most important first."""
        for memory in sorted(self.citable, key=attrgetter("importance", "memory_id"), reverse=True):
            if memory.topic_id:
                self.by_topic.setdefault(memory.topic_id, []).append(memory)
        self.size = self.total(MEMORIES)
        self.sizes = {topic: evidence.totals.get((MEMORIES, topic), NO_TOTAL) for topic in self.by_topic}
        self.mostly_boilerplate = {
            topic
            for (measure, topic), total in evidence.totals.items()
            if measure == "boilerplate" and total.n * 2 >= max(1, self.total(MEMORIES, topic).n)
        }
        """Topics whose memories that were not flagged are probably more of the same."""
        self.ids_by_type: dict[str, set[int]] = defaultdict(set)
        for memory in evidence.memories:
            self.ids_by_type[memory.content_type].add(memory.memory_id)

        opened = _by_opening_word(self.citable)
        self.owners = self._owners(opened)
        """Users' names, where their memories keep opening with one ("Sam plans to ...") across subjects."""
        self._owner_stems = frozenset(map(stem_of, {*self.owners.values(), *_speakers(opened)}))
        self._idle_stems = VAGUE_STEMS | self._owner_stems if self._owner_stems else VAGUE_STEMS
        self._openings: dict[int, Passage] = {}

    def total(self, measure: str, topic_id: int | None = ALL_TOPICS) -> Total:
        return NO_TOTAL if topic_id is None else self.evidence.totals.get((measure, topic_id), NO_TOTAL)

    def opening(self, memory: Memory) -> Passage:
        found = self._openings.get(memory.memory_id)
        if found is None:
            text = without_heading(memory.text)
            if len(text) > READ_LENGTH:
                text = text[:READ_LENGTH].rsplit(" ", 1)[0]
            found = self._openings[memory.memory_id] = Passage(text, memory.assessed, self._owner_stems)
        return found

    def passage(self, text: str, memory: Memory) -> Passage:
        """A part of `memory`, whose phrases leave out the names of the scope's owners."""
        return Passage(without_heading(text), memory.assessed, self._owner_stems)

    def phrases(self, memory: Memory) -> dict[str, Phrase]:
        return self.opening(memory).phrases()

    def meaning(self, passage: Passage) -> frozenset[str]:
        """The stems of its words that carry meaning, verbs included."""
        return frozenset(passage.stems) - self._idle_stems

    def stems(self, memory: Memory) -> frozenset[str]:
        return self.meaning(self.opening(memory))

    def stems_in(self, text: str, memory: Memory) -> frozenset[str]:
        return self.meaning(self.passage(text, memory))

    def _owners(self, opened: _Opened) -> dict[str, str]:
        sizes = Counter(map(attrgetter("user_id"), self.citable))
        return {
            user_id: word
            for (user_id, word), memories in opened.items()
            if len(memories) >= 3
            and len(memories) * 2 >= sizes[user_id]
            and could_be_name(word)
            and word.lower() not in _ROLE_NAMES
            and all(memory.assessed and memory.text.startswith(word) for memory in memories)
            and (word.lower() in user_id.lower() or self._is_personal(memories))
        }

    @staticmethod
    def _is_personal(memories: list[Memory]) -> bool:
        chat = sum(map(_is_chat, memories))
        return chat * 2 > len(memories) and len({memory.topic_id for memory in memories}) > 1


def _by_opening_word(memories: list[Memory]) -> _Opened:
    opened: _Opened = {}
    for memory in memories:
        if match := _OPENING_WORD.match(memory.text):
            opened.setdefault((memory.user_id, match[1]), []).append(memory)
    return opened


def _speakers(opened: _Opened) -> list[str]:
    """In a chat, "Priya" is the user "priya.nair". Elsewhere an id such as "oracle" may name a real subject."""
    return [
        word
        for (user_id, word), memories in opened.items()
        if (lower := word.lower()) in _ROLE_NAMES
        or (
            user_id.lower().startswith(lower)
            and word.istitle()
            and any(_is_chat(memory) and memory.text.startswith(word) for memory in memories)
        )
    ]


def _is_chat(memory: Memory) -> bool:
    return memory.content_type in ("conversation", "meeting_notes")


def is_report(memory: Memory) -> bool:
    return _REPORT.search(memory.content_type) is not None


def in_time_order(memory: Memory) -> tuple[datetime, int]:
    return memory.created_at or _UNDATED, memory.memory_id


def count_of(memories: Iterable[Memory]) -> Total:
    """What a running total would hold for just these memories."""
    members = list(memories)
    if len(members) == 1:
        day = members[0].created_at.date() if members[0].created_at else None
        return Total(1, 1, day, day)
    days = [memory.created_at.date() for memory in members if memory.created_at]
    users = {memory.user_id for memory in members}
    return Total(len(members), len(users), min(days, default=None), max(days, default=None))


def repeats(memory: Memory) -> int:
    return memory.copies - 1 + memory.duplicate_count


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """The share of all their words that two texts have in common."""
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0
