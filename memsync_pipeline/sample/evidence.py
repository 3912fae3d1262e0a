"""Gather what a synthesiser may read about a scope: its sample, its busiest memories and its running totals."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain

import orjson

from memsync_pipeline.enrich.rows import signal_names, text_list, wording_hash
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import (
    ALL_TOPICS,
    Evidence,
    Memory,
    Strategy,
)
from memsync_pipeline.model.themes import Tree
from memsync_pipeline.sample.corrections import correct_tree
from memsync_pipeline.sample.dates import real_days, without_stray_dates
from memsync_pipeline.sample.privacy import is_guarded, safe_evidence
from memsync_pipeline.sample.risks import conflicts, fixes, open_risks, replacements
from memsync_pipeline.sample.spikes import find_spikes
from memsync_pipeline.sample.strategies import Draw
from memsync_pipeline.sample.themes import grouped_tree
from memsync_pipeline.sample.titles import name_themes, names_to_store
from memsync_pipeline.sample.totals import read_totals
from memsync_pipeline.sample.trackers import tracked
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db
from memsync_pipeline.store.corrections import corrections_for
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import also_listed_sql, as_text_sql
from memsync_pipeline.why.findings import findings

LAST_RECALLED = 30
MOST_REVISED = 10


def gather(db: Db, state: ScopeState, samples: Sequence[Draw], settings: Settings) -> Evidence:
    """`db` must be the transaction that `state` and `samples` were read in."""
    strategies: dict[int, tuple[Strategy, ...]] = defaultdict(tuple)
    for sample in samples:
        for pick in sample.picks:
            strategies[pick.memory_id] += (sample.strategy,)
    found = findings(db, state.scope, sorted(strategies))
    cited = found.cited()
    days, as_of = real_days(db, state)
    guarded = is_guarded(db, state.scope, settings)
    risks, risk_count = open_risks(db, state, as_of, strategies, with_private=not guarded)
    sampled = {*strategies, *_busiest(db, state)}
    found.replaced_by = replacements(db, state, sampled) | found.replaced_by
    conflicting = conflicts(db, state)
    cited += chain(*found.replaced_by.items(), *conflicting, *(risk.memory_ids for risk in risks))
    memories = load_enriched(db, state, {*sampled, *cited, *fixes(db, sampled).values()})
    for memory in memories:
        memory.strategies = strategies.get(memory.memory_id, ())

    tree, read = grouped_tree(db, state), partial(load_enriched, db, state)
    name_themes(db, state, tree, memories, read, settings, guarded=guarded)
    # Titles are chosen and kept for the themes as they were grouped, so that undoing a correction restores them.
    names, corrections = names_to_store([*tree.themes, *tree.strays]), corrections_for(db, state.scope)
    tree = correct_tree(db, state, tree, corrections)
    tree.promote(lambda theme: bool(theme.title_for(1 if state.user_id else settings.min_users)))
    named = [theme for theme in (*tree.themes, *tree.strays) if any(t.name.title for t in theme.with_children())]
    topic_ids = sorted({ALL_TOPICS, *(memory.topic_id for memory in memories if memory.topic_id)})
    totals, series = read_totals(db, state, topic_ids, named, days)
    spikes = find_spikes(db, state, [*tree.themes, *tree.strays], series)
    examples = {*_typical(tree, topic_ids), *chain.from_iterable(spike.memory_ids for spike in spikes)}
    trackers = tracked(db, state, guarded=guarded)
    examples.update(*(tracker.spans for tracker in trackers))
    memories += read(examples.difference(memory.memory_id for memory in memories))
    memories.sort(key=lambda memory: memory.memory_id)
    merged = tree.merged_into()
    for memory in memories:
        memory.topic_id = merged.get(memory.topic_id or 0, memory.topic_id)
    labels = db.all("SELECT topic_id, label FROM topics WHERE topic_id IN :ids AND label IS NOT NULL", ids=topic_ids)
    evidence = Evidence(
        scope=state.scope,
        as_of=as_of,
        memories=memories,
        totals=totals,
        series=series,
        topic_labels={row.topic_id: row.label for row in labels},
        themes=tree.themes,
        strays=tree.strays,
        spikes=spikes,
        findings=found,
        risks=risks,
        open_risks=risk_count,
        conflicts=conflicting,
        trackers=trackers,
        corrections=corrections,
        hidden_topics=tree.hidden,
        names=names,
    )
    return safe_evidence(without_stray_dates(evidence, days), settings)


def _typical(tree: Tree, sampled_topics: Collection[int]) -> Iterator[int]:
    """What a theme cites, and one memory for a trend to cite in each topic that the samples missed."""
    for theme in tree.themes:
        yield from theme.name.typical
    for topic in (*tree.strays, *(child for theme in tree.themes for child in theme.children)):
        yield from () if topic.id in sampled_topics else topic.name.typical[:1]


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


def load_enriched(db: Db, state: ScopeState, memory_ids: Collection[int]) -> list[Memory]:
    """Those of the scope's that are still live, in id order. Their text is not masked yet."""
    if not memory_ids:
        return []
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
