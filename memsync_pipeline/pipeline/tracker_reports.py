"""What a tracker has found in a scope. Each read first applies the writes that it must reflect."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta

from memsync_pipeline.enrich import enrich
from memsync_pipeline.enrich.trackers.stored import TrackerRow, read_trackers
from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model import times
from memsync_pipeline.model.days import Days
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Series, Total
from memsync_pipeline.model.scope import Scope, check_id
from memsync_pipeline.model.trackers import (
    MAX_PAGE,
    Match,
    MatchingUser,
    MatchPage,
    Tracker,
    TrackerReport,
    TrackerTrend,
    Week,
    measure_of,
)
from memsync_pipeline.sample.dates import real_days
from memsync_pipeline.sample.privacy import QUOTABLE, is_anonymous, is_guarded
from memsync_pipeline.sample.totals import read_totals
from memsync_pipeline.sample.trackers import FACT, leading, of_scope, passage, shown
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.store.scopes import ScopeState, read_states
from memsync_pipeline.synthesis.trackers.points import tracker_trend, trend_sentence
from memsync_pipeline.synthesis.trends.detection import MIN_TOPIC_COUNT, can_show_trend
from memsync_pipeline.synthesis.wording import clause

QUOTES = 5
BORDERLINE = 3
"""On each side of the cut-off."""
_NONE = Total(0, 0, None, None)
_CURSOR = re.compile(r"([01]\.\d{3}):(\d{1,18})")


def find_tracker(db: Db, tenant_id: str, name: str) -> TrackerRow:
    if not (found := read_trackers(db, tenant_id, check_id("The tracker's name", name))):
        raise NotFound(f"Tenant {tenant_id!r} has no tracker {name!r}. `memsync track list` names those it has.")
    return found[0]


def list_trackers(store: Store, scope: Scope) -> list[Tracker]:
    """The tenant's trackers by name, with the scope's counts."""
    enrich(store, [scope])
    with store.read() as db:
        findings = _Findings(store, db, scope)
        return [findings.summary(row) for row in sorted(read_trackers(db, scope.tenant_id), key=lambda row: row.name)]


def show_tracker(store: Store, scope: Scope, name: str) -> TrackerReport:
    enrich(store, [scope])
    with store.read() as db:
        return _Findings(store, db, scope).report(find_tracker(db, scope.tenant_id, name))


def tracker_matches(store: Store, scope: Scope, name: str, *, after: str | None = None, limit: int = 50) -> MatchPage:
    """Best first. A page is shorter than `limit` by the matches that are withheld or repeat another."""
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"The limit must be from 1 to {MAX_PAGE:,}.")
    if not (cursor := _CURSOR.fullmatch(after or "1.001:0")):
        raise InvalidInput("`after` is not a cursor. Pass the `next` of the page before, or nothing for the first.")
    enrich(store, [scope])
    with store.read() as db:
        tracker, findings = find_tracker(db, scope.tenant_id, name), _Findings(store, db, scope)
        rows = leading(
            db,
            findings.state,
            tracker.tracker_id,
            guarded=findings.guarded,
            where="matched = 1 AND (score, memory_id) < (:score, :memory)",
            limit=limit + 1,
            score=float(cursor[1]),
            memory=int(cursor[2]),
        )
    last = rows[limit - 1] if len(rows) > limit and not findings.anonymous else None
    return MatchPage(
        matches=findings.matches(rows[:limit]), next=f"{last.score:.3f}:{last.memory_id}" if last else None
    )


class _Findings:
    def __init__(self, store: Store, db: Db, scope: Scope) -> None:
        self._db, self.guarded = db, is_guarded(db, scope, store.settings)
        unseen = ScopeState(0, scope.tenant_id, scope.user_id or "", 0, 0, None, 0, 0, 0, 0, 0, None, None)
        self.state = next(iter(read_states(db, [scope])), unseen)
        self.anonymous = is_anonymous(scope, store.settings)
        self._floor = store.settings.min_users if self.anonymous else 0
        self._days: Days = real_days(db, self.state)[0]
        self._totals, self._series = read_totals(db, self.state, [ALL_TOPICS], [], self._days)

    def summary(self, tracker: TrackerRow) -> Tracker:
        total = self._totals.get((measure_of(tracker.tracker_id), ALL_TOPICS), _NONE)
        if below_floor := total.users < self._floor:
            total = _NONE
        matcher = tracker.fitted_matcher()
        # Examples are often copied from someone's memory, so one user is not shown them.
        is_whole = not self.state.user_id
        return Tracker(
            name=tracker.name,
            question=tracker.question,
            examples=tracker.wanted[1:] * is_whole,
            counter_examples=tracker.unwanted * is_whole,
            memory_count=total.n,
            user_count=total.users,
            first_seen=total.first_day.isoformat() if total.first_day else None,
            last_seen=total.last_day.isoformat() if total.last_day else None,
            complete=tracker.read_to is None,
            cutoff=matcher.cutoff if matcher else None,
            below_floor=below_floor,
        )

    def report(self, tracker: TrackerRow) -> TrackerReport:
        db, state, key, summary = self._db, self.state, tracker.tracker_id, self.summary(tracker)
        own = None if summary["below_floor"] else self._series.get((measure_of(key), ALL_TOPICS))
        users = db.all(
            f"""SELECT u.user_id, count(*) AS n, max(t.created_at) AS last_seen
                FROM tracker_scores t {FACT} JOIN scopes u ON u.scope_id = t.scope_id
                WHERE {of_scope(state)} AND matched = 1 AND f.copies > 0 {f"AND {QUOTABLE}" * self.guarded}
                  {"AND 1 = 0" * self.anonymous}
                GROUP BY u.user_id ORDER BY 2 DESC, 3 DESC, 1""",
            tracker=key,
            scope=state.scope_id,
        )
        above = leading(db, state, key, guarded=self.guarded, order="ASC", where="matched = 1 AND verdict IS NULL")
        below = leading(db, state, key, guarded=self.guarded, where="matched = 0 AND verdict IS NULL")
        best = {
            match["quote"].casefold(): match
            for match in self.matches(leading(db, state, key, guarded=self.guarded))[::-1]
        }
        quotes = sorted(best.values(), key=lambda match: -match["score"])[:QUOTES]
        borderline = [*reversed(self.matches(above)[:BORDERLINE]), *self.matches(below)[:BORDERLINE]]
        return TrackerReport(
            **summary,
            weeks=_weeks(own, self._series.get((MEMORIES, ALL_TOPICS))),
            trend=self._trend(tracker, summary),
            users=[
                MatchingUser(user_id=row.user_id, memory_count=row.n, last_seen=self._time(row.last_seen, 10))
                for row in users
            ],
            quotes=quotes,
            borderline=[match for match in borderline if match not in quotes],
            withheld_count=summary["memory_count"] - sum(row.n for row in users),
        )

    def matches(self, rows: Sequence[Row]) -> list[Match]:
        return [
            Match(
                memory_id=row.memory_id,
                source_id=row.source_id,
                user_id=row.user_id,
                created_at=self._time(row.created_at),
                score=row.score,
                quote=clause(*passage(row)),
                verdict=None if row.verdict is None else "right" if row.verdict else "wrong",
            )
            for row in shown(rows)
            if not self.anonymous
        ]

    def _time(self, stored: str, length: int | None = None) -> str | None:
        moment = self._days.keep(times.from_stored(stored))
        return times.to_json(moment)[:length] if moment else None

    def _trend(self, tracker: TrackerRow, summary: Tracker) -> TrackerTrend:
        whole = self._series.get((MEMORIES, ALL_TOPICS))
        if tracker.read_to is not None:
            return TrackerTrend(direction=None, text="The trend is not assessed until the past has been read.")
        if summary["below_floor"]:
            return TrackerTrend(direction=None, text=f"Fewer than {self._floor} users match, so nothing is shown.")
        if summary["memory_count"] < MIN_TOPIC_COUNT or whole is None or not can_show_trend(whole):
            return TrackerTrend(direction=None, text="There are too few dated matches to assess a trend.")
        if trend := tracker_trend(self._series, tracker.tracker_id):
            is_falling = trend.direction == "falling"
            return TrackerTrend(direction="falling" if is_falling else "rising", text=trend_sentence(trend))
        return TrackerTrend(direction="steady", text="Its share of memories has not changed beyond chance.")


def _weeks(own: Series | None, whole: Series | None) -> list[Week]:
    """From the first match to the scope's newest memory, empty weeks included."""
    if own is None or whole is None:
        return []
    counts: Counter[date] = Counter()
    for number, count in zip([*own.days.tolist(), int(whole.days[-1])], [*own.counts.tolist(), 0], strict=True):
        day = times.day_date(number)
        counts[day - timedelta(days=day.weekday())] += count
    mondays = (min(counts) + timedelta(weeks=n) for n in range((max(counts) - min(counts)).days // 7 + 1))
    return [Week(week=monday.isoformat(), memory_count=counts[monday]) for monday in mondays]
