"""What later memories do to earlier ones in a sample: replace them, resolve them or disagree with them."""

from typing import NamedTuple

from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.synthesis.sample import Sample
from memsync_pipeline.synthesis.wording import clip, marked


class Replacement(NamedTuple):
    old: Memory
    new: Memory
    current: str
    """The words of the newer memory that state the fact."""


class Resolution(NamedTuple):
    risk: Memory
    fix: Memory
    words: str
    """Those of the fix that say so."""


class Conflict(NamedTuple):
    older: Memory
    newer: Memory


class Facts:
    def __init__(self, sample: Sample) -> None:
        evidence, by_id = sample.evidence, sample.by_id
        self.replaced = {
            old: Replacement(by_id[old], by_id[new], stated(by_id[new]))
            for old, new in sorted(evidence.findings.replaced_by.items())
            if old in by_id and new in by_id
        }
        """By the id of the memory that no longer holds."""
        is_open = {(memory.user_id, memory.risk_id) for memory in evidence.memories if memory.risk_state == "open"}
        self.resolved = {
            risk.memory_id: Resolution(risk, fix, marked(fix, fix.analysis.get("resolves")))
            for risk in evidence.memories
            if (fix := by_id.get(risk.resolved_by or 0)) and (risk.user_id, risk.risk_id) not in is_open
        }
        """By the id of the risk's memory, unless that risk has come back."""
        self.conflicts = [
            Conflict(by_id[older], by_id[newer])
            for older, newer in evidence.conflicts
            if all(key in by_id and key not in self.replaced for key in (older, newer))
        ]


def stated(memory: Memory) -> str:
    """The words that state its fact."""
    passage = memory.analysis.get("passage")
    return marked(memory, passage) if passage else clip(memory.text)
