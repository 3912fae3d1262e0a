"""Tell news from backfill: news is dated no earlier than the data that its tenant already had."""

from collections.abc import Callable
from datetime import date, timedelta

import orjson

from memsync_pipeline.model import times
from memsync_pipeline.model.snapshot import Insight
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState

LATE = timedelta(days=14)
"""Exports overlap and lag, and a needless alert costs less than a missed one."""
FRESH = timedelta(days=2)
"""In a tenant's first load, only what is this close to today is news."""

IsBackfill = Callable[[Insight | None], bool]


class Backfill:
    """For one transaction, in which many users are held against one snapshot of their tenant."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._as_of: dict[int, str | None] = {}

    def test_for(self, state: ScopeState, watermark: int) -> IsBackfill:
        """For the version that follows `state` and has read up to `watermark`. An ending has no insight."""
        earlier = self._snapshot_before(state, self._load_time(state, watermark))

        def is_backfill(insight: Insight | None) -> bool:
            day = insight and _newest_day(insight)
            # A tracker that was added or corrected finds old memories, which are no news.
            if insight and "tracker" in insight and max(insight["memory_ids"], default=watermark) <= state.watermark:
                return not self._was_revised(state, insight["memory_ids"])
            if earlier is None:
                return not day or day < (times.now() - FRESH).date()
            if not insight or not day or not (as_of := self._as_of_snapshot(earlier)):
                return False
            return (date.fromisoformat(as_of[:10]) - day) > LATE and not self._has_just_changed(state, insight)

        return is_backfill

    def _load_time(self, state: ScopeState, watermark: int) -> str:
        """All rows of one load are stored under the time of its start, however many refreshes it spans."""
        query = "SELECT stored_at FROM memories WHERE memory_id = :id"
        stored_at = self._db.value(query, id=watermark) if watermark > state.watermark else None
        return stored_at or times.to_stored(times.now())

    def _snapshot_before(self, state: ScopeState, moment: str) -> int | None:
        """The tenant's or, as a tenant may wait a day for its first, the scope's own."""
        snapshot_id: int | None = None
        for user_id in dict.fromkeys(("", state.user_id)):
            snapshot_id = snapshot_id or self._db.value(
                """SELECT snapshot_id FROM scopes s JOIN snapshots n ON n.scope_id = s.scope_id
                   WHERE tenant_id = :tenant AND user_id = :user AND n.computed_at <= :moment
                   ORDER BY n.version DESC LIMIT 1""",
                tenant=state.tenant_id,
                user=user_id,
                moment=moment,
            )
        return snapshot_id

    def _as_of_snapshot(self, snapshot_id: int) -> str | None:
        if snapshot_id not in self._as_of:
            content = self._db.value("SELECT content FROM snapshots WHERE snapshot_id = :id", id=snapshot_id)
            self._as_of[snapshot_id] = orjson.loads(content or "{}").get("as_of")
        return self._as_of[snapshot_id]

    def _has_just_changed(self, state: ScopeState, insight: Insight) -> bool:
        """An old memory that is edited now, or an old decision that loses its basis now, is news."""
        known = [key for key in insight["memory_ids"] if key <= state.watermark]
        if not known:
            return False
        return (insight["topic_id"] is None and "tracker" not in insight) or self._was_revised(state, known)

    def _was_revised(self, state: ScopeState, memory_ids: list[int]) -> bool:
        query = "SELECT 1 FROM revisions WHERE memory_id IN :ids AND revised_at >= :since LIMIT 1"
        return bool(self._db.first(query, ids=memory_ids, since=state.computed_at))


def _newest_day(insight: Insight) -> date | None:
    day = insight["current_window"]["end"] if "current_window" in insight else insight["last_seen"]
    return date.fromisoformat(day[:10]) if day else None
