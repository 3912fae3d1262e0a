"""What can be told from one memory alone: its signals, importance, content type and entities."""

import re
from collections.abc import Sequence
from typing import Any

from memsync_pipeline.model.evidence import Inference, MemoryText

_CUES = {
    "risk": re.compile(r"\b(?:risk|delay|outage|declin|worr|lost|blocked|injur|overdue|fail)\w*", re.I),
    "forward_looking": re.compile(r"\b(?:will|expects?|plans? to)\b", re.I),
    "promotional": re.compile(r"\b(?:best|revolutionary|world-class|unmatched)\b", re.I),
    "hedged": re.compile(r"\b(?:might|maybe|perhaps|possibly)\b", re.I),
    "boilerplate": re.compile(r"^(?:ok|thanks|thank you|hello|good morning)\b", re.I),
}


def infer(memories: Sequence[MemoryText]) -> list[Inference]:
    """One inference per memory, each depending on that memory alone."""
    return [_infer(memory) for memory in memories]


def _infer(memory: MemoryText) -> Inference:
    found = {signal: match for signal, cue in _CUES.items() if (match := cue.search(memory.text))}
    analysis: dict[str, Any] = {}
    importance = 0.1 if "boilerplate" in found else 0.3 + min(len(memory.text), 200) / 1000
    if risk := found.get("risk"):
        importance += 0.3
        analysis["risk"] = {"span": [0, len(memory.text)], "cue": list(risk.span()), "kind": "work", "strength": 0.6}
    return Inference(
        importance, memory.content_type or "conversation", tuple(found), "work" if risk else None, True, analysis
    )
