"""Turn a model's claims into draft insights. It supplies the words; topic, counts and identity follow its citations."""

from collections import Counter
from dataclasses import replace

from memsync_pipeline.model.evidence import MEMORIES, Evidence, Memory
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.llm.answers import CATEGORIES, Answer, Claim
from memsync_pipeline.synthesis.llm.grounding import find_quote
from memsync_pipeline.synthesis.risks.points import risk_details
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import count_of

_CONFIDENCE = {"high": 0.8, "medium": 0.6, "low": 0.4}
_RATIONALE = "Written by a language model. Its citations, quotations and figures were checked against the memories."


def to_points(evidence: Evidence, group: Group, answer: Answer) -> list[Point]:
    memories = {memory.memory_id: memory for memory in group.memories}
    points: list[Point] = []
    for rank, claim in enumerate(answer.claims):
        cited = [memories[key] for key in dict.fromkeys(claim.memory_ids)]
        if claim.kind == "risk" and not any(_may_be_open(evidence, memory) for memory in cited):
            continue
        point = _point(evidence, claim, cited, rank)
        if claim.kind == "risk":
            point = _as_stored_risk(evidence, point, cited)
        # Points with one subject merge, which is right only if they are the same point.
        first = next((other for other in points if (other.kind, other.subject) == (point.kind, point.subject)), None)
        if first and first.title != point.title and set(first.memory_ids).isdisjoint(point.memory_ids):
            strength = len(cited) if point.kind == "theme" else point.strength
            subject = (*point.subject, min(point.memory_ids))
            point = replace(point, subject=subject, total=count_of(cited), strength=strength)
        points.append(point)
    return points


def _may_be_open(evidence: Evidence, memory: Memory) -> bool:
    is_over = memory.risk_state in ("resolved", "expired") or memory.memory_id in evidence.findings.replaced_by
    return not is_over and "not_the_owners" not in memory.analysis.get("labels", ())


def _as_stored_risk(evidence: Evidence, point: Point, cited: list[Memory]) -> Point:
    """Where the reader found the same problem, the model's words get that risk's id, rank and exact counts."""
    raised = {memory.risk_id for memory in cited if memory.risk_state == "open"}
    risk = next((risk for risk in evidence.risks if risk.risk_id in raised), None)
    if risk is None:
        return point
    details = risk_details(risk) | point.details
    return replace(point, subject=(risk.risk_id,), total=risk.total, strength=risk.priority, details=details)


def _point(evidence: Evidence, claim: Claim, cited: list[Memory], rank: int) -> Point:
    quotes = {memory.memory_id: quote for memory in cited if (quote := find_quote(claim.quote, memory.text))}
    cited = sorted(cited, key=lambda memory: memory.memory_id not in quotes)
    topic_id = Counter(memory.topic_id for memory in cited).most_common(1)[0][0]
    category = claim.category if claim.category in CATEGORIES[claim.kind] else None
    confidence = _CONFIDENCE[claim.confidence]
    total = evidence.totals.get((MEMORIES, topic_id)) if claim.kind == "theme" and topic_id else None
    subject = (topic_id,) if claim.kind == "theme" else (topic_id, category)
    return Point(
        kind=claim.kind,
        subject=subject if topic_id else (*subject, min(claim.memory_ids)),
        title=claim.title,
        text=claim.text,
        memory_ids=[memory.memory_id for memory in cited],
        confidence=confidence,
        rationale=_RATIONALE,
        topic_id=topic_id,
        total=total,
        strength=total.n if total else confidence - rank / 1000,
        quotes=quotes,
        details={"category": category} if category else {},
    )
