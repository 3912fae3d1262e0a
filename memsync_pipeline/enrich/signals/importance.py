"""Rate a memory from 0 to 1. Risks, decisions and deadlines start at 0.6, where a write becomes material."""

from collections.abc import Sequence

from memsync_pipeline.enrich.signals.analysis import Analysis
from memsync_pipeline.enrich.signals.sentences import Sentence
from memsync_pipeline.model.evidence import MemoryText

_FLOORS = {"decision": 0.62, "deadline": 0.62, "milestone": 0.55, "standing": 0.38}
_ORDINARY = 0.24
_ORDINARY_RANGE = 0.35


def rate(memory: MemoryText, sentences: Sequence[Sentence], analysis: Analysis) -> float:
    """`sentences` are those that are not boilerplate."""
    floor = _ORDINARY
    detail = 0.15 * len(analysis.get("entities", ())) + 0.3 * ("statement" in analysis)
    content: set[str] = set()
    is_routine = True
    for sentence in sentences:
        marks = sentence.marks
        content |= sentence.content
        if "figure" in marks or "when" in marks:
            detail += 0.15 * min(sentence.count("figure"), 3) + 0.1 * ("when" in marks)
        if not sentence.is_question:
            is_routine = is_routine and "routine" in marks
            for mark in marks.get("weight", ()):
                floor = max(floor, _FLOORS[mark.label])
    detail += len("".join(content)) / 110
    if "risk" in analysis:
        floor = max(floor, 0.35 + 0.5 * analysis["risk"]["strength"]) + 0.03 * (floor > 0.6)
    if "resolves" in analysis:
        floor = max(floor, 0.6)
    if "doubts" in analysis:
        floor = max(floor, 0.25 + 0.3 * analysis["doubts"][0]["strength"])
    if floor == _ORDINARY and is_routine:
        floor = 0.15
    return _graded(memory, floor, detail)


def rate_boilerplate(memory: MemoryText) -> float:
    return _graded(memory, 0.08, min(len(memory.text), 300) / 1000)


def rate_unread(memory: MemoryText) -> float:
    """In a language that the rules do not cover, only length and figures can be told."""
    has_figure = any(map(str.isdigit, memory.text))
    return _graded(memory, _ORDINARY, len(memory.text.encode(errors="replace")) / 130 + 0.3 * has_figure)


def _graded(memory: MemoryText, floor: float, detail: float) -> float:
    """Detail raises the floor by a bounded step, so length alone never makes a memory material."""
    step = _ORDINARY_RANGE if floor <= _ORDINARY else 0.3 * (1 - floor)
    own = floor + step * detail / (detail + 1)
    if not (memory.key_points or memory.entities or memory.tags):
        return round(own, 4)
    given = (
        0.12 * min(len(memory.key_points), 3) + 0.03 * min(len(memory.entities), 4) + 0.02 * min(len(memory.tags), 4)
    )
    return round(own + (1 - own) * given, 4)
