"""Count everything again from the base rows, to check the running totals or to replace them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from memsync_pipeline.enrich import activity as streams
from memsync_pipeline.enrich.duplicates import with_copies_counted
from memsync_pipeline.enrich.leaders import update_newest
from memsync_pipeline.enrich.risks.totals import RiskTotal, count_tenant_risks, count_user_risks
from memsync_pipeline.enrich.rows import MEMORY_COLUMNS, Enriched, MemoryRow
from memsync_pipeline.enrich.totals import THEME_USERS, Counts, count_rows, count_theme_users, undated
from memsync_pipeline.enrich.trackers.scoring import count_match
from memsync_pipeline.model.evidence import ALL_TOPICS
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Db, Store, outbox
from memsync_pipeline.store.scopes import ScopeState, lock_scopes, material_change, move_cursors, read_states

Rows = set[tuple[Any, ...]]

_COLUMNS = {
    "activity": "scope_id, source_id, tenant_scope_id, recall_count, last_recalled_at, update_count, duplicate_count",
    "activity_days": "scope_id, source_id, measure, day, n",
    "daily_totals": "scope_id, topic_id, measure, day, n, user_days, squares",
    "topic_totals": "scope_id, topic_id, measure, n, users",
    "leaders": "scope_id, topic_id, tenant_scope_id, importance, memory_id",
    "risks": ", ".join(RiskTotal._fields),
}
_PENDING = "SELECT row_id FROM changes WHERE tenant_id = :tenant_id AND user_id = :user_id"
_DERIVED = (
    *((table, "memory_id") for table in ("passages", "tracker_vectors", "tracker_scores")),
    *(("relations", column) for column in ("earlier_id", "later_id")),
)
_OF_USER = "tenant_id = :tenant_id AND user_id = :user_id"


class Mismatch(NamedTuple):
    scope: Scope
    table: str


def check_facts(store: Store, users: Iterable[Scope], *, repair: bool) -> list[Mismatch]:
    """Find memories whose facts are out of date with no change logged. `repair` logs one, for `enrich` to apply."""
    found = []
    for scope in users:
        with store.read() as db:
            stale = _stale_memory_ids(db, scope)
        if stale:
            found.append(Mismatch(scope, "facts"))
        if stale and repair:
            with store.lock("tenant", scope.tenant_id), store.write() as db:
                db.many("UPDATE facts SET content_hash = 0 WHERE memory_id = ?", ((memory_id,) for memory_id in stale))
                _drop_orphans(db, scope)
                checks = ((*scope, "check", memory_id, 1) for memory_id in stale)
                db.insert("changes", ("tenant_id", "user_id", "op", "row_id", "linked"), checks)
    return found


def _drop_orphans(db: Db, user: Scope) -> None:
    """What was derived from a row of `facts` that is lost is derived again with it."""
    for table, column in _DERIVED:
        db.run(
            f"""DELETE FROM {table} WHERE scope_id = (SELECT scope_id FROM scopes WHERE {_OF_USER}) AND NOT EXISTS (
                    SELECT 1 FROM facts f WHERE f.memory_id = {table}.{column} AND f.scope_id = {table}.scope_id)""",
            **user.key,
        )


def _stale_memory_ids(db: Db, scope: Scope) -> list[int]:
    known = {
        row[0]: row[1:]
        for row in db.run(
            "SELECT memory_id, content_hash, importance, content_type FROM facts "
            f"WHERE scope_id = (SELECT scope_id FROM scopes WHERE {_OF_USER})",
            **scope.key,
        )
    }
    stale = set()
    for row in db.run(f"SELECT {MEMORY_COLUMNS} FROM memories WHERE {_OF_USER}", **scope.key):
        memory = MemoryRow(*row)
        content_hash, importance, content_type = known.pop(memory.memory_id, (None, None, None))
        if (
            content_hash != memory.content_hash()
            or memory.importance not in (None, importance)
            or memory.given_content_type() not in (None, content_type)
        ):
            stale.add(memory.memory_id)
    pending = db.column(f"{_PENDING} AND op NOT IN ('event', 'recall')", **scope.key)
    return sorted(stale.union(known).difference(pending))


def recount(store: Store, tenant_id: str, users: Sequence[Scope], *, repair: bool) -> list[Mismatch]:
    """Compare these users' totals, then their tenant's, with a fresh count. `repair` replaces what differs."""
    with store.read() as db:
        states = {state.scope: state for state in read_states(db, [Scope(tenant_id), *users])}
    tenant = states.pop(Scope(tenant_id), None)
    if tenant is None:
        return []
    found = []
    for state in (*states.values(), tenant):
        with store.lock("tenant", tenant_id):
            with store.read() as db:
                count = _TenantCount(db, tenant) if state is tenant else _UserCount(db, state, tenant.scope_id)
            found += [Mismatch(state.scope, table) for table in count.wrong_tables()]
            if repair and count.wrong_tables():
                with store.write() as db:
                    lock_scopes(db, {state.scope_id, tenant.scope_id})
                    count.store(db)
                    move_cursors(db, tenant.scope_id, {state.scope_id: material_change()})
    return found


class _Count:
    def __init__(self, db: Db, scope_id: int, expected: dict[str, Rows]) -> None:
        self.scope_id = scope_id
        self.replacements = {table: rows for table, rows in expected.items() if rows != self._stored(db, table)}

    def _stored(self, db: Db, table: str) -> Rows:
        query = f"SELECT {_COLUMNS[table]} FROM {table} WHERE scope_id = :id"
        return set(map(tuple, db.run(query, id=self.scope_id)))

    def wrong_tables(self) -> list[str]:
        return list(self.replacements)

    def store(self, db: Db) -> None:
        for table, rows in self.replacements.items():
            db.run(f"DELETE FROM {table} WHERE scope_id = :id", id=self.scope_id)
            db.insert(table, _COLUMNS[table].split(", "), sorted(rows))


class _TenantCount(_Count):
    def __init__(self, db: Db, tenant: ScopeState) -> None:
        def summed(table: str, key: str, sums: str) -> Rows:
            rows = db.run(
                f"SELECT {key}, {sums} FROM scopes s CROSS JOIN {table} t "
                f"WHERE s.tenant_id = :tenant AND s.user_id <> '' AND t.scope_id = s.scope_id GROUP BY {key}",
                tenant=tenant.tenant_id,
            )
            return {(tenant.scope_id, *row) for row in rows}

        sums = "CAST(sum(n) AS BIGINT), count(*)"
        risks = db.run(f"SELECT {_COLUMNS['risks']} FROM risks WHERE tenant_scope_id = :id", id=tenant.scope_id)
        expected: dict[str, Rows] = {
            "risks": set(count_tenant_risks(list(map(RiskTotal._make, risks)), tenant.scope_id)),
            "topic_totals": summed("topic_totals", "topic_id, measure", sums),
            "daily_totals": summed("daily_totals", "topic_id, measure, day", f"{sums}, CAST(sum(n * n) AS BIGINT)"),
        }
        theme_users = count_theme_users(db, tenant.scope_id).items()
        expected["topic_totals"] |= {(tenant.scope_id, theme_id, THEME_USERS, n, 0) for theme_id, n in theme_users}
        super().__init__(db, tenant.scope_id, expected)


class _UserCount(_Count):
    def __init__(self, db: Db, user: ScopeState, tenant_scope_id: int) -> None:
        columns = ", ".join(Enriched._fields).replace("analysis", "''")
        stored = [
            Enriched(*row) for row in db.run(f"SELECT {columns} FROM facts WHERE scope_id = :id", id=user.scope_id)
        ]
        facts = with_copies_counted(stored)
        self.miscounted = sorted(set(facts) - set(stored))

        activity = streams.Activity()
        for op, query in (("event", streams.EVENT_ROWS), ("recall", streams.RECALL_ROWS)):
            applied = f"{query} AND {_OF_USER} AND {op}_id NOT IN ({_PENDING} AND op = '{op}')"
            for _, source_id, measure, at in db.run(applied, **user.scope.key):
                activity.add(user.scope_id, source_id, measure, at)
        counts: Counts = Counter()
        count_rows(counts, facts)
        by_id = {fact.memory_id: fact for fact in facts}
        matches = "SELECT tracker_id, memory_id FROM tracker_scores WHERE scope_id = :id AND matched = 1"
        for tracker_id, memory_id in db.all(matches, id=user.scope_id):
            if memory_id in by_id:
                count_match(counts, tracker_id, by_id[memory_id])
        streams.credit_topics(counts, activity.days, facts)
        streams.count_deletes(counts, activity.days)

        counted = sorted((fact for fact in facts if fact.copies), key=lambda fact: (fact.importance, fact.memory_id))
        leaders = {topic_id: fact for fact in counted for topic_id in (fact.topic_id, ALL_TOPICS)}
        expected: dict[str, Rows] = {
            "risks": set(count_user_risks(facts, tenant_scope_id)),
            "activity": set(activity.memory_rows(tenant_scope_id)),
            "activity_days": {(*key, n) for key, n in activity.days.items()},
            "daily_totals": {(*key, n, 1, n * n) for key, n in counts.items()},
            "topic_totals": {(*key, n, 1) for key, n in undated(counts).items()},
            "leaders": {(user.scope_id, t, tenant_scope_id, f.importance, f.memory_id) for t, f in leaders.items()},
        }
        super().__init__(db, user.scope_id, expected)

        self.active_at = activity.active_at.get(user.scope_id, "")
        as_of = max([self.active_at, *(fact.created_at for fact in facts)])
        newest = max(((fact.created_at, fact.memory_id) for fact in counted), default=("", None))
        dates = db.all(
            "SELECT active_at, as_of, newest_at, newest_id FROM scopes WHERE scope_id = :id", id=user.scope_id
        )
        self.misdated = any(tuple(row) != (self.active_at, as_of, *newest) for row in dates)

    def wrong_tables(self) -> list[str]:
        return super().wrong_tables() + ["facts"] * bool(self.miscounted) + ["scopes"] * self.misdated

    def store(self, db: Db) -> None:
        super().store(db)
        db.many(
            "UPDATE facts SET copies = ? WHERE memory_id = ? AND scope_id = ?",
            ((fact.copies, *fact.key) for fact in self.miscounted),
        )
        outbox.mark_unpublished(db, outbox.MEMORY, (fact.memory_id for fact in self.miscounted))
        db.run("UPDATE scopes SET active_at = :at WHERE scope_id = :id", at=self.active_at, id=self.scope_id)
        update_newest(db, [self.scope_id])


def forget_enrichment(store: Store, tenant_id: str) -> None:
    """Have `enrich` infer everything about a tenant's memories again, with a new topic model that keeps the ids."""
    with store.lock("tenant", tenant_id), store.write() as db:
        db.run("DELETE FROM topic_models WHERE tenant_id = :tenant", tenant=tenant_id)
        db.run(
            "UPDATE facts SET content_hash = 0, clustered = 0 "
            "WHERE scope_id IN (SELECT scope_id FROM scopes WHERE tenant_id = :tenant)",
            tenant=tenant_id,
        )
        db.run(
            "INSERT INTO changes (tenant_id, user_id, op, row_id) "
            "SELECT tenant_id, user_id, 'check', memory_id FROM memories WHERE tenant_id = :tenant ORDER BY memory_id",
            tenant=tenant_id,
        )
