"""The event and recall streams, totalled per memory and credited to its topic while it lives."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from memsync_pipeline.enrich.rows import Edits, Enriched, rows_where
from memsync_pipeline.enrich.totals import Counts, day_of
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, DEDUPLICATED, DELETED, RECALLS, UPDATED
from memsync_pipeline.store import Db
from memsync_pipeline.store.sets import rows_with_keys

ActivityDays = Counter[tuple[int, str, str, int]]
"""By `scope_id`, `source_id`, measure and day."""

# Both give user_id, source_id, measure and time. Our own events carry the clock's time, so they count as undated.
EVENT_ROWS = (
    "SELECT user_id, source_id, type, CASE WHEN origin = 'source' THEN at END FROM events "
    "WHERE NOT (origin = 'store' AND type = 'deduplicated')"
)
RECALL_ROWS = f"SELECT user_id, source_id, '{RECALLS}', at FROM recalls WHERE 1 = 1"


@dataclass(slots=True)
class Activity:
    """Some events and recalls, summed."""

    days: ActivityDays = field(default_factory=Counter)
    last_recalled_at: dict[tuple[int, str], str] = field(default_factory=dict)
    active_at: dict[int, str] = field(default_factory=dict)

    def add(self, scope_id: int, source_id: str, measure: str, at: object) -> None:
        moment = times.from_stored(at)
        stored = times.to_stored(moment) if moment else ""
        self.active_at[scope_id] = max(stored, self.active_at.get(scope_id, ""))
        if measure != "created":
            self.days[scope_id, source_id, measure, day_of(stored)] += 1
        if measure == RECALLS:
            source = scope_id, source_id
            self.last_recalled_at[source] = max(stored, self.last_recalled_at.get(source, ""))

    def memory_rows(self, tenant_scope_id: int) -> list[tuple[Any, ...]]:
        """Rows for the table `activity`."""
        sums: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        for (scope_id, source_id, measure, _), n in self.days.items():
            sums[scope_id, source_id][measure] += n
        return [
            (*source, tenant_scope_id, n[RECALLS], self.last_recalled_at.get(source, ""), n[UPDATED], n[DEDUPLICATED])
            for source, n in sums.items()
        ]


def credit_topics(counts: Counts, days: ActivityDays, facts: Iterable[Enriched], sign: int = 1) -> None:
    topics: dict[tuple[int, str], list[int]] = defaultdict(list)
    for fact in facts:
        topics[fact.scope_id, fact.source_id] += (fact.topic_id, ALL_TOPICS)
    for (scope_id, source_id, measure, day), n in days.items():
        if measure != DELETED:
            for topic_id in topics.get((scope_id, source_id), ()):
                counts[scope_id, topic_id, measure, day] += sign * n


def count_deletes(counts: Counts, days: ActivityDays) -> None:
    for (scope_id, _, measure, day), n in days.items():
        if measure == DELETED:
            counts[scope_id, ALL_TOPICS, DELETED, day] += n


def move_earlier_activity(db: Db, counts: Counts, edits: Edits) -> None:
    """Take what is already counted from memories that leave a topic, and give it to those that enter one."""
    leaving, entering = _moved(edits.before, edits.after), _moved(edits.after, edits.before)
    sources = {(fact.scope_id, fact.source_id) for fact in (*leaving, *entering)}
    columns = ("scope_id", "source_id", "measure", "day", "n")
    rows = rows_with_keys(db, "activity_days", columns, {"scope_id": "BIGINT", "source_id": "TEXT"}, sources)
    days: ActivityDays = Counter({(row[0], row[1], row[2], row[3]): row[4] for row in rows})
    if days:
        credit_topics(counts, days, leaving, -1)
        credit_topics(counts, days, entering)


def _moved(these: dict[tuple[int, int], Enriched], those: dict[tuple[int, int], Enriched]) -> Sequence[Enriched]:
    return [
        fact
        for key, fact in these.items()
        if (other := those.get(key)) is None or (other.topic_id, other.source_id) != (fact.topic_id, fact.source_id)
    ]


def add_activity(db: Db, counts: Counts, tenant_scope_id: int, activity: Activity) -> None:
    """Store new activity and count it. The facts must be written first."""
    credit_topics(counts, activity.days, rows_where(db, "source_id", {key[:2] for key in activity.days}))
    count_deletes(counts, activity.days)
    db.many(
        """INSERT INTO activity_days (scope_id, source_id, measure, day, n) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (scope_id, source_id, measure, day) DO UPDATE SET n = activity_days.n + excluded.n""",
        sorted((*key, n) for key, n in activity.days.items()),
    )
    db.many(
        f"""INSERT INTO activity (scope_id, source_id, tenant_scope_id, recall_count, last_recalled_at, update_count,
                duplicate_count) VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (scope_id, source_id) DO UPDATE SET
                recall_count = activity.recall_count + excluded.recall_count,
                last_recalled_at = {db.greatest}(activity.last_recalled_at, excluded.last_recalled_at),
                update_count = activity.update_count + excluded.update_count,
                duplicate_count = activity.duplicate_count + excluded.duplicate_count""",
        activity.memory_rows(tenant_scope_id),
    )
    db.many(
        f"UPDATE scopes SET active_at = {db.greatest}(active_at, ?) WHERE scope_id = ?",
        ((at, scope_id) for scope_id, at in activity.active_at.items()),
    )
