"""Read a scope's matches of its tenant's trackers."""

from collections.abc import Sequence
from typing import Literal

from memsync_pipeline.enrich.rows import wording_hash
from memsync_pipeline.enrich.trackers.shortlist import passage_spans
from memsync_pipeline.model.evidence import ALL_TOPICS
from memsync_pipeline.model.trackers import Tracked, measure_of
from memsync_pipeline.sample.privacy import QUOTABLE
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.sentences import Span

LOOKED_AT = 50
"""Matches among which a snapshot looks for those that it may quote."""
FACT = "JOIN facts f ON f.memory_id = t.memory_id AND f.scope_id = t.scope_id"


def of_scope(state: ScopeState) -> str:
    """A condition on `tracker_scores`, given `:tracker` and `:scope`."""
    return "tracker_id = :tracker" + " AND t.scope_id = :scope" * bool(state.user_id)


def leading(
    db: Db,
    state: ScopeState,
    tracker_id: int,
    *,
    guarded: bool,
    by: Literal["score", "created_at"] = "score",
    order: Literal["ASC", "DESC"] = "DESC",
    where: str = "matched = 1",
    limit: int = LOOKED_AT,
    **params: object,
) -> Sequence[Row]:
    """The first `limit` scored memories. `text` is null where one may not be shown, or repeats another."""
    is_shown = f"f.copies > 0 AND m.user_id = u.user_id{f' AND {QUOTABLE}' * guarded}"
    return db.all(
        f"""SELECT t.*, f.source_id, f.wording_hash, u.user_id,
                   CASE WHEN {is_shown} THEN CAST(m.text AS TEXT) END AS text
            FROM (SELECT * FROM tracker_scores t WHERE {of_scope(state)} AND {where}
                  ORDER BY {by} {order}, memory_id {order} LIMIT :limit) t
            {FACT} JOIN scopes u ON u.scope_id = t.scope_id
            LEFT JOIN memories m ON m.memory_id = t.memory_id AND m.tenant_id = u.tenant_id
            ORDER BY t.{by} {order}, t.memory_id {order}""",
        tracker=tracker_id,
        scope=state.scope_id,
        limit=limit,
        **params,
    )


def shown(rows: Sequence[Row]) -> list[Row]:
    """Of `leading`'s rows, those that may be quoted and have not been reworded since they were scored."""
    return [row for row in rows if row.text is not None and wording_hash(row.text) == row.wording_hash]


def passage(row: Row) -> tuple[str, Span]:
    """The masked text, and the part of it that matches best."""
    text = mask(row.text)
    # A later release may split or mask it otherwise.
    spans = passage_spans(text) or [(0, len(text))]
    return text, spans[min(row.sentence, len(spans) - 1)]


def tracked(db: Db, state: ScopeState, *, guarded: bool) -> list[Tracked]:
    """The trackers that have read the past and have matches here, each with its best two and its newest."""
    trackers = db.all(
        "SELECT tracker_id, name, question FROM trackers WHERE tenant_id = :tenant AND read_to IS NULL ORDER BY name",
        tenant=state.tenant_id,
    )
    if not trackers:
        return []
    query = f"SELECT measure FROM topic_totals WHERE scope_id = :id AND topic_id = {ALL_TOPICS}"
    measures, found = set(db.column(query, id=state.scope_id)), []
    for tracker_id, name, question in trackers:
        if measure_of(tracker_id) in measures:
            best = shown(leading(db, state, tracker_id, guarded=guarded))[:2]
            newest = shown(leading(db, state, tracker_id, guarded=guarded, by="created_at"))[:1]
            spans = {row.memory_id: passage(row)[1] for row in (*newest, *best)}
            found.append(Tracked(tracker_id, name, question, spans, max((row.score for row in best), default=0)))
    return found
