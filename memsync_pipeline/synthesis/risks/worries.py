"""Which risks in a sample are still open, and which memories voice the same one."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from memsync_pipeline.model.evidence import Memory, MemoryText
from memsync_pipeline.synthesis.phrases import Passage, head_noun, stem_of, stems_of
from memsync_pipeline.synthesis.sample import READ_LENGTH, Sample, in_time_order, overlap

PERSONAL_KINDS = frozenset(("health", "personal", "general", "money", "work"))
NEAR_DUPLICATE = 0.6
KEY_POINTS_READ = 20
"""Memories whose key points are searched for risks, which enrichment seeks in the text alone."""

_OUTCOME_STEMS = stems_of("resolved fixed solved closed cleared recovered restored worried concerned")

# Everyday words for a thing that got done, with the kinds of risk that they can end.
_SETTLES = {
    "paid": ("money", "deadline"),
    "repaid": ("money",),
    "renewed": ("deadline", "dependency", "security", "legal", "outage"),
    **dict.fromkeys(("approved", "signed", "granted"), ("dependency", "deadline", "legal")),
    **dict.fromkeys(("delivered", "arrived", "submitted", "finished", "completed"), ("dependency", "deadline")),
}
_CAN_BE_SETTLED = frozenset(kind for kinds in _SETTLES.values() for kind in kinds)
_SETTLED = re.compile(
    rf"(?:(?P<subject>\w+) (?:was |were |has been |have been |got )?)?\b(?P<verb>{'|'.join(_SETTLES)})\b"
)
_UNSETTLED = re.compile(r"n't\b|\b(?:not|no|never|nobody|if|once|until|when|be|half|part\w*|some|only|but|hopes?)\b|\?")

_PROPOSES = re.compile(r"\b(?:[Tt]his (?:\w+ ){1,2}(?:proposes|introduces|adds|fixes|solves)|[Ww]e propose)\b")
_STILL_OPEN = re.compile(r"\b(?:risk[sy]?|known (?:issue|bug|limitation)s?|unresolved|worr\w+)\b", re.IGNORECASE)
_OWN_TROUBLE = re.compile(r"\b(?:still|not yet|blocked|we|our|my)\b", re.IGNORECASE)
_RELEASE_NOTES = re.compile(r"change.?log|release.?notes?", re.IGNORECASE)
_DESIGNS = re.compile(r"decision|technical|design|rfc|adr", re.IGNORECASE)
LONG_DESIGN = 400
"""Characters from which a technical memory or a decision is a document rather than a note."""


@dataclass(slots=True, eq=False)
class Mention:
    """A clause that voices a risk, a doubt or a resolution."""

    memory: Memory
    span: Sequence[int]
    cue: Sequence[int]
    strength: float
    passage: Passage
    stems: frozenset[str]


class _Settlement(NamedTuple):
    memory: Memory
    thing: str
    """The stem of what it says was done."""
    kinds: tuple[str, ...]
    """Of the risks that this can end."""


class Worries:
    def __init__(self, sample: Sample, replaced: Container[int]) -> None:
        self._sample = sample
        self.open: list[Mention] = []
        self.resolved: dict[int, Mention] = {}
        """The clause that ends each resolved risk, by the id of the risk's memory."""
        self._endings = [(in_time_order(memory), memory) for memory in sample.citable if "resolves" in memory.analysis]
        self._settlements: dict[int | None, list[_Settlement]] = {}
        self._read_endings: dict[int, Mention] = {}
        for memory in (*sample.citable, *_risks_in_key_points(sample)):
            if (
                memory.risk_kind
                and memory.memory_id not in replaced
                and not _is_motive(memory)
                and not _is_relief(memory)
            ):
                risk = mention(sample, memory, memory.analysis.get("risk", {}))
                if ending := self._ending_of(risk) or self._settlement_of(risk):
                    self.resolved[memory.memory_id] = ending
                else:
                    self.open.append(risk)

    def is_back(self, resolved: Memory) -> bool:
        """Whether a resolved risk has been raised again since."""
        ending = self.resolved[resolved.memory_id]
        return any(
            in_time_order(risk.memory) > in_time_order(ending.memory) and _ends(ending, risk) for risk in self.open
        )

    def _ending_of(self, risk: Mention) -> Mention | None:
        raised = in_time_order(risk.memory)
        is_personal = risk.memory.risk_kind in PERSONAL_KINDS
        for written, memory in self._endings:
            if written > raised and (memory.user_id == risk.memory.user_id or not is_personal):
                if memory.memory_id not in self._read_endings:
                    self._read_endings[memory.memory_id] = mention(self._sample, memory, memory.analysis["resolves"])
                if _ends(self._read_endings[memory.memory_id], risk):
                    return self._read_endings[memory.memory_id]
        return None

    def _settlement_of(self, risk: Mention) -> Mention | None:
        """A later memory that the very thing was done: "paid the rent" after "cannot afford the rent"."""
        worried = risk.memory
        if worried.risk_kind not in _CAN_BE_SETTLED:
            return None
        for memory, thing, kinds in self._settlements_in(worried.topic_id):
            if (
                thing in risk.stems
                and worried.risk_kind in kinds
                and memory.user_id == worried.user_id
                and in_time_order(memory) > in_time_order(worried)
            ):
                return mention(self._sample, memory, {})
        return None

    def _settlements_in(self, topic_id: int | None) -> list[_Settlement]:
        if topic_id not in self._settlements:
            members = [memory for memory in self._sample.citable if memory.topic_id == topic_id]
            self._settlements[topic_id] = list(filter(None, map(_settlement, members)))
        return self._settlements[topic_id]


def _settlement(memory: Memory) -> _Settlement | None:
    if len(memory.text) > READ_LENGTH or memory.risk_kind or not memory.assessed:
        return None
    text = memory.text.lower()
    if _SETTLES.keys().isdisjoint(text.rstrip(".!").split()) or _UNSETTLED.search(text):
        return None
    match = _SETTLED.search(text)
    thing = match and (head_noun(text[match.end() :]) or stem_of(match["subject"] or ""))
    return _Settlement(memory, thing, _SETTLES[match["verb"]]) if match and thing else None


def _is_relief(memory: Memory) -> bool:
    """The clause that names the trouble also ends it: "the biopsy came back clear"."""
    return "resolves" in memory.analysis and memory.analysis["resolves"]["span"] == memory.analysis.get("risk", {}).get(
        "span"
    )


def _is_motive(memory: Memory) -> bool:
    """Release notes and designs describe trouble to explain its cure, unless they say that it is theirs or remains."""
    is_design = _DESIGNS.search(memory.content_type) and (
        len(memory.text) > LONG_DESIGN or _PROPOSES.search(memory.text)
    )
    if not (is_design or _RELEASE_NOTES.search(memory.content_type)):
        return False
    start, end = memory.analysis.get("risk", {}).get("span") or (0, len(memory.text))
    words = memory.text[max(0, start - 20) : end]
    return not (_STILL_OPEN.search(words) or (is_design and _OWN_TROUBLE.search(words)))


def _risks_in_key_points(sample: Sample) -> list[Memory]:
    """Stand-ins, whose text is their key points, for memories that name a risk only there."""
    noted = [memory for memory in sample.citable if memory.key_points and not memory.risk_kind]
    if not noted:
        return []
    from memsync_pipeline.enrich.signals import infer  # Slow to import, and seldom needed here.

    noted.sort(key=lambda memory: (memory.recall_count, memory.importance, memory.memory_id), reverse=True)
    noted = noted[:KEY_POINTS_READ]
    texts = [MemoryText(".\n".join(memory.key_points[:10]), content_type=memory.content_type) for memory in noted]
    return [
        replace(memory, text=text.text, risk_kind=found.risk_kind, analysis=found.analysis)
        for memory, text, found in zip(noted, texts, infer(texts), strict=True)
        if found.risk_kind
    ]


def _ends(ending: Mention, risk: Mention) -> bool:
    same_topic = ending.memory.topic_id == risk.memory.topic_id
    if not same_topic and ending.stems.isdisjoint(risk.stems):
        return False
    said, feared = ending.stems - _OUTCOME_STEMS, risk.stems - _OUTCOME_STEMS
    shared = len(said & feared)
    same_kind: bool = ending.memory.analysis.get("resolves", {}).get("kind") == risk.memory.risk_kind
    if shared >= 2:
        return shared >= (0.4 if same_topic or same_kind else 0.6) * min(len(said), len(feared))
    if shared == 1:
        return min(len(said), len(feared)) <= same_kind + same_topic + (same_kind or same_topic)
    return same_kind and same_topic and len(said) <= 1  # "Got the all-clear" names nothing.


def mention(sample: Sample, memory: Memory, found: dict[str, Any]) -> Mention:
    """From one of the clauses in a memory's `analysis`; the whole text stands in for a missing one."""
    span = found.get("span") or (0, len(memory.text))
    cue = found.get("cue") or (span[0], span[0])
    words = _part(sample, memory, span)
    passage = sample.passage(words, memory) if words else sample.opening(memory)
    return Mention(memory, span, cue, found.get("strength", 0.5), passage, sample.meaning(passage))


def _part(sample: Sample, memory: Memory, span: Sequence[int]) -> str:
    """The words of a span, or "" where they are the whole of a memory, which the sample reads only once."""
    words = memory.text[span[0] : span[1]]
    is_whole = len(memory.text) - len(words) < 2 and len(words) <= READ_LENGTH
    return "" if is_whole and memory is sample.by_id[memory.memory_id] else words[:400]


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
