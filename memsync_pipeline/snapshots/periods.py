"""A scope's topics over time, from the dated totals, which a first import already has."""

from collections import Counter
from collections.abc import Collection
from datetime import date
from typing import NamedTuple

import orjson

from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Db

_SCOPE_ID = "(SELECT scope_id FROM scopes WHERE tenant_id = :tenant_id AND user_id = :user_id)"


class TopicChange(NamedTuple):
    title: str
    memories: int
    previous_memories: int
    is_new: bool


class Period(NamedTuple):
    """The days from `start` to `end`, both inclusive, beside as many days before them."""

    start: date
    end: date
    counts: dict[str, int]
    """By measure."""
    previous_counts: dict[str, int]
    topics: list[TopicChange]
    """Largest difference first."""


def daily_counts(db: Db, scope: Scope, measure: str, topic_id: int, start: date, end: date) -> dict[int, int]:
    rows = db.all(
        f"""SELECT day, n FROM daily_totals WHERE scope_id = {_SCOPE_ID} AND topic_id = :topic AND measure = :measure
            AND day BETWEEN :start AND :end""",
        **scope.key,
        topic=topic_id,
        measure=measure,
        start=times.day_number(start),
        end=times.day_number(end),
    )
    return {row.day: row.n for row in rows}


def compare_period(db: Db, scope: Scope, start: date, end: date, measures: Collection[str]) -> Period:
    first, last = times.day_number(start), times.day_number(end)
    stored = db.value(f"SELECT topic_titles FROM syntheses WHERE scope_id = {_SCOPE_ID}", **scope.key)
    titles: dict[int, str] = dict(orjson.loads(stored or "[]"))
    rows = db.all(
        f"""SELECT topic_id, measure,
                   sum(CASE WHEN day BETWEEN :first AND :last THEN n ELSE 0 END) AS inside,
                   sum(CASE WHEN day BETWEEN :before AND :first - 1 THEN n ELSE 0 END) AS previous,
                   min(day) AS first_day
            FROM daily_totals WHERE scope_id = {_SCOPE_ID} AND topic_id IN :topics AND measure IN :measures
            GROUP BY topic_id, measure""",
        **scope.key,
        first=first,
        last=last,
        before=2 * first - last - 1,
        topics=[ALL_TOPICS, *titles],
        measures=[MEMORIES, *measures],
    )
    whole = [row for row in rows if row.topic_id == ALL_TOPICS]
    # Topics with one title are one subject to the reader.
    inside, previous, old = Counter[str](), Counter[str](), set()
    for row in rows:
        if row.topic_id != ALL_TOPICS and row.measure == MEMORIES:
            inside[titles[row.topic_id]] += int(row.inside)
            previous[titles[row.topic_id]] += int(row.previous)
            old |= {titles[row.topic_id]} if row.first_day < first else set()
    topics = [TopicChange(title, inside[title], previous[title], title not in old) for title in inside + previous]
    return Period(
        start,
        end,
        Counter({row.measure: int(row.inside) for row in whole}),
        Counter({row.measure: int(row.previous) for row in whole}),
        sorted(
            topics, key=lambda topic: (-abs(topic.memories - topic.previous_memories), -topic.memories, topic.title)
        ),
    )
