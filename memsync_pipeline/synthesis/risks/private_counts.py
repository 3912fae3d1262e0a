"""Count the memories that a tenant's snapshot may not quote, once enough users have some."""

from memsync_pipeline.model.evidence import ALL_TOPICS, PRIVATE_RISK, Evidence, Total
from memsync_pipeline.model.snapshot import Insight, SnapshotContent, insight_id
from memsync_pipeline.sample.privacy import SHARED_BY
from memsync_pipeline.synthesis.wording import counted

_CONFIDENCE = 0.6


def add_private_counts(content: SnapshotContent, evidence: Evidence, min_users: int) -> None:
    if not evidence.is_guarded:
        return

    def shared(measure: str) -> Total | None:
        total = evidence.totals.get((measure, ALL_TOPICS))
        return total if total and total.users >= max(SHARED_BY, min_users) else None

    if not evidence.memories:
        content["summary"] = f"There are {counted(content['memory_count'], 'memory')}, and none to quote."
    if private := shared("private"):
        content["summary"] += (
            f" {counted(private.n, 'memory')} of {counted(private.users, 'user')} concern health or private life, "
            "and are only counted."
        )
    risk = _risk(evidence, troubles) if (troubles := shared(PRIVATE_RISK)) else None
    if risk and all(correction.insight_id != risk["id"] for correction in evidence.corrections):
        content["risks"].append(risk)  # last: it is a sum of unlike risks
        content["open_risk_count"] += 1


def _risk(evidence: Evidence, total: Total) -> Insight:
    return Insight(
        id=insight_id(evidence.scope, "risk", "private"),
        title="Health and private matters",
        text=f"{counted(total.users, 'user')} have an open problem of health or private life, in "
        f"{counted(total.n, 'memory')}. Only their own snapshots quote them.",
        memory_ids=[],
        confidence=_CONFIDENCE,
        topic_id=None,
        memory_count=total.n,
        user_count=total.users,
        first_seen=total.first_day.isoformat() if total.first_day else None,
        last_seen=total.last_day.isoformat() if total.last_day else None,
        category="private",
        meta={
            "capture_status": "inferred",
            "rationale": "Counted from the running totals. Private memories are not cited.",
            "confidence": _CONFIDENCE,
            "evidence": [],
        },
    )
