"""Log the insights that appear, change or end from one version to the next.

Leaving the sample is not ending, and coming back is not news, so the feed remembers what it has announced.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeVar

import orjson

from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES
from memsync_pipeline.model.snapshot import INSIGHT_KINDS, INSIGHT_LISTS, Insight, InsightKind, SnapshotContent
from memsync_pipeline.snapshots.backfill import IsBackfill
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.store.corrections import corrections_for
from memsync_pipeline.store.queries import hold
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import chunks

GROWTH = 1.5
"""An insight has changed when it has this many times the memories or users that it was last announced with."""
THEME_GROWTH = 5
"""A theme must also have gained this many memories."""
REMEMBERED = 300
WITHDRAWN = "A memory that it cited has been deleted."
DISMISSED = "It was dismissed."


Key = TypeVar("Key")
Totals = Mapping[tuple[int | None, str], int]
"""By topic and measure."""


@dataclass(slots=True)
class Announced:
    kind: InsightKind
    topic_id: int | None
    variant: str | None
    """A trend's direction, or a risk's or doubt's category."""
    memory_ids: list[int]
    memory_count: int
    user_count: int
    ended: bool = False
    announced_as: str | None = None
    """The id of its last entry, if it has had a new one since."""
    risk_id: int | None = None

    @classmethod
    def of(cls, kind: InsightKind, insight: Insight) -> "Announced":
        variant = insight.get("direction") or insight.get("category")
        counts = insight["memory_count"], insight["user_count"]
        return cls(kind, insight["topic_id"], variant, insight["memory_ids"], *counts, risk_id=insight.get("risk_id"))

    @property
    def follows_the_sample(self) -> bool:
        """Trends come from the totals, and the why plane's findings, which have no topic, from the edges."""
        return self.kind != "trend" and self.topic_id is not None

    def differs(self, now: "Announced") -> bool:
        # Only growth counts: a count that the sample makes waver then changes once at most.
        least = THEME_GROWTH if self.kind == "theme" else 1
        grown = now.memory_count >= max(GROWTH * self.memory_count, self.memory_count + least)
        wider = now.user_count >= max(GROWTH * self.user_count, self.user_count + 1)
        if self.follows_the_sample:
            return grown or wider
        return now.variant != self.variant or (self.kind != "trend" and grown)


class _Entry(NamedTuple):
    change: Literal["appeared", "changed", "ended"]
    insight_id: str
    announced: Announced
    title: str
    text: str
    is_backfill: bool


def record_changes(
    db: Db, state: ScopeState, snapshot_id: int, current: SnapshotContent, is_backfill: IsBackfill
) -> None:
    """Called in the transaction that commits a new version; `state` is the scope's before it."""
    stored = db.value("SELECT insights FROM feed_states WHERE scope_id = :id", id=state.scope_id)
    known = {
        key: Announced(**fields) for key, fields in orjson.loads(stored or "{}").items() if isinstance(fields, dict)
    }
    shown = {insight["id"]: (kind, insight) for kind, name in INSIGHT_LISTS.items() for insight in current[name]}
    if stored:
        _withdraw_deleted_words(db, state)

    totals = _totals(db, state, [announced for key, announced in known.items() if key not in shown])
    entries = []
    for insight_id, (kind, insight) in shown.items():
        now = Announced.of(kind, insight)
        earlier = known.pop(insight_id, None) or _under_another_id(known, shown, now)
        if earlier is None or (earlier.ended and not _is_old_evidence(earlier, now)):
            entries.append(_Entry("appeared", insight_id, now, insight["title"], insight["text"], is_backfill(insight)))
        elif not earlier.ended and earlier.differs(now):
            entries.append(_Entry("changed", insight_id, now, insight["title"], insight["text"], is_backfill(insight)))
        else:
            earlier.topic_id, earlier.memory_ids, earlier.risk_id = now.topic_id, now.memory_ids, now.risk_id
            now = earlier
        known[insight_id] = now

    absent = {key: announced for key, announced in known.items() if key not in shown and not announced.ended}
    for insight_id, reason in _endings(db, state, absent, current, totals).items():
        over = known[insight_id]
        over.ended = True
        title, named_by = last_title(db, state, over.announced_as or insight_id)
        # The title's words must leave the feed with the memories that they came from.
        citing = replace(over, memory_ids=list(dict.fromkeys(over.memory_ids + named_by)))
        entries.append(_Entry("ended", insight_id, citing, title, reason, is_backfill(None)))

    remembered = dict(list(known.items())[-REMEMBERED:])
    db.many(
        "INSERT INTO feed_states (scope_id, insights) VALUES (?, ?) "
        "ON CONFLICT (scope_id) DO UPDATE SET insights = excluded.insights",
        [(state.scope_id, orjson.dumps(remembered).decode())],
    )
    _append(db, state, snapshot_id, entries)


def _totals(db: Db, state: ScopeState, insights: Sequence[Announced]) -> Totals:
    topics = {announced.topic_id for announced in insights if announced.topic_id}
    if not topics:
        return {}
    rows = db.all(
        "SELECT topic_id, measure, n FROM topic_totals WHERE scope_id = :id AND topic_id IN :topics",
        id=state.scope_id,
        topics=[ALL_TOPICS, *topics],
    )
    return {(row.topic_id, row.measure): row.n for row in rows}


def _under_another_id(known: dict[str, Announced], shown: Container[str], now: Announced) -> Announced | None:
    """Regrouped topics or merged worries give an announced insight a new id; its memories give it away."""
    if now.follows_the_sample:
        cited = set(now.memory_ids)
        for insight_id, earlier in known.items():
            if cited and cited.isdisjoint(earlier.memory_ids):
                continue
            shared = len(cited.intersection(earlier.memory_ids))
            same = earlier.kind == now.kind and earlier.follows_the_sample and 2 * shared >= len(now.memory_ids) > 0
            if same and insight_id not in shown:
                return replace(known.pop(insight_id), announced_as=earlier.announced_as or insight_id)
            if same and shared == len(now.memory_ids):
                return replace(earlier, announced_as=earlier.announced_as or insight_id)
    return None


def _is_old_evidence(earlier: Announced, now: Announced) -> bool:
    """An insight can come back into the sample. A stored risk returns only if it is open again."""
    if now.risk_id:
        return False
    return now.follows_the_sample and bool(now.memory_ids) and max(now.memory_ids) <= max([0, *earlier.memory_ids])


def _endings(
    db: Db, state: ScopeState, absent: dict[str, Announced], current: SnapshotContent, totals: Totals
) -> dict[str, str]:
    """Those of the absent insights that are really over, each with the reason."""
    if not absent:
        return {}
    all_cited = list({memory_id for announced in absent.values() for memory_id in announced.memory_ids})
    rows = db.all("SELECT memory_id, risk_state FROM facts WHERE memory_id IN :ids", ids=all_cited)
    states = {row.memory_id: row.risk_state for row in rows}
    dismissed = {each.insight_id for each in corrections_for(db, state.scope) if not each.risk_ids}
    endings = {}
    for insight_id, announced in absent.items():
        kind, cited = announced.kind, announced.memory_ids
        live = [key for key in cited if key in states]
        in_topic = totals.get((announced.topic_id, MEMORIES), 0)
        has_uncited = in_topic > 0 and (not cited or announced.memory_count > len(cited))
        if insight_id in dismissed:
            endings[insight_id] = DISMISSED
        elif kind == "trend":
            # From a full list, a stronger trend may have pushed it.
            if len(current["trends"]) < INSIGHT_KINDS["trend"].limit or not in_topic:
                endings[insight_id] = "It is no longer a trend."
        elif not announced.follows_the_sample:
            if not _is_still_found(db, state, announced):
                endings[insight_id] = "It no longer applies."
        elif kind == "risk":
            if reason := _end_of_risk(db, state, announced, {states[key] for key in live}):
                endings[insight_id] = reason
        elif not live and not has_uncited:
            endings[insight_id] = f"Its memories were deleted{' or' if cited else ', regrouped or'} reworded."
        elif kind == "theme" and not in_topic:
            endings[insight_id] = "Its memories have moved to other themes."
    return endings


def _end_of_risk(db: Db, state: ScopeState, risk: Announced, cited_states: set[str | None]) -> str | None:
    """One without a `risk_id` is a language model's own, and is open while a memory that it cites may be."""
    query = "SELECT 1 FROM risks WHERE scope_id = :id AND risk_id = :risk"
    if db.first(query, id=state.scope_id, risk=risk.risk_id) if risk.risk_id else cited_states & {"open", None}:
        return None
    if "dismissed" in cited_states:
        return DISMISSED
    if "resolved" in cited_states:
        return "A later memory resolves it."
    if "expired" in cited_states:
        return "It has passed."
    return f"Its memories were deleted{' or' if risk.memory_ids else ', resolved or'} reworded."


def _is_still_found(db: Db, state: ScopeState, finding: Announced) -> bool:
    """A snapshot names only the newest of the decisions in doubt. Each finding cites its decision first."""
    flag = "is_risk" if finding.kind == "risk" else "is_doubt"
    query = f"SELECT 1 FROM standings WHERE tenant_id = :tenant AND memory_id = :id AND {flag} = 1"
    return bool(finding.memory_ids and db.first(query, tenant=state.tenant_id, id=finding.memory_ids[0]))


def last_title(db: Db, state: ScopeState, insight_id: str) -> tuple[str, list[int]]:
    """With the memories that it cited."""
    row = db.first(
        "SELECT title, memory_ids FROM insight_changes WHERE scope_id = :id AND insight_id = :insight "
        "ORDER BY change_id DESC LIMIT 1",
        id=state.scope_id,
        insight=insight_id,
    )
    return (row.title, orjson.loads(row.memory_ids)) if row else ("", [])


def _withdraw_deleted_words(db: Db, state: ScopeState) -> None:
    if not db.value("SELECT removal_cursor > content_cursor FROM scopes WHERE scope_id = :id", id=state.scope_id):
        return
    rows = db.all(
        "SELECT change_id, snapshot_id, memory_ids FROM insight_changes WHERE scope_id = :id AND title <> ''",
        id=state.scope_id,
    )
    withdrawn = citing_deleted(db, {(row.change_id, row.snapshot_id): orjson.loads(row.memory_ids) for row in rows})
    db.many(
        "UPDATE insight_changes SET title = '', text = ? WHERE change_id = ?",
        ((WITHDRAWN, key[0]) for key in withdrawn),
    )
    outbox.mark_unpublished(db, outbox.VERSION, {key[1] for key in withdrawn})


def citing_deleted(db: Db, citations: Mapping[Key, list[int]]) -> set[Key]:
    cited = list({memory_id for memory_ids in citations.values() for memory_id in memory_ids})
    query = "SELECT memory_id FROM memories WHERE memory_id IN :ids"
    live = {memory_id for some in chunks(cited) for memory_id in db.column(query, ids=some)}
    return {key for key, memory_ids in citations.items() if not live.issuperset(memory_ids)}


def _append(db: Db, state: ScopeState, snapshot_id: int, entries: list[_Entry]) -> None:
    if entries:
        # Ids must commit in order, or a consumer's cursor could pass one that is yet to commit.
        hold(db, "feed")
    version = state.scope_id, snapshot_id, state.version + 1, times.to_stored(times.now())
    db.insert(
        "insight_changes",
        (
            *("scope_id", "snapshot_id", "version", "changed_at", "first_load"),
            *("change", "insight_id", "kind", "title", "text", "memory_count", "user_count", "memory_ids"),
        ),
        (
            (
                *(*version, int(is_backfill), change, insight_id, announced.kind, title, text),
                *(announced.memory_count, announced.user_count),
                orjson.dumps(announced.memory_ids if title else []).decode(),
            )
            for change, insight_id, announced, title, text, is_backfill in entries
        ),
    )
