"""Which risks in a sample are still open, and which memories voice the same one."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from memsync_pipeline.intelligence.synthesis.phrases import Phrase, stems_of
from memsync_pipeline.intelligence.synthesis.sample import READ_LENGTH, Sample, in_time_order, overlap
from memsync_pipeline.model.evidence import Memory, MemoryText

PERSONAL_KINDS = frozenset(("health", "personal", "money", "work"))
NEAR_DUPLICATE = 0.6
KEY_POINTS_READ = 20
"""Memories whose key points are searched for risks, which enrichment seeks in the text alone."""

_OUTCOME_STEMS = stems_of("resolved fixed solved closed cleared recovered restored worried concerned")


class Mention(NamedTuple):
    """A clause that voices a risk, a doubt or a resolution."""

    memory: Memory
    span: Sequence[int]
    cue: Sequence[int]
    strength: float
    stems: frozenset[str]
    phrases: dict[str, Phrase]


class Worries:
    def __init__(self, sample: Sample, replaced: Container[int]) -> None:
        self._sample = sample
        self.open: list[Mention] = []
        self.resolved: dict[int, Mention] = {}
        """The clause that ends each resolved risk, by the id of the risk's memory."""
        self._endings = [memory for memory in sample.citable if "resolves" in memory.analysis]
        self._read_endings: dict[int, Mention] = {}
        for memory in (*sample.citable, *_risks_in_key_points(sample)):
            if memory.risk_kind and memory.memory_id not in replaced:
                risk = mention(sample, memory, memory.analysis.get("risk", {}))
                if ending := self._ending_of(risk):
                    self.resolved[memory.memory_id] = ending
                else:
                    self.open.append(risk)

    def _ending_of(self, risk: Mention) -> Mention | None:
        raised = in_time_order(risk.memory)
        for memory in self._endings:
            someone_else = memory.user_id != risk.memory.user_id and risk.memory.risk_kind in PERSONAL_KINDS
            if in_time_order(memory) > raised and not someone_else:
                if memory.memory_id not in self._read_endings:
                    self._read_endings[memory.memory_id] = mention(self._sample, memory, memory.analysis["resolves"])
                if _ends(self._read_endings[memory.memory_id], risk):
                    return self._read_endings[memory.memory_id]
        return None


def _risks_in_key_points(sample: Sample) -> list[Memory]:
    """Stand-ins, whose text is their key points, for memories that name a risk only there."""
    noted = [memory for memory in sample.citable if memory.key_points and not memory.risk_kind]
    if not noted:
        return []
    from memsync_pipeline.intelligence.signals import infer  # Slow to import, and seldom needed here.

    noted.sort(key=lambda memory: (memory.recall_count, memory.importance, memory.memory_id), reverse=True)
    noted = noted[:KEY_POINTS_READ]
    texts = [MemoryText(".\n".join(memory.key_points[:10]), content_type=memory.content_type) for memory in noted]
    return [
        replace(memory, text=text.text, risk_kind=found.risk_kind, analysis=found.analysis)
        for memory, text, found in zip(noted, texts, infer(texts), strict=True)
        if found.risk_kind
    ]


def _ends(ending: Mention, risk: Mention) -> bool:
    said, feared = ending.stems - _OUTCOME_STEMS, risk.stems - _OUTCOME_STEMS
    shared = len(said & feared)
    same_kind: bool = ending.memory.analysis["resolves"].get("kind") == risk.memory.risk_kind
    same_topic = ending.memory.topic_id == risk.memory.topic_id
    if shared >= 2:
        return shared >= (0.4 if same_topic or same_kind else 0.6) * min(len(said), len(feared))
    if shared == 1:
        return min(len(said), len(feared)) <= same_kind + same_topic + (same_kind or same_topic)
    return same_kind and same_topic and len(said) <= 1  # "Got the all-clear" names nothing.


def mention(sample: Sample, memory: Memory, found: dict[str, Any]) -> Mention:
    """From one of the clauses in a memory's `analysis`; the whole text stands in for a missing one."""
    span = found.get("span") or (0, len(memory.text))
    cue = found.get("cue") or (span[0], span[0])
    words = memory.text[span[0] : span[1]]
    is_whole = (
        memory is sample.by_id[memory.memory_id] and len(memory.text) - len(words) < 2 and len(words) <= READ_LENGTH
    )
    reading = sample.reading(memory) if is_whole else sample.read(words[:400], memory)
    return Mention(memory, span, cue, found.get("strength", 0.5), reading.stems, reading.phrases)


def gather(mentions: Sequence[Mention], belong_together: Callable[[Mention, Mention], bool]) -> list[list[Mention]]:
    """Each mention joins the first earlier set that has a like one, so a set keeps its oldest member as it grows."""
    sets: list[list[Mention]] = []
    for new in sorted(mentions, key=lambda mention: in_time_order(mention.memory)):
        home = next((members for members in sets if any(belong_together(old, new) for old in members)), None)
        if home is None:
            sets.append([new])
        else:
            home.append(new)
    return sets


def says_the_same(first: Mention, second: Mention) -> bool:
    return overlap(first.stems, second.stems) >= NEAR_DUPLICATE or first.memory.text == second.memory.text
