"""Rate a memory from 0 to 1. Risks, fixes, decisions and dated plans start at 0.6, where a write becomes material."""

from collections.abc import Sequence

from memsync_pipeline.enrich.signals.sentences import Sentence
from memsync_pipeline.model.analysis import Analysis
from memsync_pipeline.model.evidence import MemoryText

_ORDINARY = 0.24
_ORDINARY_RANGE = 0.35


def rate(memory: MemoryText, sentences: Sequence[Sentence], analysis: Analysis, severity: float) -> float:
    """`sentences` are those that are not boilerplate."""
    labels = analysis.get("labels", ())
    floors = (
        (0.58 + 0.3 * severity, "risk" in analysis),
        (0.62, "decision" in labels or "plan" in analysis),
        (0.6, "resolves" in analysis),
        (0.38, "standing" in labels),
        (
            0.25 + 0.3 * max((doubt["strength"] for doubt in analysis.get("doubts", ())), default=0),
            "doubts" in analysis,
        ),
        (_ORDINARY, not all(sentence.text.endswith("?") for sentence in sentences)),
    )
    floor = max((floor for floor, applies in floors if applies), default=0.15)
    return _graded(memory, floor, _detail(" ".join(sentence.text for sentence in sentences)))


def rate_boilerplate(memory: MemoryText) -> float:
    return _graded(memory, 0.08, min(len(memory.text), 300) / 1000)


def rate_unread(memory: MemoryText) -> float:
    return _graded(memory, _ORDINARY, _detail(memory.text))


def _detail(text: str) -> float:
    return len(text.encode(errors="replace")) / 150 + 0.3 * any(map(str.isdigit, text))


def _graded(memory: MemoryText, floor: float, detail: float) -> float:
    """Detail raises the floor by a bounded step, so length alone never makes a memory material."""
    step = _ORDINARY_RANGE if floor <= _ORDINARY else 0.25 * (1 - floor)
    own = floor + step * detail / (detail + 1)
    given = (
        0.12 * min(len(memory.key_points), 3) + 0.03 * min(len(memory.entities), 4) + 0.02 * min(len(memory.tags), 4)
    )
    return round(own + (1 - own) * given, 4)
