"""A tenant's users, ranked by their open risks, each with a reason and evidence. Private matters never count."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from typing_extensions import TypedDict

from memsync_pipeline.enrich.rows import PASSING
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, UNASSESSED, Memory
from memsync_pipeline.sample.dates import real_days
from memsync_pipeline.sample.evidence import load_enriched
from memsync_pipeline.sample.privacy import QUOTABLE
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.synthesis import wording
from memsync_pipeline.synthesis.risks.points import risk_quote
from memsync_pipeline.text.masking import mask

HALF_LIFE_DAYS = 90
LASTING_WEIGHT = 0.4
"""The part of its weight that an open risk keeps however old it is."""
RISKS_TOLD = 3

# Both are SQL, so that the warehouse's view has them too.
RISK_WEIGHT = f"""(1 - (1 - gravest) * CASE WHEN leaving THEN 0.3 ELSE 1.0 END / (1 + 0.2 * log2(least(raised, 8))))
                  * ({LASTING_WEIGHT} + {1 - LASTING_WEIGHT} * coalesce(pow(0.5, age / {HALF_LIFE_DAYS}), 0.5))"""
"""Leaving, and then each repeat, closes part of the gap between a risk's severity and 1.

Age is in days before the tenant's newest memory, so that an old export ranks as it did on its last day.
"""
USER_SEVERITY = "coalesce(round(heaviest + 0.3 * (1 - heaviest) * (1 - exp(heaviest - total)), 3), 0)"
"""The weightiest risk leads, and all the others add under a third of what is left: many niggles make no crisis."""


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


def rank_users(db: Db, tenant: ScopeState, *, at_risk: bool, risk_id: int | None) -> pl.DataFrame:
    """Gravest first. With `risk_id`, only those who have that risk, and it is told first."""
    now = times.now()
    latest = times.to_stored(max(now, real_days(db, tenant)[1] or now))
    users = _users(db, tenant, latest)
    newest = pl.lit(users["last_seen"].max(), users["last_seen"].dtype)
    is_asked = pl.col("risk_id").eq_missing(risk_id)
    risks = (
        _open_risks(db, tenant, latest)
        .with_columns(age=(newest - pl.col("seen_at")).dt.total_seconds() / 86400)
        .filter(is_asked | ~(pl.col("passing") & (pl.col("age").fill_null(0) > PASSING.days)))
        .with_columns(weight=pl.sql_expr(RISK_WEIGHT), is_asked=is_asked)
        .sort("is_asked", "leaving", "weight", -pl.col("risk_id"), descending=True)
        .group_by("scope_id")
        .agg(
            pl.col("is_asked", "leaving").any(),
            heaviest=pl.col("weight").max(),
            total=pl.col("weight").sum(),
            open_risks=pl.len(),
            memory_ids=pl.col("memory_id").head(RISKS_TOLD),
        )
    )
    return (
        users.join(risks, "scope_id", "inner" if at_risk else "left")
        .filter(pl.col("is_asked") | (risk_id is None))
        .with_columns(
            pl.col("open_risks").fill_null(0),
            pl.col("leaving").fill_null(False),
            pl.col("memory_ids").fill_null([]),
            severity=pl.sql_expr(USER_SEVERITY),
        )
        .sort("severity", "last_seen", "user_id", descending=[True, True, False], nulls_last=True)
    )


def _frame(rows: Sequence[Any], **schema: type[pl.DataType]) -> pl.DataFrame:
    return pl.DataFrame(list(map(tuple, rows)), schema, orient="row")


def _moment(column: pl.Expr) -> pl.Expr:
    return column.str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)


def _users(db: Db, tenant: ScopeState, latest: str) -> pl.DataFrame:
    """A date after `latest` is stray."""
    total = f"SELECT n FROM topic_totals t WHERE t.scope_id = s.scope_id AND topic_id = {ALL_TOPICS} AND measure ="
    newest = "SELECT max(created_at) FROM facts f WHERE f.scope_id = s.scope_id AND created_at <= :latest"
    rows = db.all(
        f"""SELECT scope_id, user_id, ({total} '{MEMORIES}'), coalesce(({total} '{UNASSESSED}'), 0),
                   ({newest} AND copies > 0), ({newest} AND copies = 0)
            FROM scopes s WHERE tenant_id = :tenant AND user_id > '' """,
        tenant=tenant.tenant_id,
        latest=latest,
    )
    counts = {"memory_count": pl.Int64, "unassessed_count": pl.Int64}
    return (
        _frame(rows, scope_id=pl.Int64, user_id=pl.String, **counts, counted=pl.String, repeated=pl.String)
        .filter(pl.col("memory_count") > 0)
        .with_columns(last_seen=_moment(pl.max_horizontal("counted", "repeated")))
    )


def _open_risks(db: Db, tenant: ScopeState, latest: str) -> pl.DataFrame:
    """One row for each user and risk, with its most telling memory."""
    rows = db.all(
        f"""SELECT scope_id, risk_id, memory_id, passing, replaced_by, severity, signals,
                   CASE WHEN created_at <= :latest THEN created_at END
            FROM facts f WHERE tenant_scope_id = :id AND risk_id IS NOT NULL AND risk_state = 'open' AND {QUOTABLE}""",
        id=tenant.scope_id,
        latest=latest,
    )
    numbers = dict.fromkeys(("scope_id", "risk_id", "memory_id", "passing", "replaced_by"), pl.Int64)
    return (
        _frame(rows, **numbers, severity=pl.Float64, signals=pl.String, seen_at=pl.String)
        .with_columns(_moment(pl.col("seen_at")), leaving=pl.col("signals").str.contains("leaving", literal=True))
        .sort(pl.col("replaced_by").is_null(), "leaving", pl.col("severity").round(1), "memory_id")
        .group_by("scope_id", "risk_id")
        .agg(
            pl.col("memory_id").last(),
            pl.col("leaving", "seen_at").max(),
            passing=pl.col("passing").min() == 1,
            gravest=pl.col("severity").max(),
            raised=pl.len(),
        )
    )


def with_reasons(db: Db, tenant: ScopeState, rows: Sequence[dict[str, Any]]) -> list[UserHealth]:
    wanted = [memory_id for row in rows for memory_id in row["memory_ids"]]
    memories = {
        memory.memory_id: memory
        for some in chunks(wanted)
        for memory in load_enriched(db, tenant, some)
        if "risk" in memory.analysis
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
