"""A slice's evidence: what `sample.evidence` reads from a scope's running totals, counted from the slice's rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import chain

import numpy as np

from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import (
    ALL_TOPICS,
    FIRST_PASS,
    MEMORIES,
    PRIVATE_RISK,
    RISKS,
    UNASSESSED,
    Evidence,
    Memory,
    Series,
    Strategy,
    Total,
)
from memsync_pipeline.model.themes import UNNAMED, Theme
from memsync_pipeline.model.trackers import Tracked, measure_of
from memsync_pipeline.sample.dates import without_stray_dates
from memsync_pipeline.sample.privacy import safe_evidence
from memsync_pipeline.sample.risks import conflicts, fixes, replacements
from memsync_pipeline.sample.spikes import find_spikes
from memsync_pipeline.sample.titles import stored_names
from memsync_pipeline.sample.totals import SERIES_DAYS, Key, add_theme_totals
from memsync_pipeline.sample.trackers import LOOKED_AT, leading, passage, shown, tracked
from memsync_pipeline.store.corrections import corrections_for
from memsync_pipeline.text.tokens import stem, words
from memsync_pipeline.warehouse.slices.risks import leading_risks, moment_of
from memsync_pipeline.warehouse.slices.selection import SHUFFLED, SliceRows
from memsync_pipeline.why.findings import findings

READ_PER_TOPIC = 8
TYPICAL = 4

_STREAMS = {MEMORIES: "true", RISKS: "risk"}
_OF_TOPICS = _STREAMS | {"boilerplate": "boilerplate"}
_OF_THE_WHOLE = _OF_TOPICS | {
    "leaving": "leaving",
    "private": "private",
    PRIVATE_RISK: "private AND open_risk IS NOT NULL",
    UNASSESSED: "NOT assessed",
    FIRST_PASS: "first_pass",
}


def gather_slice(selection: SliceRows) -> Evidence:
    """It cites nothing from outside the slice."""
    db, state = selection.db, selection.state
    selection.load()
    totals = _totals(selection, str(ALL_TOPICS), _OF_THE_WHOLE)
    if not totals or totals[MEMORIES, ALL_TOPICS].users < selection.min_users:
        return Evidence(state.scope, None, [], {}, {})
    trackers = tracked(db, state, guarded=selection.is_guarded)
    matching = {measure_of(tracker.tracker_id): selection.matches(tracker.name) for tracker in trackers}
    totals |= _totals(selection, "topic_id", _OF_TOPICS) | _totals(selection, str(ALL_TOPICS), matching)
    series = _series(selection, str(ALL_TOPICS), _STREAMS | matching) | _series(selection, "topic_id", _STREAMS)
    trackers = [_in_slice(selection, one) for one in trackers if (measure_of(one.tracker_id), ALL_TOPICS) in totals]
    themes, strays = _tree(selection, totals)
    named = [theme for theme in (*themes, *strays) if theme.name.title]
    add_theme_totals(totals, series, named)
    as_of = moment_of(selection.all("SELECT max(moment) FROM slice")[0][0])
    risks, risk_count = leading_risks(selection, as_of)
    spikes = find_spikes(db, state, named, series, partial(_writers, selection))

    strategies, members = _sample(selection, totals)
    found, conflicting = findings(db, state.scope, sorted(strategies)), conflicts(db, state)
    found.replaced_by = replacements(db, state, strategies) | found.replaced_by
    related = {*chain(*found.replaced_by.items(), *conflicting, fixes(db, strategies).values())}
    related.update(found.cited())
    related.update(*(each.name.typical for theme in named for each in theme.with_children()))
    related = _within(selection, related)
    cited = chain(*(risk.memory_ids for risk in risks), *(spike.memory_ids for spike in spikes))
    memories = selection.memories({*strategies, *members, *related, *cited, *chain(*(one.spans for one in trackers))})
    for memory in memories:
        memory.strategies = strategies.get(memory.memory_id, ())
    evidence = Evidence(
        scope=state.scope,
        as_of=as_of,
        memories=memories,
        totals=totals,
        series=series,
        topic_labels={theme.id: theme.label for theme in themes if theme.label},
        themes=themes,
        strays=strays,
        spikes=spikes,
        findings=found.citing_only(related),
        risks=risks,
        open_risks=risk_count,
        conflicts=[pair for pair in conflicting if related.issuperset(pair)],
        corrections=corrections_for(db, state.scope),
        trackers=trackers,
        hidden_topics=selection.tree.hidden,
        is_guarded=selection.is_guarded,
    )
    evidence = safe_evidence(without_stray_dates(evidence, selection.days), selection.settings)
    for theme in (each for parent in named for each in (parent, *parent.children)):
        own = [m for m in evidence.memories if m.topic_id in theme.topic_ids and m.memory_id not in found.replaced_by]
        theme.name = theme.name._replace(typical=typical_of(own, theme.name.title, theme.name.typical))
    return evidence


def typical_of(memories: Sequence[Memory], title: str, known: Collection[int] = ()) -> list[int]:
    """Whole quotes first: those `known` to be typical of the theme, then those that say most of its title, briefly."""
    wanted = set(map(stem, words(title)))

    def merit(memory: Memory) -> tuple[bool, bool, int, int]:
        said = set(map(stem, words(memory.text[:1000])))
        return "…" not in memory.text, memory.memory_id in known, len(wanted & said), -abs(len(said) - 12)

    citable = [memory for memory in memories if "boilerplate" not in memory.signals]
    return [memory.memory_id for memory in sorted(citable, key=merit, reverse=True)[:TYPICAL]]


def _totals(selection: SliceRows, topic: str, measures: dict[str, str]) -> dict[Key, Total]:
    totals: dict[Key, Total] = {}
    for measure, condition in measures.items():
        for topic_id, n, users, *days in selection.all(
            f"""SELECT {topic} AS topic, count(*), count(DISTINCT writer), min(day), max(day)
                FROM slice WHERE counted AND {condition} GROUP BY topic ORDER BY topic"""
        ):
            first, last = (None if day is None else times.day_date(day) for day in days)
            totals |= {(measure, topic_id): Total(n, users, first, last)} if n else {}
    return totals


def _series(selection: SliceRows, topic: str, streams: dict[str, str]) -> dict[Key, Series]:
    series: dict[Key, Series] = {}
    for stream, condition in streams.items():
        columns = selection.rows(
            f"""SELECT topic, day, sum(n)::BIGINT AS total, count(*) AS users, sum(n * n)::BIGINT AS squares
                FROM (SELECT {topic} AS topic, day, count(*) AS n FROM slice
                      WHERE counted AND {condition} AND day > (SELECT max(day) FROM slice) - {SERIES_DAYS}
                      GROUP BY topic, day, writer)
                GROUP BY topic, day ORDER BY topic, day"""
        ).fetchnumpy()
        topics, *arrays = (np.asarray(column, np.int64) for column in columns.values())
        topic_ids, starts = np.unique(topics, return_index=True)
        parts = zip(*(np.split(array, starts[1:]) for array in arrays), strict=True)
        series |= {(stream, key): Series(*part) for key, part in zip(topic_ids.tolist(), parts, strict=False)}
    return series


def _tree(selection: SliceRows, totals: dict[Key, Total]) -> tuple[list[Theme], list[Theme]]:
    """The scope's themes and strays, under the titles that it shows, with the slice's counts."""
    tree, names = selection.tree, stored_names(selection.db, selection.state)
    titles = {each.id: each.title for theme in selection.themes for each in (theme, *theme.children)}
    tree.promote(lambda theme: theme.id in titles or bool(theme.label))
    parents = {child.id: theme.id for theme in tree.themes for child in theme.children}
    users = dict(
        selection.all(
            f"""SELECT parent, count(DISTINCT writer) FROM slice JOIN (
                    SELECT unnest({selection.bind(list(parents))}::BIGINT[]) AS topic_id,
                           unnest({selection.bind(list(parents.values()))}::BIGINT[]) AS parent
                ) USING (topic_id) WHERE counted GROUP BY parent"""
        )
    )

    def counted(themes: list[Theme]) -> list[Theme]:
        kept = []
        for theme in themes:
            if parts := [totals[MEMORIES, key] for key in theme.topic_ids if (MEMORIES, key) in totals]:
                name, title = names.get(theme.id, UNNAMED), titles.get(theme.id, "")
                if theme.label or title.casefold() != name.title_for(selection.min_users).casefold():
                    name = name._replace(title=title, shared_title=title, takes_article=False)
                n, reach = sum(part.n for part in parts), users.get(theme.id, parts[0].users)
                kept.append(
                    replace(theme, memory_count=n, user_count=reach, children=counted(theme.children), name=name)
                )
        return sorted(kept, key=lambda theme: (-theme.memory_count, theme.id))

    return counted(tree.themes), counted(tree.strays)


def _sample(selection: SliceRows, totals: dict[Key, Total]) -> tuple[dict[int, tuple[Strategy, ...]], list[int]]:
    """The three samples, each user's best row first; and a few more of each large topic, to choose citations from."""
    settings, picks = selection.settings, defaultdict[int, tuple[Strategy, ...]](tuple)
    orders: tuple[tuple[Strategy, str, int], ...] = (
        ("importance", "importance", settings.top_k),
        ("recency", "moment", settings.last_n),
    )
    for strategy, order, size in orders:
        best = selection.all(
            f"""SELECT memory_id FROM (SELECT memory_id, writer, {order} FROM slice WHERE counted
                                       ORDER BY {order} DESC, memory_id DESC LIMIT {50 * size})
                ORDER BY row_number() OVER (PARTITION BY writer ORDER BY {order} DESC, memory_id DESC),
                         {order} DESC, memory_id DESC LIMIT {size}"""
        )
        for (memory_id,) in best:
            picks[memory_id] += (strategy,)
    sizes = {topic: total.n for (measure, topic), total in totals.items() if measure == MEMORIES and topic}
    largest = selection.bind(sorted(sizes, key=lambda topic: (-sizes[topic], topic))[: settings.max_topics])
    members: list[int] = []
    for important, spread in selection.all(
        f"""SELECT arg_max(memory_id, importance + memory_id * 1e-15, {settings.per_topic}),
                   arg_min(memory_id, {SHUFFLED} + memory_id * 1e-9, {READ_PER_TOPIC})
                   FILTER (NOT (boilerplate OR replaced {"OR private" * selection.is_guarded}))
            FROM slice WHERE counted AND topic_id IN (SELECT unnest({largest})) GROUP BY topic_id"""
    ):
        members += spread or ()
        for memory_id in important:
            picks[memory_id] += ("topic",)
    return picks, members


def _in_slice(selection: SliceRows, tracker: Tracked) -> Tracked:
    """Citing its newest matches in the slice."""
    newest = selection.all(
        f"""SELECT memory_id FROM slice WHERE counted AND {selection.matches(tracker.name)}
            ORDER BY moment DESC, memory_id DESC LIMIT {LOOKED_AT}"""
    )
    rows = leading(
        selection.db,
        selection.state,
        tracker.tracker_id,
        guarded=selection.is_guarded,
        by="created_at",
        where="memory_id IN :ids",
        ids=[memory_id for (memory_id,) in newest],
    )
    return tracker._replace(spans={row.memory_id: passage(row)[1] for row in shown(rows)[:3]})


def _within(selection: SliceRows, memory_ids: set[int]) -> set[int]:
    listed = selection.bind(sorted(memory_ids))
    rows = selection.all(f"SELECT memory_id FROM slice WHERE memory_id IN (SELECT unnest({listed}::BIGINT[]))")
    return {memory_id for (memory_id,) in rows}


def _writers(selection: SliceRows, subject: Theme, day: date) -> list[int]:
    rows = selection.all(
        f"""SELECT min(memory_id) FROM slice WHERE counted AND day = {times.day_number(day)}
              AND topic_id IN (SELECT unnest({selection.bind(subject.topic_ids)})) GROUP BY writer ORDER BY 1"""
    )
    return [memory_id for (memory_id,) in rows]
