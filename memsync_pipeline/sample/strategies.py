"""The three bounded samples, each read from an index. Ties go to the higher `memory_id`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from memsync_pipeline.enrich.leaders import BY_IMPORTANCE, BY_RECENCY
from memsync_pipeline.model.evidence import ALL_TOPICS, Strategy
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db, Row, outbox
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import top_rows_sql


class Pick(NamedTuple):
    memory_id: int
    importance: float
    topic_id: int


class Draw(NamedTuple):
    state: ScopeState
    strategy: Strategy
    picks: list[Pick]


_COLUMNS = ("memory_id", "importance", "topic_id", "scope_id", "created_at")
_LARGEST_TOPICS = (
    f"SELECT scope_id, topic_id FROM topic_totals WHERE scope_id = :id AND measure = 'memories' "
    f"AND topic_id <> {ALL_TOPICS} ORDER BY n DESC, topic_id DESC LIMIT :topics"
)
_MOST_IMPORTANT_USERS = (
    f"SELECT scope_id FROM leaders WHERE tenant_scope_id = :id AND topic_id = {ALL_TOPICS} "
    f"ORDER BY {BY_IMPORTANCE} LIMIT :size"
)
_NEWEST_USERS = (
    "SELECT scope_id FROM scopes WHERE tenant_id = :tenant AND newest_id IS NOT NULL "
    "ORDER BY newest_at DESC, newest_id DESC LIMIT :size"
)


def draw(db: Db, state: ScopeState, strategy: Strategy, settings: Settings) -> Draw:
    if strategy == "topic":
        rows = _best_per_topic(db, state, settings)
    elif strategy == "importance":
        rows = _first(db, state, settings.top_k, BY_IMPORTANCE, _MOST_IMPORTANT_USERS, _importance)
    else:
        rows = _first(db, state, settings.last_n, BY_RECENCY, _NEWEST_USERS, lambda row: (row[4], row[0]))
    return Draw(state, strategy, [Pick(*row[:3]) for row in rows])


def _importance(row: Row) -> tuple[float, int]:
    return row[1], row[0]


def _first(
    db: Db, state: ScopeState, size: int, order: str, leading_users: str, rank: Callable[[Row], Any]
) -> Sequence[Row]:
    params = {"id": state.scope_id, "tenant": state.tenant_id, "size": size}
    if state.user_id:
        columns = ", ".join(_COLUMNS)
        return db.all(
            f"SELECT {columns} FROM facts WHERE scope_id = :id AND copies > 0 ORDER BY {order} LIMIT :size", **params
        )
    match = "scope_id = o.scope_id AND copies > 0"
    query = top_rows_sql(
        db, outer=leading_users, table="facts", columns=_COLUMNS, match=match, order=order, limit=":each"
    )
    # With `size` users, the first round fills every place.
    each = size - len(db.all(leading_users, **params)) + 1
    return _round_robin(db.all(query, **params, each=each), size, rank)


def _best_per_topic(db: Db, state: ScopeState, settings: Settings) -> Sequence[Row]:
    outer = _LARGEST_TOPICS
    if not state.user_id:
        outer = top_rows_sql(
            db,
            outer=outer,
            table="leaders",
            columns=("scope_id", "topic_id"),
            match="tenant_scope_id = o.scope_id AND topic_id = o.topic_id",
            order=BY_IMPORTANCE,
            limit=":size",
        )
    match = "scope_id = o.scope_id AND topic_id = o.topic_id AND copies > 0"
    query = top_rows_sql(
        db, outer=outer, table="facts", columns=_COLUMNS, match=match, order=BY_IMPORTANCE, limit=":size"
    )
    by_topic: dict[int, list[Row]] = defaultdict(list)
    for row in db.all(query, id=state.scope_id, topics=settings.max_topics, size=settings.per_topic):
        by_topic[row[2]].append(row)
    return [row for _, rows in sorted(by_topic.items()) for row in _round_robin(rows, settings.per_topic, _importance)]


def _round_robin(rows: Iterable[Row], size: int, rank: Callable[[Row], Any]) -> list[Row]:
    """Every user's best row, then every user's second, and so on, so that one heavy user cannot crowd out the rest."""
    taken: Counter[int] = Counter()
    rounds = []
    for row in sorted(rows, key=rank, reverse=True):
        rounds.append((taken[row[3]], row))
        taken[row[3]] += 1
    return [row for _, row in sorted(rounds, key=lambda entry: entry[0])[:size]]


def store_samples(db: Db, samples: Sequence[Draw], fingerprint: str) -> None:
    """Keep each sample, unless a newer one is there or its scope has since been erased."""
    db.many(
        """INSERT INTO samples (scope_id, strategy, change_cursor, fingerprint, picks)
           SELECT scope_id, ?, ?, ?, ? FROM scopes WHERE scope_id = ?
           ON CONFLICT (scope_id, strategy) DO UPDATE SET change_cursor = excluded.change_cursor,
               fingerprint = excluded.fingerprint, picks = excluded.picks
           WHERE excluded.change_cursor >= samples.change_cursor""",
        (
            (strategy, state.change_cursor, fingerprint, orjson.dumps(picks, default=tuple).decode(), state.scope_id)
            for state, strategy, picks in sorted(samples)
        ),
    )
    outbox.mark_unpublished(db, outbox.SCOPE, {sample.state.scope_id for sample in samples})


def current_samples(db: Db, states: Sequence[ScopeState], fingerprint: str) -> Mapping[tuple[int, str], list[Pick]]:
    """Stored samples, by `scope_id` and strategy, that were drawn at their scope's present cursor."""
    rows = db.all(
        """SELECT a.scope_id, a.strategy, a.picks FROM samples a JOIN scopes s ON s.scope_id = a.scope_id
           WHERE a.scope_id IN :ids AND a.change_cursor = s.change_cursor AND a.fingerprint = :fingerprint""",
        ids=[state.scope_id for state in states],
        fingerprint=fingerprint,
    )
    return {(row.scope_id, row.strategy): [Pick(*pick) for pick in orjson.loads(row.picks)] for row in rows}
