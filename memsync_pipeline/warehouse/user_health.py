"""Users at risk: the view that ranks them, and the list that adds each one's reason and evidence."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from memsync_pipeline.enrich.rows import PASSING
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.schemas import views
from memsync_pipeline.sample.evidence import load_enriched
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.synthesis import wording
from memsync_pipeline.synthesis.risks.points import risk_quote
from memsync_pipeline.text.masking import mask
from memsync_pipeline.warehouse.tables import View

HALF_LIFE_DAYS = 90
LASTING_WEIGHT = 0.4
"""The part of its weight that an open risk keeps however old it is."""
RISKS_TOLD = 3

# Age is counted from the tenant's newest memory, so that an old export ranks as it did on its last day.
# Leaving, and then each repeat, closes part of the gap between a risk's severity and 1.
_WEIGHED_RISKS = f"""
    WITH own AS NOT MATERIALIZED (
        SELECT *, CASE WHEN created_at <= greatest(now(), as_of) THEN created_at END AS seen_at,
               list_contains(signals, 'leaving') AS leaving
        FROM {{memories}} LEFT JOIN (SELECT tenant_id, as_of FROM {{snapshots}} WHERE scope = 'tenant')
        USING (tenant_id)
    ), users AS (
        SELECT tenant_id, user_id, max(seen_at) AS last_seen, count(*) FILTER (copies > 0) AS memory_count,
               count(*) FILTER (copies > 0 AND NOT assessed) AS unassessed_count
        FROM own GROUP BY ALL
    ), risks AS (
        SELECT tenant_id, user_id, risk_id, bool_or(leaving) AS leaving, bool_and(passing) AS passing,
               arg_max(memory_id, (replaced_by IS NULL, leaving, round(severity, 1), memory_id)) AS memory_id,
               (epoch(any_value(newest)) - epoch(max(seen_at))) / 86400 AS age,
               (1 - (1 - max(severity)) * CASE WHEN bool_or(leaving) THEN 0.3 ELSE 1 END
                    / (1 + 0.2 * log2(least(count(*), 8))))
               * ({LASTING_WEIGHT} + {1 - LASTING_WEIGHT} * coalesce(pow(0.5, age / {HALF_LIFE_DAYS}), 0.5)) AS weight
        FROM own JOIN (SELECT tenant_id, max(last_seen) AS newest FROM users GROUP BY ALL) USING (tenant_id)
        WHERE risk_state = 'open' AND NOT list_contains(signals, 'private')
        GROUP BY tenant_id, user_id, risk_id
    )"""


def health_sql(first_risk: str = "NULL") -> str:
    """The weightiest risk leads, and all the others add under a third of what is left: many niggles make no crisis.

    `first_risk` is SQL for a risk to tell first, before even talk of leaving.
    """
    order = f"ORDER BY risk_id IS DISTINCT FROM {first_risk}, leaving DESC, weight DESC, risk_id"
    return f"""{_WEIGHED_RISKS}
        SELECT u.*, coalesce(round(top + 0.3 * (1 - top) * (1 - exp(top - total)), 3), 0) AS severity,
               coalesce(n, 0) AS open_risks, coalesce(is_leaving, false) AS leaving,
               coalesce(by_weight[:{RISKS_TOLD}], []) AS risk_ids, coalesce(telling[:{RISKS_TOLD}], []) AS memory_ids
        FROM users u LEFT JOIN (
            SELECT tenant_id, user_id, max(weight) AS top, sum(weight) AS total, count(*) AS n,
                   bool_or(leaving) AS is_leaving, list(risk_id {order}) AS by_weight,
                   list(memory_id {order}) AS telling
            FROM risks WHERE NOT (passing AND coalesce(age, 0) > {PASSING.days}) OR risk_id = {first_risk}
            GROUP BY ALL
        ) USING (tenant_id, user_id)"""


VIEW = View("user_health", views.UserHealthSchema, health_sql())


class RiskEvidence(TypedDict):
    memory_id: int
    source_id: str
    risk_id: int | None
    severity: float
    leaving: bool
    excerpt: str
    created_at: str | None


class UserHealth(TypedDict):
    """A row of the view `user_health`, with the user's weightiest open risks in their own words."""

    user_id: str
    severity: float
    open_risks: int
    leaving: bool
    last_seen: str | None
    memory_count: int
    unassessed_count: int
    reason: str
    evidence: list[RiskEvidence]


def with_reasons(db: Db, tenant: ScopeState, rows: Sequence[dict[str, Any]]) -> list[UserHealth]:
    wanted = [memory_id for row in rows for memory_id in row["memory_ids"]]
    memories = {
        memory.memory_id: memory
        for some in chunks(wanted)
        for memory in load_enriched(db, tenant, some)
        if "risk" in memory.analysis and "private" not in memory.signals
    }
    for memory in memories.values():
        memory.text, memory.key_points = mask(memory.text), tuple(map(mask, memory.key_points))
    return [_told(db, row, [memories[key] for key in row["memory_ids"] if key in memories]) for row in rows]


def _told(db: Db, row: dict[str, Any], cited: list[Memory]) -> UserHealth:
    return UserHealth(
        user_id=row["user_id"],
        severity=row["severity"],
        open_risks=row["open_risks"],
        leaving=row["leaving"],
        last_seen=row["last_seen"] and times.to_json(row["last_seen"]),
        memory_count=row["memory_count"],
        unassessed_count=row["unassessed_count"],
        reason=" ".join(_reason(db, row, cited)),
        evidence=[
            RiskEvidence(
                memory_id=memory.memory_id,
                source_id=memory.source_id,
                risk_id=memory.risk_id,
                severity=round(memory.severity, 2),
                leaving="leaving" in memory.signals,
                excerpt=risk_quote(memory),
                created_at=times.to_json(memory.created_at) if memory.created_at else None,
            )
            for memory in cited
        ],
    )


def _reason(db: Db, row: dict[str, Any], cited: list[Memory]) -> list[str]:
    if not cited and row["open_risks"]:
        return [f"{wording.counted(row['open_risks'], 'open risk')}, not quoted."]
    if not cited:
        unread = row["unassessed_count"]
        return [f"Not assessed: {wording.counted(unread, 'memory')} in a language other than English."] * bool(unread)
    lead = cited[0]
    sentences = [f"{'May leave: ' * ('leaving' in lead.signals)}{wording.quoted(risk_quote(lead), lead)}."]
    raised = db.value(
        """SELECT quotable FROM facts f JOIN risks r ON r.scope_id = f.scope_id AND r.risk_id = f.risk_id
           WHERE f.memory_id = :id""",
        id=lead.memory_id,
    )
    if raised and raised > 1:
        sentences.append(f"Raised {wording.times(raised)}.")
    if (leaving := next((memory for memory in cited if "leaving" in memory.signals), lead)) is not lead:
        sentences.append(f"May leave: {wording.quoted(risk_quote(leaving), leaving)}.")
    if row["open_risks"] > 1:
        sentences.append(f"{wording.counted(row['open_risks'] - 1, 'other open risk')}.")
    return sentences
