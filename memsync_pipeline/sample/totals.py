"""Read a scope's running totals, in all and by day. A theme's are the sums of its topics'."""

from collections.abc import Collection, Sequence

import numpy as np

from memsync_pipeline.model import times
from memsync_pipeline.model.days import Days
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, RECALLS, RISKS, Series, Total
from memsync_pipeline.model.themes import Theme
from memsync_pipeline.model.trackers import TRACKED
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState

SERIES_DAYS = 3 * 366

Key = tuple[str, int]


def read_totals(
    db: Db, state: ScopeState, topic_ids: Collection[int], themes: Sequence[Theme], days: Days
) -> tuple[dict[Key, Total], dict[Key, Series]]:
    """By measure and id, for these topics and for the themes and all of theirs."""
    totals = _totals(db, state, sorted({*topic_ids, *(key for theme in themes for key in theme.topic_ids)}), days)
    series = _series(db, state, totals)
    add_theme_totals(totals, series, themes)
    return totals, series


def add_theme_totals(totals: dict[Key, Total], series: dict[Key, Series], themes: Sequence[Theme]) -> None:
    measures = {measure for measure, _ in totals}
    merged = [topic for theme in themes for topic in (theme, *theme.children) if topic.merged]
    for theme in (*merged, *(theme for theme in themes if theme.children)):
        for measure in sorted(measures):
            keys = [(measure, topic_id) for topic_id in theme.topic_ids]
            if parts := [totals[key] for key in keys if key in totals]:
                totals[measure, theme.id] = _total_of(parts, theme.user_count if measure == MEMORIES else None)
            if dated := [series[key] for key in keys if key in series]:
                series[measure, theme.id] = _series_of(dated)
            for topic_id in theme.merged:
                totals.pop((measure, topic_id), None)
                series.pop((measure, topic_id), None)


def _total_of(parts: list[Total], users: int | None) -> Total:
    """Where the users are not known, those of one topic are a lower bound."""
    days = [day for part in parts for day in (part.first_day, part.last_day) if day]
    users = users or max(part.users for part in parts)
    return Total(sum(part.n for part in parts), users, min(days, default=None), max(days, default=None))


def _series_of(parts: list[Series]) -> Series:
    """A user who wrote in two of the topics on one day is two of its `user_days`."""
    days, *columns = map(np.concatenate, zip(*parts, strict=True))
    days, places = np.unique(days, return_inverse=True)
    return Series(days, *(np.bincount(places, column).astype(np.int64) for column in columns))


def _totals(db: Db, state: ScopeState, topic_ids: list[int], days: Days) -> dict[Key, Total]:
    dated = (
        "FROM daily_totals d WHERE d.scope_id = t.scope_id AND d.topic_id = t.topic_id AND d.measure = t.measure "
        "AND d.day BETWEEN :first AND :last"
    )
    rows = db.all(
        f"""SELECT measure, topic_id, n, users, (SELECT min(day) {dated}), (SELECT max(day) {dated})
            FROM topic_totals t WHERE scope_id = :id AND topic_id IN :topics""",
        id=state.scope_id,
        topics=topic_ids,
        **days._asdict(),
    )
    return {
        (measure, topic_id): Total(n, users, None, None)
        if first is None
        else Total(n, users, times.day_date(first), times.day_date(last))
        for measure, topic_id, n, users, first, last in sorted(map(tuple, rows))
    }


def _series(db: Db, state: ScopeState, totals: dict[Key, Total]) -> dict[Key, Series]:
    # One text per topic and column: fetching a row per day would cost more than all the rest of a refresh.
    joined = db.joined("{}", order="day")
    columns = ("day", "n") if state.user_id else ("day", "n", "user_days", "squares")
    series = {}
    for stream in (MEMORIES, RECALLS, RISKS, *(measure for measure, _ in totals if measure.startswith(TRACKED))):
        whole = totals.get((RECALLS if stream == RECALLS else MEMORIES, ALL_TOPICS))
        if (stream, ALL_TOPICS) not in totals or whole is None or whole.first_day is None or whole.last_day is None:
            continue
        rows = db.all(
            f"""SELECT topic_id, count(*), {", ".join(map(joined.format, columns))} FROM daily_totals
                WHERE scope_id = :id AND topic_id IN :topics AND measure = :stream AND day BETWEEN :first AND :last
                GROUP BY topic_id ORDER BY topic_id""",
            id=state.scope_id,
            topics=[topic_id for measure, topic_id in totals if measure == stream],
            stream=stream,
            first=max(times.day_number(whole.last_day) - SERIES_DAYS + 1, times.day_number(whole.first_day)),
            last=times.day_number(whole.last_day),
        )
        arrays = [
            np.fromstring(",".join(row[2 + column] for row in rows), dtype=np.int64, sep=",")
            for column in range(len(columns))
        ]
        if state.user_id:
            arrays += [np.ones_like(arrays[1]), arrays[1] ** 2]
        days, counts, user_days, squares = arrays
        start = 0
        for row in rows:
            part = slice(start, start := start + row[1])
            series[stream, row[0]] = Series(days[part], counts[part], user_days[part], squares[part])
    return series
