"""Feedback and relations: changes that build on what a memory already holds."""

import hashlib
from collections import Counter
from typing import Any, Literal

from typing_extensions import TypedDict

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.serving.adding import importance_of
from memsync_pipeline.interfaces.serving.refusals import check_object
from memsync_pipeline.model.fields import exact_time
from memsync_pipeline.model.meta import Relation, has_reasons
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import now
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.memories import change_memory, find_memory
from memsync_pipeline.store.records import StoredMemory

Signal = Literal["positive", "negative", "retrieved", "ignored"]
STEPS: dict[Signal, float] = {"positive": 0.1, "negative": -0.1, "retrieved": 0.02, "ignored": -0.02}
LEAST_IMPORTANCE = 0.05
RECENT_SIGNALS = 5

ClientRelation = Literal["similar", "continuation", "references", "detail_of", "extends", "summary_of", "contradiction"]
META_RELATIONS: dict[str, Relation] = {
    "similar": "context_of",
    "continuation": "context_of",
    "references": "context_of",
    "detail_of": "explains",
    "extends": "derived_from",
    "summary_of": "derived_from",
    "contradiction": "contradicts",
}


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


class Related(TypedDict):
    id: int
    from_memory_id: int
    to_memory_id: int
    relationship_type: str
    relation: str
    confidence: float
    metadata: dict[str, Any] | None
    created_at: str


def _locked(db: Db, scope: Scope, memory_id: int) -> StoredMemory:
    find_memory(db, scope, memory_id)  # another's memory is not ours to lock
    db.first("SELECT 1 FROM memories WHERE memory_id = :id" + db.locking("UPDATE"), id=memory_id)
    return find_memory(db, scope, memory_id)


def give_feedback(store: Store, scope: Scope, memory_id: int, signal: Signal, comment: str | None = None) -> Feedback:
    """Move the importance by the signal's step: up to half as far again if recent signals agree, half if they don't."""
    with store.write() as db:
        memory = _locked(db, scope, memory_id)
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


def relate(
    store: Store,
    scope: Scope,
    from_id: int,
    to_id: int,
    kind: ClientRelation | Relation,
    confidence: float | None = None,
    metadata: dict[str, Any] | None = None,
) -> Related:
    """Add an edge to the first memory's meta. Sending the same relation again replaces it, and keeps its id."""
    if from_id == to_id:
        raise InvalidInput("to_memory_id is the memory itself. Name another one.")
    relation = META_RELATIONS.get(kind, kind)
    with store.write() as db:
        source, target = _locked(db, scope, from_id), find_memory(db, scope, to_id)
        meta = source.meta if has_reasons(source.meta) else {}
        edges = list(meta.get("context_edges", ()))
        same = next((edge for edge in edges if _names(edge) == (None, target.uuid, kind)), None)
        created_at = (same or {}).get("created_at") or exact_time(now())
        given = {
            "confidence": confidence,
            "metadata": metadata,
            "relationship_type": kind if kind != relation else None,
        }
        edge: dict[str, Any] = (same or {}) | {"target_id": target.uuid, "relation": relation, "created_at": created_at}
        edge |= {name: value for name, value in given.items() if value is not None}
        edges = [edge if other is same else other for other in edges] if same else [*edges, edge]
        change_memory(db, scope, from_id, {"meta": check_object("meta", meta | {"context_edges": edges})})
    digest = hashlib.blake2b(f"{source.uuid} {target.uuid} {kind}".encode(), digest_size=6).digest()
    return Related(
        id=int.from_bytes(digest) + 1,
        from_memory_id=from_id,
        to_memory_id=to_id,
        relationship_type=kind,
        relation=relation,
        confidence=edge.get("confidence", 1.0),
        metadata=metadata,
        created_at=created_at,
    )


def _names(edge: dict[str, Any]) -> tuple[Any, ...]:
    return edge.get("source_id"), edge["target_id"], edge.get("relationship_type", edge["relation"])
