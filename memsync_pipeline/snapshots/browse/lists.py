"""Lists that a snapshot cuts or leaves out: tenants, open risks, a user's facts, and decisions."""

from typing import NamedTuple

import orjson

from memsync_pipeline.enrich.rows import PASSING
from memsync_pipeline.enrich.signals.passages import DOCUMENTS
from memsync_pipeline.model import times
from memsync_pipeline.model.snapshot import Insight
from memsync_pipeline.sample.dates import real_days
from memsync_pipeline.sample.evidence import load_enriched
from memsync_pipeline.sample.privacy import QUOTABLE, is_anonymous, is_guarded
from memsync_pipeline.settings import Settings
from memsync_pipeline.snapshots.browse.memories import Quote, read_quotes
from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import in_scope
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.synthesis.risks.names import risk_name
from memsync_pipeline.synthesis.wording import capitalised
from memsync_pipeline.why.standing import fault_is_seen_sql, read_standings


class TenantRow(NamedTuple):
    """As of its last refresh."""

    tenant_id: str
    memory_count: int
    user_count: int
    as_of: str | None
    computed_at: str | None
    is_dirty: bool
    risks: list[Insight] | None
    """None while the snapshot is missing, may quote what has since changed, or was written under other settings."""
    is_assessed: bool


def list_tenants(db: Db, fingerprint: str, only: str | None = None) -> list[TenantRow]:
    rows = db.all(
        f"""SELECT t.tenant_id, s.computed_at, n.content,
                   s.dirty_since IS NOT NULL OR t.changed = 1 OR s.fingerprint <> :fingerprint AS is_dirty,
                   s.removal_cursor > s.snapshot_cursor OR t.edited = 1 OR s.fingerprint <> :fingerprint AS is_void
            FROM (SELECT tenant_id, max(changed) AS changed, max(edited) AS edited FROM (
                      SELECT tenant_id, 0 AS changed, 0 AS edited FROM scopes WHERE user_id = '' AND version > 0
                      UNION ALL SELECT tenant_id, 1, max(CASE WHEN op IN ('insert', 'event') THEN 0 ELSE 1 END)
                      FROM changes WHERE op <> 'recall' GROUP BY tenant_id) AS known GROUP BY tenant_id) AS t
            LEFT JOIN scopes s ON s.tenant_id = t.tenant_id AND s.user_id = ''
            LEFT JOIN snapshots n ON n.scope_id = s.scope_id AND n.version = s.version
            {"WHERE t.tenant_id = :only" if only else ""} ORDER BY 1""",
        fingerprint=fingerprint,
        only=only,
    )
    tenants = []
    for row in rows:
        content = orjson.loads(row.content or "{}")
        sizes = content.get("memory_count", 0), content.get("user_count", 0)
        risks = None if row.is_void else content.get("risks")
        freshness = content.get("as_of"), row.computed_at, row.is_dirty
        is_assessed = "risks" not in content.get("not_assessed", ())
        tenants.append(TenantRow(row.tenant_id, *sizes, *freshness, risks, is_assessed))
    return tenants


class RiskRow(NamedTuple):
    risk_id: int
    title: str
    severity: float
    raised: int
    users: int
    last_seen: str


def list_risks(
    db: Db, state: ScopeState, settings: Settings, *, limit: int, offset: int = 0, only: int | None = None
) -> list[RiskRow]:
    """Open risks that the scope may quote, by severity and reach, each named by its gravest memory."""
    if is_anonymous(state.scope, settings):
        return []
    guarded, as_of = is_guarded(db, state.scope, settings), real_days(db, state)[1]
    # As in a tenant's snapshot, anyone's later activity ends a passing risk.
    since = times.to_stored(as_of - PASSING) if as_of and not state.user_id else ""
    rows = db.all(
        f"""SELECT risk_id, severity, raised, users, last_seen, (
                SELECT f.memory_id FROM facts f WHERE f.{"" if state.user_id else "tenant_"}scope_id = r.scope_id
                  AND f.risk_id = r.risk_id AND f.risk_state = 'open' {f"AND {QUOTABLE}" * guarded}
                ORDER BY f.severity DESC, f.memory_id DESC LIMIT 1) AS gravest
            FROM risks r WHERE scope_id = :scope {"AND quotable > 0" * guarded}
              AND {"(lasting > 0 OR last_seen >= :since)" if only is None else "risk_id = :only"}
            ORDER BY priority DESC, risk_id DESC LIMIT :limit OFFSET :offset""",
        scope=state.scope_id,
        only=only,
        since=since,
        limit=limit,
        offset=offset,
    )
    gravest = load_enriched(db, state, [row.gravest for row in rows if row.gravest])
    titles = {memory.memory_id: capitalised(risk_name(memory)) for memory in gravest if "risk" in memory.analysis}
    return [RiskRow(row.risk_id, titles[row.gravest], *row[1:5]) for row in rows if row.gravest in titles]


class FactList(NamedTuple):
    """The newest first."""

    current: list[Quote]
    replaced: list[tuple[Quote, Quote]]
    """Each with what replaced it."""
    has_more_current: bool
    has_more_replaced: bool


def list_facts(db: Db, user: ScopeState, settings: Settings, limit: int) -> FactList:
    current = db.column(
        f"""SELECT memory_id FROM facts WHERE scope_id = :user AND copies > 0 AND analysis LIKE :standing
              AND replaced_by IS NULL AND risk_id IS NULL AND content_type NOT IN :documents
            ORDER BY created_at DESC, memory_id DESC LIMIT {limit + 1}""",
        documents=list(DOCUMENTS),
        user=user.scope_id,
        standing='%"standing"%',
    )
    pairs = db.all(
        f"""SELECT memory_id, replaced_by FROM facts WHERE scope_id = :user AND replaced_by IS NOT NULL AND copies > 0
            ORDER BY replaced_by DESC, memory_id DESC LIMIT {limit + 1}""",
        user=user.scope_id,
    )
    quotes = read_quotes(db, user, settings, {*current, *(key for pair in pairs for key in pair)})
    return FactList(
        [quotes[key] for key in current[:limit] if key in quotes],
        [(quotes[old], quotes[new]) for old, new in pairs[:limit] if old in quotes and new in quotes],
        len(current) > limit,
        len(pairs) > limit,
    )


class DecisionList(NamedTuple):
    listed: list[tuple[Quote, str]]
    """Each with its standing: those in doubt, then the newest."""
    counts: dict[str, int]
    """Of all, by standing."""


def list_decisions(db: Db, state: ScopeState, settings: Settings, limit: int, offset: int = 0) -> DecisionList:
    scope = state.scope
    standing = f"CASE WHEN {fault_is_seen_sql(scope)} THEN standing ELSE 'holds' END"
    source = f"FROM standings WHERE {in_scope(scope)} AND is_decision = 1"
    counts = db.all(f"SELECT {standing}, count(*) {source} GROUP BY 1 ORDER BY 1", **scope.key)
    order = f"{standing} NOT IN ('contested', 'undermined'), {standing} = 'holds', memory_id DESC"
    ids = db.column(f"SELECT memory_id {source} ORDER BY {order} LIMIT {limit} OFFSET {offset}", **scope.key)
    standings = read_standings(db, scope, ids)
    listed = [(quote, standings[key].standing) for key, quote in read_quotes(db, state, settings, ids).items()]
    return DecisionList(listed, {row[0]: row[1] for row in counts})
