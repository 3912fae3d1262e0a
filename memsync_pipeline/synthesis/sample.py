"""A scope's evidence, indexed for writing about it."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from operator import attrgetter

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Evidence, Memory, Total
from memsync_pipeline.model.themes import is_filler

NO_TOTAL = Total(0, 0, None, None)

_UNDATED = datetime.min.replace(tzinfo=UTC)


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
        self.mostly_boilerplate = {
            topic
            for (measure, topic), total in evidence.totals.items()
            if measure == "boilerplate" and is_filler(self.total(MEMORIES, topic).n, total.n)
        }
        self.ids_by_type: dict[str, set[int]] = defaultdict(set)
        for memory in evidence.memories:
            self.ids_by_type[memory.content_type].add(memory.memory_id)

    def total(self, measure: str, topic_id: int | None = ALL_TOPICS) -> Total:
        return NO_TOTAL if topic_id is None else self.evidence.totals.get((measure, topic_id), NO_TOTAL)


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
