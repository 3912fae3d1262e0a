"""A scope's themes over time, from the dated totals, which a first import already has."""

from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple

from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.themes import OTHER_TITLE
from memsync_pipeline.sample.dates import real_days
from memsync_pipeline.snapshots.themes import shown_themes
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState, read_states

_SCOPE_ID = "(SELECT scope_id FROM scopes WHERE tenant_id = :tenant_id AND user_id = :user_id)"


class ThemeChange(NamedTuple):
    theme_id: int
    title: str
    memories: int
    previous_memories: int
    share: float
    previous_share: float
    points: int | None
    """The change in its share, in percentage points, so that falling volume does not make every theme fall."""
    is_new: bool


class Period(NamedTuple):
    """The days from `start` to `end`, both inclusive, beside as many days before them."""

    start: date
    end: date
    counts: dict[str, int]
    """By measure."""
    previous_counts: dict[str, int]
    topics: list[ThemeChange]
    """Largest change first."""

    @property
    def previous_end(self) -> date:
        return self.start - min(timedelta(days=1), self.start - date.min)

    @property
    def previous_start(self) -> date:
        return self.previous_end - min(self.end - self.start, self.previous_end - date.min)


def daily_counts(
    db: Db, scope: Scope, measure: str, topic_ids: Collection[int], start: date, end: date
) -> dict[int, int]:
    rows = db.all(
        f"""SELECT day, sum(n) AS n FROM daily_totals WHERE scope_id = {_SCOPE_ID} AND topic_id IN :topics
            AND measure = :measure AND day BETWEEN :start AND :end GROUP BY day""",
        **scope.key,
        topics=list(topic_ids),
        measure=measure,
        start=times.day_number(start),
        end=times.day_number(end),
    )
    return {row.day: int(row.n) for row in rows}


def compare_period(db: Db, scope: Scope, start: date, end: date, measures: Collection[str]) -> Period:
    first, last = times.day_number(start), times.day_number(end)
    themes = [theme for state in read_states(db, [scope]) for theme in shown_themes(db, state)]
    # Themes with one title are one subject to the reader.
    titles = {key: theme.title for theme in themes if theme.title != OTHER_TITLE for key in theme.topic_ids}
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
    inside, previous, old = Counter[str](), Counter[str](), set()
    for row in rows:
        if row.topic_id != ALL_TOPICS and row.measure == MEMORIES:
            inside[titles[row.topic_id]] += int(row.inside)
            previous[titles[row.topic_id]] += int(row.previous)
            old |= {titles[row.topic_id]} if row.first_day < first else set()
    counts = Counter({row.measure: int(row.inside) for row in whole})
    previous_counts = Counter({row.measure: int(row.previous) for row in whole})
    ids = {theme.title: theme.id for theme in reversed(themes)}
    changes = []
    for title in inside + previous:
        share, earlier = inside[title] / max(counts[MEMORIES], 1), previous[title] / max(previous_counts[MEMORIES], 1)
        points = round(100 * share) - round(100 * earlier) if counts[MEMORIES] and previous_counts[MEMORIES] else None
        sizes = inside[title], previous[title], share, earlier
        changes.append(ThemeChange(ids[title], title, *sizes, points, title not in old))
    changes.sort(key=lambda change: (-abs(change.points or 0), -change.memories, change.title))
    return Period(start, end, counts, previous_counts, changes)


def dated_days(db: Db, state: ScopeState) -> range:
    """From the scope's first memory to its last, as day numbers, stray dates aside."""
    real = real_days(db, state)[0]
    first, last = db.run(
        f"""SELECT min(day), max(day) FROM daily_totals WHERE scope_id = :id AND topic_id = {ALL_TOPICS}
            AND measure = '{MEMORIES}' AND day BETWEEN :first AND :last""",
        id=state.scope_id,
        **real._asdict(),
    ).one()
    return range(0) if first is None else range(first, last + 1)
