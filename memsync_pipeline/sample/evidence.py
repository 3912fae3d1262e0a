"""Gather what a synthesiser may read about a scope: its sample, its busiest memories and its running totals."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import orjson

from memsync_pipeline.enrich.rows import signal_names, text_list, wording_hash
from memsync_pipeline.model import times
from memsync_pipeline.model.days import Days
from memsync_pipeline.model.evidence import (
    ALL_TOPICS,
    MEMORIES,
    RECALLS,
    Evidence,
    Memory,
    Series,
    Strategy,
    Total,
)
from memsync_pipeline.sample.dates import real_days, without_stray_dates
from memsync_pipeline.sample.privacy import is_guarded, safe_evidence
from memsync_pipeline.sample.risks import conflicts, fixes, open_risks, replacements
from memsync_pipeline.sample.strategies import Sample
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import also_listed_sql, as_text_sql
from memsync_pipeline.why.findings import findings

LAST_RECALLED = 30
MOST_REVISED = 10
SERIES_DAYS = 3 * 366


def gather(db: Db, state: ScopeState, samples: Sequence[Sample], settings: Settings) -> Evidence:
    """`db` must be the transaction that `state` and `samples` were read in."""
    strategies: dict[int, tuple[Strategy, ...]] = defaultdict(tuple)
    for sample in samples:
        for pick in sample.picks:
            strategies[pick.memory_id] += (sample.strategy,)
    found = findings(db, state.scope, sorted(strategies))
    cited = [memory_id for insight in (*found.risks, *found.skepticism_points) for memory_id in insight["memory_ids"]]
    days, as_of = real_days(db, state)
    risks, risk_count = open_risks(db, state, as_of, strategies, with_private=not is_guarded(db, state.scope, settings))
    sampled = {*strategies, *_busiest(db, state)}
    found.replaced_by = replacements(db, state, sampled) | found.replaced_by
    conflicting = conflicts(db, state)
    cited += chain(*found.replaced_by.items(), *conflicting, *(risk.memory_ids for risk in risks))
    memories = _memories(db, state, {*sampled, *cited, *fixes(db, sampled).values()})
    for memory in memories:
        memory.strategies = strategies.get(memory.memory_id, ())

    topic_ids = sorted({ALL_TOPICS, *(memory.topic_id for memory in memories if memory.topic_id)})
    totals = _totals(db, state, topic_ids, days)
    labels = db.all("SELECT topic_id, label FROM topics WHERE topic_id IN :ids AND label IS NOT NULL", ids=topic_ids)
    evidence = Evidence(
        scope=state.scope,
        as_of=as_of,
        memories=memories,
        totals=totals,
        series=_series(db, state, totals),
        topic_labels={row.topic_id: row.label for row in labels},
        findings=found,
        risks=risks,
        open_risks=risk_count,
        conflicts=conflicting,
    )
    return safe_evidence(without_stray_dates(evidence, days), settings)


def _busiest(db: Db, state: ScopeState) -> list[int]:
    """Live memories that were recalled last or revised most, which the samples may have missed."""

    def first(where: str, order: str, limit: int) -> list[int]:
        return db.column(
            f"""SELECT (SELECT c.memory_id FROM facts c
                        WHERE c.scope_id = f.scope_id AND c.text_hash = f.text_hash AND c.copies > 0)
                FROM activity a CROSS JOIN facts f
                WHERE {where} AND f.scope_id = a.scope_id AND f.source_id = a.source_id
                ORDER BY {order} LIMIT :limit""",
            id=state.scope_id,
            limit=limit,
        )

    if not state.user_id:
        order = "a.last_recalled_at DESC, a.scope_id DESC, a.source_id DESC"
        return first("a.tenant_scope_id = :id AND a.recall_count > 0", order, LAST_RECALLED)
    return [
        *first("a.scope_id = :id AND a.recall_count > 0", "a.last_recalled_at DESC, a.source_id DESC", LAST_RECALLED),
        *first("a.scope_id = :id AND a.update_count > 0", "a.update_count DESC, a.source_id DESC", MOST_REVISED),
    ]


def _memories(db: Db, state: ScopeState, memory_ids: Collection[int]) -> list[Memory]:
    rows = db.all(
        f"""SELECT f.scope_id, f.tenant_scope_id, m.tenant_id, f.wording_hash,
                  f.memory_id, f.source_id, m.user_id, {as_text_sql("m.text")}, f.created_at, f.importance, f.topic_id,
                  f.content_type, f.signals, f.risk_kind, f.assessed, f.analysis,
                  {as_text_sql("m.entities", "m.key_points", "m.tags")}, f.copies,
                  a.recall_count, a.last_recalled_at, a.update_count, a.duplicate_count,
                  f.severity, f.risk_id, f.risk_state, f.resolved_by
           FROM facts f JOIN memories m ON m.memory_id = f.memory_id {also_listed_sql(db, "m.memory_id", "ids")}
           LEFT JOIN activity a ON a.scope_id = f.scope_id AND a.source_id = f.source_id
           WHERE f.memory_id IN :ids ORDER BY f.memory_id""",
        ids=list(memory_ids),
    )
    memories = []
    for (
        (scope_id, tenant_scope_id, tenant_id, wording, memory_id, source_id, user_id, text, created_at, importance),
        (topic_id, content_type, signals, risk_kind, assessed, analysis, entities, key_points, tags, copies),
        (recall_count, last_recalled_at, update_count, duplicate_count, severity, risk_id, risk_state, resolved_by),
    ) in ((row[:10], row[10:20], row[20:]) for row in rows):
        owned = state.scope_id in (scope_id, tenant_scope_id) and tenant_id == state.tenant_id
        # A memory that was reworded or moved since its fact was made waits for the next refresh, which is due.
        if owned and state.user_id in ("", user_id) and wording == wording_hash(text):
            memories.append(
                Memory(
                    memory_id=memory_id,
                    source_id=source_id,
                    user_id=user_id,
                    text=text,
                    created_at=times.from_stored(created_at or None),
                    importance=importance,
                    topic_id=topic_id,
                    content_type=content_type,
                    signals=signal_names(signals),
                    risk_kind=risk_kind,
                    assessed=bool(assessed),
                    analysis=orjson.loads(analysis),
                    severity=severity,
                    risk_id=risk_id,
                    risk_state=risk_state,
                    resolved_by=resolved_by,
                    entities=text_list(entities),
                    key_points=text_list(key_points),
                    tags=text_list(tags),
                    copies=max(copies, 1),
                    recall_count=recall_count or 0,
                    last_recalled_at=times.from_stored(last_recalled_at or None),
                    update_count=update_count or 0,
                    duplicate_count=duplicate_count or 0,
                )
            )
    return memories


def _totals(db: Db, state: ScopeState, topic_ids: list[int], days: Days) -> dict[tuple[str, int], Total]:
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


def _series(db: Db, state: ScopeState, totals: dict[tuple[str, int], Total]) -> dict[tuple[str, int], Series]:
    # One text per topic and column: fetching a row per day would cost more than all the rest of a refresh.
    joined = db.joined("{}", order="day")
    columns = ("day", "n") if state.user_id else ("day", "n", "user_days", "squares")
    series = {}
    for stream in (MEMORIES, RECALLS):
        whole = totals.get((stream, ALL_TOPICS))
        if whole is None or whole.first_day is None or whole.last_day is None:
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
