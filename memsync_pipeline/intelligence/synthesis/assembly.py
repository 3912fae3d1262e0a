"""Merges the drafts of a scope into its snapshot."""

from memsync_pipeline.intelligence.synthesis.drafts import Draft, Point
from memsync_pipeline.intelligence.synthesis.ids import insight_id
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Evidence
from memsync_pipeline.model.snapshot import Insight, InsightKind, ProfileResult
from memsync_pipeline.model.synthesis import Synthesis
from memsync_pipeline.model.times import to_json


def assemble(evidence: Evidence, drafts: list[Draft], *, min_users: int, synthesiser: str) -> Synthesis:
    by_id = {memory.memory_id: memory for memory in evidence.memories}
    merged: dict[str, Point] = {}
    for draft in drafts:
        for point in draft.points:
            merged.setdefault(insight_id(evidence.scope, point.kind, *point.subject), point)

    def insights(kind: InsightKind) -> list[Insight]:
        return [
            Insight(
                id=key,
                title=point.title,
                text=point.text,
                memory_ids=point.memory_ids,
                confidence=point.confidence,
                topic_id=point.topic_id,
                memory_count=point.total.n if point.total else len(point.memory_ids),
                user_count=point.total.users if point.total else 1,
                first_seen=None,
                last_seen=None,
            )
            for key, point in sorted(merged.items(), key=lambda item: -item[1].strength)
            if point.kind == kind
        ][:10]

    themes, risks = insights("theme"), evidence.findings.risks + insights("risk")
    doubts = evidence.findings.skepticism_points + insights("skepticism")
    cited = [by_id[key] for key in sorted({key for i in themes + risks + doubts for key in i["memory_ids"]})]
    results = {}
    for draft in drafts:
        profile, kinds = draft.group.profile, [point.kind for point in draft.points]
        results[draft.group.content_type] = ProfileResult(
            profile=profile.name,
            memory_count=len(draft.group.memories),
            min_risks=profile.min_risks,
            min_skepticism_points=profile.min_skepticism_points,
            risks=kinds.count("risk"),
            skepticism_points=kinds.count("skepticism"),
            low_confidence=kinds.count("risk") < profile.min_risks
            or kinds.count("skepticism") < profile.min_skepticism_points,
        )
    total = evidence.totals.get((MEMORIES, ALL_TOPICS))
    evidence_part = round(len(by_id) / (len(by_id) + 10), 2)
    return {
        "content": {
            "as_of": evidence.as_of and to_json(evidence.as_of),
            "synthesiser": synthesiser,
            "summary": " ".join(theme["text"] for theme in themes[:2]) or "There are no memories.",
            "memory_count": total.n if total else 0,
            "user_count": total.users if total else 0,
            "themes": themes,
            "trends": [],
            "risks": risks,
            "skepticism_points": doubts,
            "memory_ids": sorted(
                {m.memory_id for m in evidence.memories if m.strategies} | {m.memory_id for m in cited}
            ),
            "memories": [
                {
                    "memory_id": m.memory_id,
                    "source_id": m.source_id,
                    "excerpt": m.text[:200],
                    "created_at": m.created_at and to_json(m.created_at),
                }
                for m in cited
            ],
            "confidence": evidence_part,
            "confidence_parts": {"evidence": evidence_part},
            "low_confidence": evidence_part < 0.4 or any(r["low_confidence"] for r in results.values()),
            "profiles": results,
            "not_assessed": {},
        },
        "groups": [
            {
                **results[d.group.content_type],
                "content_type": d.group.content_type,
                "synthesiser": d.synthesiser,
                "summary": d.summary,
                "memory_ids": [m.memory_id for m in d.group.memories],
            }
            for d in drafts
        ],
        "topic_titles": [(p.topic_id, p.title) for p in merged.values() if p.kind == "theme" and p.topic_id],
        "usage": None,
        "provisional": False,
    }
