"""A scope's evidence, indexed for writing about it."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property

from memsync_pipeline.intelligence.synthesis.phrases import (
    VAGUE_STEMS,
    Reading,
    could_be_name,
    read,
    stem_of,
    stem_sequence,
)
from memsync_pipeline.intelligence.synthesis.wording import without_heading
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Evidence, Memory, Total

NO_TOTAL = Total(0, 0, None, None)
READ_LENGTH = 200
"""A text's opening says what it is about, and reading no further keeps the cost flat."""

_UNDATED = datetime.min.replace(tzinfo=UTC)
_OPENING_WORD = re.compile(r"(?:The )?(\w+)")
_REPORT = re.compile("quarterly|earnings|annual|financial", re.IGNORECASE)
_ROLE_NAMES = frozenset(("user", "assistant"))


class Sample:
    def __init__(self, evidence: Evidence, min_users: int = 1) -> None:
        self.evidence = evidence
        self.is_tenant = evidence.scope.kind == "tenant"
        self.min_users = min_users if self.is_tenant else 1
        self.by_id = {memory.memory_id: memory for memory in evidence.memories}
        self.citable = [memory for memory in evidence.memories if "boilerplate" not in memory.signals]
        self.by_topic: dict[int, list[Memory]] = {}
        """The citable memories of each topic, most important first."""
        for memory in sorted(self.citable, key=lambda memory: (memory.importance, memory.memory_id), reverse=True):
            if memory.topic_id:
                self.by_topic.setdefault(memory.topic_id, []).append(memory)
        self.size = self.total(MEMORIES)
        self._sequences: dict[int, str] = {}
        self._readings: dict[int, Reading] = {}

    def total(self, measure: str, topic_id: int | None = ALL_TOPICS) -> Total:
        return NO_TOTAL if topic_id is None else self.evidence.totals.get((measure, topic_id), NO_TOTAL)

    def is_mostly_boilerplate(self, topic_id: int | None = ALL_TOPICS) -> bool:
        """Then the memories of that topic that were not flagged are probably more of the same."""
        return self.total("boilerplate", topic_id).n * 2 >= max(1, self.total(MEMORIES, topic_id).n)

    def reading(self, memory: Memory) -> Reading:
        found = self._readings.get(memory.memory_id)
        if found is None:
            found = self._readings[memory.memory_id] = self.read(_opening(memory), memory)
        return found

    def sequence(self, memory: Memory) -> str:
        """The stems of its opening in order, so that a phrase's key can be sought in it between two spaces."""
        found = self._sequences.get(memory.memory_id)
        if found is None:
            found = self._sequences[memory.memory_id] = f"{stem_sequence(_opening(memory), english=memory.assessed)} "
        return found

    def stems(self, memory: Memory) -> frozenset[str]:
        """Of the words of its opening that carry meaning, verbs included."""
        return frozenset(self.sequence(memory).split()) - self._idle_stems

    def stems_in(self, text: str, memory: Memory) -> frozenset[str]:
        """Of the words that carry meaning in a part of `memory`."""
        return frozenset(stem_sequence(without_heading(text), english=memory.assessed).split()) - self._idle_stems

    def read(self, text: str, memory: Memory) -> Reading:
        """Read a part of `memory`, leaving out the names of the scope's owners."""
        return read(without_heading(text), english=memory.assessed, skip=self._owner_stems)

    @cached_property
    def owners(self) -> dict[str, str]:
        """Users' names, where their memories keep opening with one ("Sam plans to ...") across subjects."""
        sizes = Counter(memory.user_id for memory in self.citable)
        return {
            user_id: word
            for (user_id, word), memories in self._by_opening_word.items()
            if len(memories) >= max(3, sizes[user_id] * 0.5)
            and could_be_name(word)
            and word.lower() not in _ROLE_NAMES
            and all(memory.assessed and memory.text.startswith(word) for memory in memories)
            and (word.lower() in user_id.lower() or self._is_personal(memories))
        }

    @cached_property
    def _by_opening_word(self) -> dict[tuple[str, str], list[Memory]]:
        opened: dict[tuple[str, str], list[Memory]] = {}
        for memory in self.citable:
            if match := _OPENING_WORD.match(memory.text):
                opened.setdefault((memory.user_id, match[1]), []).append(memory)
        return opened

    @cached_property
    def _idle_stems(self) -> frozenset[str]:
        return VAGUE_STEMS | self._owner_stems

    @staticmethod
    def _is_personal(memories: list[Memory]) -> bool:
        chat = sum(map(_is_chat, memories))
        return chat * 2 > len(memories) and len({memory.topic_id for memory in memories}) > 1

    @cached_property
    def _owner_stems(self) -> frozenset[str]:
        names = set(self.owners.values())
        # In a chat, "Priya" is the user "priya.nair". Elsewhere an id such as "oracle" may name a real subject.
        for (user_id, word), memories in self._by_opening_word.items():
            if word.lower() in _ROLE_NAMES or (
                user_id.lower().startswith(word.lower())
                and word.istitle()
                and any(_is_chat(memory) and memory.text.startswith(word) for memory in memories)
            ):
                names.add(word)
        return frozenset(map(stem_of, names | self._companions()))

    def _companions(self) -> set[str]:
        """People who turn up in a user's every subject, such as the other party to a chat, and so name none."""
        if not self.owners:
            return set()
        topics: dict[str, list[int | None]] = {}
        for memory in self.citable:
            for name in memory.analysis.get("entities", ()):
                topics.setdefault(name, []).append(memory.topic_id)
        return {
            name
            for name, seen in topics.items()
            if len(set(seen)) >= 4
            and len(seen) >= 0.1 * len(self.citable)
            and any(f"{name}'s" in memory.text for memory in self.citable)
        }


def _opening(memory: Memory) -> str:
    text = without_heading(memory.text)
    return text if len(text) <= READ_LENGTH else text[:READ_LENGTH].rsplit(" ", 1)[0]


def _is_chat(memory: Memory) -> bool:
    return memory.content_type in ("conversation", "meeting_notes")


def is_report(memory: Memory) -> bool:
    return _REPORT.search(memory.content_type) is not None


def in_time_order(memory: Memory) -> tuple[datetime, int]:
    return memory.created_at or _UNDATED, memory.memory_id


def count_of(memories: Iterable[Memory]) -> Total:
    """What a running total would hold for just these memories."""
    members = list(memories)
    days = [memory.created_at.date() for memory in members if memory.created_at]
    users = {memory.user_id for memory in members}
    return Total(len(members), len(users), min(days, default=None), max(days, default=None))


def repeats(memory: Memory) -> int:
    return memory.copies - 1 + memory.duplicate_count


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """The share of all their words that two texts have in common."""
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0
