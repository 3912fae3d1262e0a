"""Take erased memories and users out of the running totals, in the transaction that erases them."""

from collections import Counter
from collections.abc import Collection

from memsync_pipeline.enrich import activity as streams
from memsync_pipeline.enrich.duplicates import settle_copies
from memsync_pipeline.enrich.leaders import update_leaders, update_newest
from memsync_pipeline.enrich.risks.comparison import RelationChanges
from memsync_pipeline.enrich.risks.totals import add_to_risks
from memsync_pipeline.enrich.rows import Edits, read_rows, rows_where, write_rows
from memsync_pipeline.enrich.totals import Counts, add_to_totals, count_rows
from memsync_pipeline.operations.erasure.tables import ACTIVITY
from memsync_pipeline.operations.erasure.trackers import subtract_matches
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import rows_with_keys


def subtract_user(db: Db, user: ScopeState, tenant: ScopeState) -> None:
    scored = db.all("SELECT memory_id, scope_id FROM tracker_vectors WHERE scope_id = :id", id=user.scope_id)
    subtract_matches(db, tenant, Edits(read_rows(db, {(row[0], row[1]) for row in scored}), {}))
    risks = db.column("SELECT risk_id FROM risks WHERE scope_id = :id", id=user.scope_id)
    raised = rows_where(db, "risk_id", [(user.scope_id, risk_id) for risk_id in risks], "t.risk_id IS NOT NULL")
    db.run("UPDATE facts SET risk_id = NULL WHERE scope_id = :id AND risk_id IS NOT NULL", id=user.scope_id)
    add_to_risks(db, tenant.scope_id, raised, [])
    rows = db.all("SELECT scope_id, topic_id, measure, day, n FROM daily_totals WHERE scope_id = :id", id=user.scope_id)
    add_to_totals(db, tenant.scope_id, Counter({(row[0], row[1], row[2], row[3]): -row.n for row in rows}))


def subtract_memories(db: Db, user: ScopeState, tenant: ScopeState, source_ids: Collection[str]) -> int:
    """Their events and recalls must be gone already. Returns how many other memories have the same text as one."""
    sources = [(user.scope_id, source_id) for source_id in source_ids]
    erased = rows_where(db, "source_id", sources)
    edits = Edits({fact.key: fact for fact in erased}, {})
    settle_copies(db, edits)
    counts: Counts = Counter()
    count_rows(counts, edits.after.values(), edits.before.values())
    streams.move_earlier_activity(db, counts, edits)
    columns = ("scope_id", "source_id", "measure", "day", "n")
    days = rows_with_keys(db, "activity_days", columns, {"scope_id": "BIGINT", "source_id": "TEXT"}, sources)
    streams.count_deletes(counts, Counter({(row[0], row[1], row[2], row[3]): -row.n for row in days}))

    for table in ACTIVITY:
        db.many(f"DELETE FROM {table} WHERE scope_id = ? AND source_id = ?", sources)
    write_rows(db, edits)
    subtract_matches(db, tenant, edits)
    update_leaders(db, edits)
    db.run("UPDATE scopes SET active_at = :at WHERE scope_id = :id", at=_active_at(db, user), id=user.scope_id)
    update_newest(db, [user.scope_id])
    settled = RelationChanges({row.key for row in erased}).write(
        db, tenant.tenant_id, tenant.scope_id, edits, [user.scope_id]
    )
    count_rows(counts, settled.after.values(), settled.before.values())
    add_to_totals(db, tenant.scope_id, counts)
    outbox.mark_unpublished(db, outbox.MEMORY, (memory_id for memory_id, _ in (*edits.before, *settled.before)))
    return sum(fact.copies for fact in edits.after.values())


def _active_at(db: Db, user: ScopeState) -> str:
    of_user = "tenant_id = :tenant_id AND user_id = :user_id"
    activity = streams.Activity()
    for op, query in (("event", streams.EVENT_ROWS), ("recall", streams.RECALL_ROWS)):
        pending = f"SELECT row_id FROM changes WHERE {of_user} AND op = '{op}'"
        for _, source_id, measure, at in db.all(
            f"{query} AND {of_user} AND {op}_id NOT IN ({pending})", **user.scope.key
        ):
            activity.add(user.scope_id, source_id, measure, at)
    return activity.active_at.get(user.scope_id, "")
