"""Whole memories with their telling words marked, and pages of those in a theme or a risk."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, UNASSESSED, Memory
from memsync_pipeline.sample.dates import real_days
from memsync_pipeline.sample.evidence import load_enriched
from memsync_pipeline.sample.privacy import QUOTABLE, is_anonymous, is_guarded, unquotable
from memsync_pipeline.search.terms import query_terms, term
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.tokens import word_pattern, words

_CURSOR = re.compile(r"([-0-9T:.Z]{0,40})_([0-9]{1,18})")


class Quote(NamedTuple):
    memory_id: int
    source_id: str
    user_id: str
    day: date | None
    text: str
    marks: list[Sequence[int]]
    """Spans of the text."""
    signals: tuple[str, ...]
    risk_id: int | None
    risk_state: str | None

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """The text in order, each piece with whether it is marked."""
        place = 0
        for start, end in sorted(map(tuple, self.marks)):
            if start >= place:
                yield self.text[place:start], False
                yield self.text[start:end], True
                place = end
        yield self.text[place:], False


def read_quotes(
    db: Db, state: ScopeState, settings: Settings, memory_ids: Collection[int], about: str = ""
) -> dict[int, Quote]:
    """Those that the scope may quote, in the order given. Marks the words of `about`, or else the subjects.

    Without `about`, it marks the trouble.
    """
    if is_anonymous(state.scope, settings):
        return {}
    days, terms = real_days(db, state)[0], set(query_terms(about))
    shown = sorted(set(memory_ids) - unquotable(db, state.scope, memory_ids, settings))
    found = {}
    for memory in (memory for some in chunks(shown) for memory in load_enriched(db, state, some)):
        text, written = mask(memory.text), days.keep(memory.created_at)
        found[memory.memory_id] = Quote(
            *(memory.memory_id, memory.source_id, memory.user_id, written and written.date(), text),
            *(_marks(memory, text, terms), memory.signals, memory.risk_id, memory.risk_state),
        )
    return {key: found[key] for key in memory_ids if key in found}


def _marks(memory: Memory, text: str, terms: set[int]) -> list[Sequence[int]]:
    if terms:
        found = [piece for piece in word_pattern().finditer(text) if terms.intersection(map(term, words(piece[0])))]
        subjects = (rf"(?<!\w){re.escape(subject)}(?!\w)" for subject in memory.analysis.get("subjects", ()))
        found = found or [use for subject in subjects if (use := re.search(subject, text, re.IGNORECASE))]
        return [piece.span() for piece in found]
    risk = memory.analysis.get("risk")
    return [risk["cue"]] if risk and "key_point" not in risk else []


class MemoryFilter(NamedTuple):
    """The memories of some topics, or the open ones of a risk, between two days that are both inclusive."""

    topic_ids: Sequence[int] = ()
    risk_id: int | None = None
    start: date | None = None
    end: date | None = None

    def sql(self, state: ScopeState) -> tuple[str, dict[str, object]]:
        """A condition on `facts f`, with its parameters. A risk counts repeats, as its snapshot does."""
        conditions = ["f.scope_id = :scope" if state.user_id else "f.tenant_scope_id = :scope"]
        params: dict[str, object] = {"scope": state.scope_id}
        if self.risk_id is None:
            conditions.append("f.topic_id IN :topics AND f.copies > 0")
            params["topics"] = list(self.topic_ids)
        else:
            conditions.append("f.risk_id = :risk AND f.risk_state = 'open'")
            params["risk"] = self.risk_id
        if self.start or self.end:
            conditions.append("f.created_at >= :start AND f.created_at < :stop")
            stop = min(self.end or date.max, date.max - timedelta(days=1)) + timedelta(days=1)
            params |= {"start": (self.start or date.min).isoformat(), "stop": stop.isoformat()}
        return " AND ".join(conditions), params


class Members(NamedTuple):
    total: int
    withheld: int
    """Of `total`, those that the scope may not quote. Their users are not listed for them."""
    users: list[tuple[str, int]]
    """Each with their number of memories, the most first."""


def count_members(db: Db, state: ScopeState, settings: Settings, group: MemoryFilter) -> Members:
    condition, params = group.sql(state)
    rows = db.all(
        f"""SELECT s.user_id, n, shown FROM (
                SELECT f.scope_id + 0 AS scope_id, count(*) AS n,
                       count(*) FILTER (WHERE {_shown(db, state, settings)}) AS shown
                FROM facts f WHERE {condition} GROUP BY 1
            ) AS counts JOIN scopes s ON s.scope_id = counts.scope_id ORDER BY shown DESC, s.user_id""",
        **params,
    )
    count, users = sum(row.n for row in rows), [(row.user_id, row.shown) for row in rows if row.shown]
    return Members(count, count - sum(n for _, n in users), users)


def all_memories(
    db: Db, state: ScopeState, settings: Settings, start: date | None, end: date | None
) -> tuple[MemoryFilter, Members]:
    """The scope's memories between two days, counted from its totals and so without their users."""
    query = f"SELECT topic_id FROM topic_totals WHERE scope_id = :id AND measure = '{MEMORIES}'"
    topic_ids = db.column(query, id=state.scope_id) or [ALL_TOPICS]
    counts = db.all(
        f"""SELECT measure, sum(n) FROM daily_totals WHERE scope_id = :id AND topic_id = {ALL_TOPICS}
            AND measure IN :measures {"AND day BETWEEN :first AND :last" * bool(start or end)} GROUP BY measure""",
        id=state.scope_id,
        measures=[MEMORIES, *("private", UNASSESSED) * is_guarded(db, state.scope, settings)],
        first=times.day_number(start or date.min),
        last=times.day_number(end or date.max),
    )
    sums = {measure: int(n) for measure, n in counts}
    return MemoryFilter(topic_ids, start=start, end=end), Members(sums.pop(MEMORIES, 0), sum(sums.values()), [])


def page_of(
    db: Db, state: ScopeState, settings: Settings, group: MemoryFilter, before: str | None, limit: int
) -> tuple[list[int], str | None]:
    """The ids of quotable memories, newest first, and the `before` of the next page."""
    if not (cursor := _CURSOR.fullmatch(before or "9999-99_0")):
        raise InvalidInput("The page's cursor is not one of ours. Go back to the first page.")
    condition, params = group.sql(state)
    rows = db.all(
        f"""SELECT f.created_at, f.memory_id FROM facts f WHERE {condition} AND {_shown(db, state, settings)}
            AND (f.created_at, f.memory_id) < (:at, :id) ORDER BY 1 DESC, 2 DESC LIMIT {limit + 1}""",
        **params,
        at=cursor[1],
        id=int(cursor[2]),
    )
    following = "{}_{}".format(*rows[limit - 1]) if len(rows) > limit else None
    return [row.memory_id for row in rows[:limit]], following


def counts_by_day(db: Db, state: ScopeState, group: MemoryFilter) -> dict[int, int]:
    condition, params = group.sql(state)
    rows = db.all(f"SELECT substr(f.created_at, 1, 10), count(*) FROM facts f WHERE {condition} GROUP BY 1", **params)
    return {times.day_number(date.fromisoformat(day)): count for day, count in rows if day}


def _shown(db: Db, state: ScopeState, settings: Settings) -> str:
    if is_anonymous(state.scope, settings):
        return "1 = 0"
    return QUOTABLE if is_guarded(db, state.scope, settings) else "1 = 1"
