"""Running totals per scope, topic, measure and day, kept up to date by differences."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import lru_cache
from operator import attrgetter
from typing import Any

import polars as pl

from memsync_pipeline.enrich.readers import FIRST_PASS_STAMP
from memsync_pipeline.enrich.rows import Enriched
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, FIRST_PASS, MEMORIES, PRIVATE_RISK, RISKS, UNASSESSED
from memsync_pipeline.store import Db
from memsync_pipeline.store.sets import chunks

UNDATED = -1_000_000
"""The day of anything without a date: before the year 1."""
THEME_USERS = "theme_users"

Counts = Counter[tuple[int, int, str, int]]
"""By a user's `scope_id`, topic, measure and day."""


@lru_cache(maxsize=8192)
def _day(stored_date: str) -> int:
    return times.day_number(date.fromisoformat(stored_date)) if stored_date else UNDATED


def day_of(stored_time: str) -> int:
    return _day(stored_time[:10])


_COUNTED: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("scope_id", "topic_id", "assessed", "copies"), pl.Int64),
    **dict.fromkeys(("created_at", "signals", "risk_kind", "risk_state", "reader"), pl.String),
}
_SIGNALS = pl.col("signals").str.split(" ")
_IS_DISMISSED = pl.col("risk_state").eq_missing("dismissed")
_MEASURES = pl.concat_list(
    pl.lit(MEMORIES),
    pl.when(_IS_DISMISSED).then(_SIGNALS.list.set_difference([RISKS, "leaving"])).otherwise(_SIGNALS),
    pl.when(~_IS_DISMISSED).then("risk:" + pl.col("risk_kind")),
    pl.when((pl.col("risk_state") == "open") & _SIGNALS.list.contains("private")).then(pl.lit(PRIVATE_RISK)),
    pl.when(pl.col("assessed") == 0)
    .then(pl.lit(UNASSESSED))
    .when(pl.col("reader").str.starts_with(FIRST_PASS_STAMP))
    .then(pl.lit(FIRST_PASS)),
)


def count_rows(counts: Counts, added: Iterable[Enriched], removed: Iterable[Enriched] = ()) -> None:
    """Add to `counts` what these rows bring, less what those took. Of a user's equal texts only one has `copies`."""
    values = attrgetter(*_COUNTED)
    rows = [(*values(row), sign) for sign, some in ((1, added), (-1, removed)) for row in some]
    if not rows:
        return
    differences = (
        pl.LazyFrame(rows, schema=_COUNTED | {"n": pl.Int64}, orient="row")
        .filter(pl.col("copies") > 0)
        .select("scope_id", "topic_id", "n", measure=_MEASURES, date=pl.col("created_at").str.head(10))
        .explode("measure")
        .filter(pl.col("measure") != "")
        .group_by("scope_id", "topic_id", "measure", "date")
        .agg(pl.col("n").sum())
        .filter(pl.col("n") != 0)
        .collect()
    )
    for scope_id, topic_id, measure, stored_date, n in differences.iter_rows():
        counts[scope_id, topic_id, measure, _day(stored_date)] += n
        counts[scope_id, ALL_TOPICS, measure, _day(stored_date)] += n


def undated(counts: Counts) -> Counter[tuple[int, int, str]]:
    totals: dict[tuple[int, int, str], int] = defaultdict(int)
    for key, n in counts.items():
        totals[key[:3]] += n
    return Counter(totals)


def add_to_totals(db: Db, tenant_scope_id: int, differences: Counts) -> None:
    """Add users' differences to their own totals and to their tenant's."""
    key = {"topic_id": "BIGINT", "measure": "TEXT"}
    present = "CASE WHEN {0} > 0 THEN 1 ELSE 0 END"
    overall = undated(differences)
    users = sorted({scope_id for (scope_id, _, measure), n in overall.items() if n and measure == MEMORIES})
    with following_theme_users(db, tenant_scope_id, users):
        _add(db, "topic_totals", tenant_scope_id, key, overall, {"users": present})
    by_day = {"user_days": present, "squares": "({0}) * ({0})"}
    _add(db, "daily_totals", tenant_scope_id, {**key, "day": "BIGINT"}, differences, by_day)


def count_theme_users(db: Db, tenant_scope_id: int) -> Counter[int]:
    """A theme's other totals are the sums of its topics'. Its users are not, so a tenant keeps their number."""
    query = "SELECT scope_id FROM leaders WHERE tenant_scope_id = :id AND topic_id = :all"
    return _theme_users(db, db.column(query, id=tenant_scope_id, all=ALL_TOPICS))


@contextmanager
def following_theme_users(db: Db, tenant_scope_id: int, scope_ids: list[int]) -> Iterator[None]:
    """Keep that number right across a change to these users' totals, or to the themes of their topics."""
    before = _theme_users(db, scope_ids)
    yield
    gained = _theme_users(db, scope_ids)
    gained.subtract(before)
    _add_theme_users(db, tenant_scope_id, gained)


def _theme_users(db: Db, scope_ids: list[int]) -> Counter[int]:
    query = f"""SELECT t.theme_id, count(DISTINCT u.scope_id) FROM topic_totals u CROSS JOIN topics t
                WHERE u.scope_id IN :ids AND u.measure = '{MEMORIES}' AND t.topic_id = u.topic_id
                  AND t.theme_id IS NOT NULL GROUP BY t.theme_id"""
    counts: Counter[int] = Counter()
    for some in chunks(scope_ids):
        counts.update({row[0]: row[1] for row in db.all(query, ids=some)})
    return counts


def _add_theme_users(db: Db, tenant_scope_id: int, gained: Counter[int]) -> None:
    db.many(
        f"""INSERT INTO topic_totals (scope_id, topic_id, measure, n, users) VALUES (?, ?, '{THEME_USERS}', ?, 0)
            ON CONFLICT (scope_id, topic_id, measure) DO UPDATE SET n = topic_totals.n + excluded.n""",
        ((tenant_scope_id, theme_id, n) for theme_id, n in sorted(gained.items()) if n),
    )
    db.many(
        f"DELETE FROM topic_totals WHERE scope_id = ? AND topic_id = ? AND measure = '{THEME_USERS}' AND n <= 0",
        ((tenant_scope_id, theme_id) for theme_id, n in gained.items() if n < 0),
    )


def _add(
    db: Db, table: str, tenant_scope_id: int, key: dict[str, str], differences: Counter[Any], derived: dict[str, str]
) -> None:
    """`derived` gives each further column of a user's row from its count, `{0}`. A tenant's row sums its users'."""
    rows = [(*row_key, n) for row_key in sorted(differences) if (n := differences[row_key])]
    if not rows:
        return
    names, values = ", ".join(key), {"n": "{0}", **derived}
    into = f"INSERT INTO {table} (scope_id, {names}, {', '.join(values)})"
    on_conflict = f"ON CONFLICT (scope_id, {names}) DO UPDATE SET"
    with db.staged(f"{table}_differences", {"scope_id": "BIGINT", **key, "n": "BIGINT"}, rows):
        # The tenant first: it needs the users' old counts.
        same_key = " AND ".join(f"t.{name} = d.{name}" for name in ("scope_id", *key))
        changed = f"SELECT d.*, coalesce(t.n, 0) AS was FROM {table}_differences d LEFT JOIN {table} t ON {same_key}"
        sums = ", ".join(f"sum({value.format('was + n')} - {value.format('was')})" for value in values.values())
        adding = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in values)
        db.run(
            f"{into} SELECT :id, {names}, {sums} FROM ({changed}) c GROUP BY {names} {on_conflict} {adding}",
            id=tenant_scope_id,
        )
        first = ", ".join(value.format("n") for value in values.values())
        updated = ", ".join(f"{name} = {value.format(f'{table}.n + excluded.n')}" for name, value in values.items())
        # Without a WHERE clause SQLite would read ON CONFLICT as part of a join.
        db.run(f"{into} SELECT scope_id, {names}, {first} FROM {table}_differences WHERE TRUE {on_conflict} {updated}")
    lowered = {(scope_id, *row[1:-1]) for row in rows if row[-1] < 0 for scope_id in (row[0], tenant_scope_id)}
    matching = " AND ".join(f"{name} = ?" for name in ("scope_id", *key))
    db.many(f"DELETE FROM {table} WHERE {matching} AND n <= 0", lowered)
