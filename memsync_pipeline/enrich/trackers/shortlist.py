"""The slow part of matching, done before the write transaction: choose the memories to score, and embed them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from memsync_pipeline.enrich.rows import Enriched, RowKey
from memsync_pipeline.enrich.trackers.stored import Scored, TrackerRow, packed_vectors, read_vectors
from memsync_pipeline.store import Store
from memsync_pipeline.text.cleaning import clean, plain
from memsync_pipeline.text.embedders import embed
from memsync_pipeline.text.reader import Reader
from memsync_pipeline.text.sentences import Span, sentence_spans
from memsync_pipeline.text.tokens import stem, words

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


def with_stems(texts: Sequence[str]) -> list[str]:
    """For the static embedding, in which "cancelling" and "cancel" share no token."""
    return [" ".join([text, *map(stem, words(text))]) for text in texts]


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
        by_passage = np.einsum("ij,kj->ik", static, embed(with_stems(tracker.wanted))).max(axis=1)
        likenesses = np.maximum.reduceat(by_passage, np.cumsum(lengths) - lengths).astype(float).round(3).tolist()
        is_ours = [not gated or _is_due(tracker, row.memory_id, are_new) for row in rows]
        own = [
            Scored(tracker.tracker_id, *row.key, row.created_at, likeness)
            for row, likeness in compress(zip(rows, likenesses, strict=True), is_ours)
        ]
        room = max(0, SAMPLE - tracker.scored)
        if gated and tracker.gate is not None:
            own = [row for row in own if row.likeness >= tracker.gate or row.memory_id <= (tracker.sample_end or 0)]
        elif gated and len(own) > room and not (are_new and tracker.read_to is not None):
            own, stopped[tracker.tracker_id] = own[:room], own[room].memory_id - 1
        chosen += own
    missing = {row.key for row in chosen}
    if not are_new:
        with store.read() as db:
            missing -= read_vectors(db, missing).keys()
    vectors = {row.key: packed_vectors(reader.embed(passages[row])) for row in rows if row.key in missing}
    return Shortlist(chosen, vectors, stopped)


def _is_due(tracker: TrackerRow, memory_id: int, is_new: bool) -> bool:
    """What lies ahead in the past is left to the steps that read it, and what they have passed to the batches."""
    is_ahead = tracker.read_to is not None and memory_id > tracker.read_to
    return is_ahead != is_new
