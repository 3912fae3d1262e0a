"""Feedback, which moves a memory's importance."""

from collections import Counter
from typing import Literal

from typing_extensions import TypedDict

from memsync_pipeline.interfaces.serving.deduplication import importance_of
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Store
from memsync_pipeline.store.memories import change_memory, lock_memory
from memsync_pipeline.store.records import StoredMemory

Signal = Literal["positive", "negative", "retrieved", "ignored"]
STEPS: dict[Signal, float] = {"positive": 0.1, "negative": -0.1, "retrieved": 0.02, "ignored": -0.02}
LEAST_IMPORTANCE = 0.05
RECENT_SIGNALS = 5


class FeedbackTrend(TypedDict):
    momentum: Literal["positive", "negative", "neutral"]
    consistency: float
    trend_multiplier: float
    recent_count: int


class FeedbackSummary(TypedDict):
    total_signals: int
    signal_counts: dict[str, int]
    trend: FeedbackTrend


class Feedback(TypedDict):
    memory_id: int
    signal: Signal
    importance_before: float
    importance_after: float
    adjustment: float
    influenced_ranking: bool
    summary: FeedbackSummary


def give_feedback(store: Store, scope: Scope, memory_id: int, signal: Signal, comment: str | None = None) -> Feedback:
    """Move the importance by the signal's step: up to half as far again if recent signals agree, half if they don't."""
    with store.write() as db:
        memory = lock_memory(db, scope, memory_id)
        counts, earlier = _signals_so_far(memory)
        agreement = sum(_direction(other) for other in earlier) * _direction(signal) / RECENT_SIGNALS
        multiplier = round(1 + agreement / 2, 2)
        before = importance_of(memory)
        # The floor must not let negative feedback raise a memory that a writer put below it.
        after = min(max(round(before + STEPS[signal] * multiplier, 4), min(LEAST_IMPORTANCE, before)), 1.0)
        counts[signal] += 1
        recent = [*earlier, signal][-RECENT_SIGNALS:]
        # Kept in the record, so that it is exported, deleted and erased with it, and its history holds each comment.
        kept = {"counts": dict(counts), "recent": recent, "comment": comment}
        change_memory(db, scope, memory_id, {"importance": after, "extra": {"feedback": kept}})
    balance = sum(map(_direction, recent))
    trend = FeedbackTrend(
        momentum="positive" if balance > 0 else "negative" if balance < 0 else "neutral",
        consistency=round(abs(balance) / len(recent), 2),
        trend_multiplier=multiplier,
        recent_count=len(recent),
    )
    return Feedback(
        memory_id=memory_id,
        signal=signal,
        importance_before=before,
        importance_after=after,
        adjustment=round(after - before, 4),
        influenced_ranking=after != before,
        summary=FeedbackSummary(total_signals=counts.total(), signal_counts=dict(counts), trend=trend),
    )


def _direction(signal: Signal) -> int:
    return 1 if STEPS[signal] > 0 else -1


def _signals_so_far(memory: StoredMemory) -> tuple[Counter[str], list[Signal]]:
    try:
        kept = memory.extra["feedback"]
        counts = Counter[str]({signal: int(kept["counts"][signal]) for signal in STEPS if signal in kept["counts"]})
        return counts, [signal for signal in kept["recent"] if signal in STEPS][-RECENT_SIGNALS:]
    except (KeyError, TypeError, ValueError):  # there is none yet, or an archive brought something else of that name
        return Counter(), []
