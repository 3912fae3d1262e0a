"""Running totals per scope, topic, measure and day, kept up to date by differences."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from memsync_pipeline.intelligence.enrichment.facts import Fact, signal_names
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, UNASSESSED
from memsync_pipeline.store import Db

UNDATED = -1_000_000
"""The day of anything without a date: before the year 1."""

Counts = Counter[tuple[int, int, str, int]]
"""By a user's `scope_id`, topic, measure and day."""


@lru_cache(maxsize=8192)
def _day(stored_date: str) -> int:
    return times.day_number(date.fromisoformat(stored_date)) if stored_date else UNDATED


def day_of(stored_time: str) -> int:
    return _day(stored_time[:10])


@lru_cache(maxsize=1024)
def _measures(signals: str, risk_kind: str | None, assessed: int) -> tuple[str, ...]:
    kinds = (f"risk:{risk_kind}",) if risk_kind and "risk" in signal_names(signals) else ()
    return (MEMORIES, *signal_names(signals), *kinds, *(() if assessed else (UNASSESSED,)))


def count_facts(counts: Counts, facts: Iterable[Fact], sign: int = 1) -> None:
    for fact in facts:
        if fact.copies:
            day = day_of(fact.created_at)
            for measure in _measures(fact.signals, fact.risk_kind, fact.assessed):
                counts[fact.scope_id, fact.topic_id, measure, day] += sign
                counts[fact.scope_id, ALL_TOPICS, measure, day] += sign


def undated(counts: Counts) -> Counter[tuple[int, int, str]]:
    totals: Counter[tuple[int, int, str]] = Counter()
    for key, n in counts.items():
        totals[key[:3]] += n
    return totals


def add_to_totals(db: Db, tenant_scope_id: int, differences: Counts) -> None:
    """Add users' differences to their own totals and to their tenant's."""
    key = {"topic_id": "BIGINT", "measure": "TEXT"}
    present = "CASE WHEN was + n > 0 THEN 1 ELSE 0 END - CASE WHEN was > 0 THEN 1 ELSE 0 END"
    _add(db, "topic_totals", tenant_scope_id, key, undated(differences).items(), {"users": present})
    by_day = {"user_days": present, "squares": "n * (2 * was + n)"}
    _add(db, "daily_totals", tenant_scope_id, {**key, "day": "BIGINT"}, differences.items(), by_day)


def _add(
    db: Db,
    table: str,
    tenant_scope_id: int,
    key: dict[str, str],
    differences: Iterable[tuple[tuple[int | str, ...], int]],
    derived: dict[str, str],
) -> None:
    """`derived` gives each further column's difference from the user's old count, `was`, and its difference, `n`."""
    rows = sorted((*row_key, n) for row_key, n in differences if n)
    if not rows:
        return
    names, values = ", ".join(key), {"n": "n", **derived}
    changed = f"SELECT d.*, coalesce(t.n, 0) AS was FROM {table}_differences d LEFT JOIN {table} t ON " + " AND ".join(
        f"t.{name} = d.{name}" for name in ("scope_id", *key)
    )
    into = f"INSERT INTO {table} (scope_id, {names}, {', '.join(values)})"
    adding = f"ON CONFLICT (scope_id, {names}) DO UPDATE SET " + ", ".join(
        f"{name} = {table}.{name} + excluded.{name}" for name in values
    )
    with db.staged(f"{table}_differences", {"scope_id": "BIGINT", **key, "n": "BIGINT"}, rows):
        # The tenant first: it needs the users' old counts.
        sums = ", ".join(f"sum({value})" for value in values.values())
        db.run(f"{into} SELECT :id, {names}, {sums} FROM ({changed}) c GROUP BY {names} {adding}", id=tenant_scope_id)
        # Without a WHERE clause SQLite would read ON CONFLICT as part of a join.
        db.run(
            f"{into} SELECT scope_id, {names}, {', '.join(values.values())} FROM ({changed}) c WHERE n <> 0 {adding}"
        )
    lowered = {(scope_id, *row[1:-1]) for row in rows if int(row[-1]) < 0 for scope_id in (row[0], tenant_scope_id)}
    matching = " AND ".join(f"{name} = ?" for name in ("scope_id", *key))
    db.many(f"DELETE FROM {table} WHERE {matching} AND n <= 0", lowered)
