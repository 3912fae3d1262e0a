"""The slow part of matching, done before the write transaction: choose the memories to score, and embed them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from memsync_pipeline.enrich.rows import Enriched, RowKey
from memsync_pipeline.enrich.trackers.stored import Scored, TrackerRow, packed_vectors, read_vectors
from memsync_pipeline.store import Store
from memsync_pipeline.text.cleaning import clean, plain
from memsync_pipeline.text.embedders import embed
from memsync_pipeline.text.reader import Reader
from memsync_pipeline.text.sentences import Span, sentence_spans

SAMPLE = 2048
MAX_SENTENCES = 16
MAX_CHARACTERS = 8000
"""Of one memory. More sentences than that are read in runs."""


@dataclass(slots=True)
class Shortlist:
    rows: list[Scored] = field(default_factory=list)
    """Yet to be scored."""
    vectors: dict[RowKey, bytes] = field(default_factory=dict)
    """Those that the store lacks."""
    stopped: dict[int, int] = field(default_factory=dict)
    """A tracker whose sample filled up has no gate for the rest yet. By its id, the `memory_id` to read on after."""


def passage_spans(text: str) -> list[Span]:
    """The parts of a masked text that get a vector each."""
    spans = sentence_spans(clean(text[:MAX_CHARACTERS]))
    run = -(-len(spans) // MAX_SENTENCES) or 1
    return [(spans[n][0], spans[n : n + run][-1][1]) for n in range(0, len(spans), run)]


def shortlist(
    store: Store,
    reader: Reader,
    trackers: Sequence[TrackerRow],
    texts: Mapping[Enriched, str],
    *,
    are_new: bool,
    gated: bool = True,
) -> Shortlist:
    """Of these masked texts, which are new wordings or else the next of the past."""
    passages = {row: [plain(text[start:end]) for start, end in passage_spans(text)] for row, text in texts.items()}
    rows = sorted(row for row, own in passages.items() if own)
    if not rows:
        return Shortlist()
    lengths = np.array([len(passages[row]) for row in rows])
    static = embed([passage for row in rows for passage in passages[row]])
    chosen, stopped = [], {}
    for tracker in trackers:
        by_passage = np.einsum("ij,kj->ik", static, embed(tracker.wanted)).max(axis=1)
        likenesses = np.maximum.reduceat(by_passage, np.cumsum(lengths) - lengths).astype(float).round(3).tolist()
        room = SAMPLE - tracker.scored
        for row, likeness in zip(rows, likenesses, strict=True):
            if gated and tracker.read_to is not None and (row.memory_id <= tracker.read_to) != are_new:
                continue
            if gated and tracker.gate is None and (room := room - 1) < 0 and (not are_new or tracker.read_to is None):
                stopped[tracker.tracker_id] = row.memory_id - 1
                break
            if (
                not gated
                or tracker.gate is None
                or likeness >= tracker.gate
                or row.memory_id <= (tracker.sample_end or 0)
            ):
                chosen.append(Scored(tracker.tracker_id, *row.key, row.created_at, likeness))
    missing = {row.key for row in chosen}
    if not are_new:
        with store.read() as db:
            missing -= read_vectors(db, missing).keys()
    vectors = {row.key: packed_vectors(reader.embed(passages[row])) for row in rows if row.key in missing}
    return Shortlist(chosen, vectors, stopped)
