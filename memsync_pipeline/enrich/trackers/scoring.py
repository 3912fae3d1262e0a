"""Keep scores, matchers and totals in step with the memories, inside one write transaction."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from memsync_pipeline.enrich.rows import Edits, Enriched, RowKey, read_rows
from memsync_pipeline.enrich.totals import Counts, add_to_totals, day_of
from memsync_pipeline.enrich.trackers.matcher import Matcher, SentenceVectors, fit
from memsync_pipeline.enrich.trackers.shortlist import SAMPLE, Shortlist
from memsync_pipeline.enrich.trackers.stored import (
    SCORES,
    Scored,
    TrackerRow,
    packed_matcher,
    read_vectors,
    scores_of,
    unpacked_vectors,
    write_scores,
)
from memsync_pipeline.model.evidence import ALL_TOPICS
from memsync_pipeline.model.trackers import measure_of
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.store.scopes import lock_scopes, material_change, move_cursors
from memsync_pipeline.store.sets import chunks

MAX_FITTED = 4 * SAMPLE
MAX_VERDICTS = 200
"""That shape the matcher, the newest memories' first. Each verdict holds for its own memory."""
GATE_RECALL = 0.95
GATE_SHARES = 0.02, 0.15
"""The least that passes the gate; and the most, unless three times the matches are more."""


def count_match(counts: Counts, tracker_id: int, fact: Enriched, sign: int = 1) -> None:
    if fact.copies:
        counts[fact.scope_id, ALL_TOPICS, measure_of(tracker_id), day_of(fact.created_at)] += sign


def is_reworded(edits: Edits, key: RowKey) -> bool:
    """Also if it is new or gone."""
    before, after = edits.before.get(key), edits.after.get(key)
    return not (before and after and before.wording_hash == after.wording_hash)


class Scoring:
    """The caller holds the tenant's lock and has written the facts. It ends with `finish`."""

    def __init__(self, db: Db, tenant_scope_id: int, trackers: Sequence[TrackerRow]) -> None:
        self._db, self._tenant_scope_id = db, tenant_scope_id
        self._trackers = {tracker.tracker_id: tracker for tracker in trackers}
        self._counts: Counts = Counter()
        self._touched: set[RowKey] = set()
        self._added: dict[int, list[Scored]] = defaultdict(list)
        self._unfit: set[int] = set()

    def follow(self, edits: Edits, *, refit: bool = False) -> None:
        """Drop what was known of wordings that are gone, and move the counts of the others."""
        rows = scores_of(self._db, edits.before.keys())
        gone = {key for key in edits.before if is_reworded(edits, key)}
        for row in rows:
            tracker = self._trackers[row.tracker_id]
            if row.matched:
                count_match(self._counts, row.tracker_id, edits.before[row.key], -1)
                self._touched.add(row.key)
            if row.key in gone:
                tracker.scored -= 1
                if refit or tracker.gate is None or row.verdict is not None:
                    self.refit(tracker)
            elif row.matched:
                count_match(self._counts, row.tracker_id, edits.after[row.key])
        kept = [row._replace(created_at=edits.after[row.key].created_at) for row in rows if row.key not in gone]
        write_scores(self._db, rows, kept)
        self._db.many("DELETE FROM tracker_vectors WHERE memory_id = ? AND scope_id = ?", gone)

    def add(self, shortlist: Shortlist) -> None:
        vectors = ((*key, packed) for key, packed in shortlist.vectors.items())
        self._db.insert("tracker_vectors", ("memory_id", "scope_id", "vectors"), vectors)
        known = {row[:3] for row in scores_of(self._db, {row.key for row in shortlist.rows})}
        new = [row for row in shortlist.rows if row[:3] not in known]
        write_scores(self._db, (), new)
        for row in new:
            self._added[row.tracker_id].append(row)
            self._trackers[row.tracker_id].scored += 1

    def refit(self, tracker: TrackerRow) -> None:
        self._unfit.add(tracker.tracker_id)

    def conclude(self, tracker: TrackerRow) -> None:
        """Its past is read, so snapshots may now show it."""
        self.refit(tracker)
        self._touched.update(row.key for row in self._rows(tracker) if row.matched)

    def forget(self, tracker: TrackerRow, *, keep_verdicts: bool) -> None:
        """Take back its scores, so that it can start again or be removed."""
        rows = self._rows(tracker)
        self._replace([(row, row._replace(score=0.0, matched=0)) for row in rows if row.matched])
        dropped = [row for row in rows if row.verdict is None or not keep_verdicts]
        write_scores(self._db, dropped, ())
        self._db.many(
            """DELETE FROM tracker_vectors WHERE memory_id = ? AND NOT EXISTS
               (SELECT 1 FROM tracker_scores s WHERE s.memory_id = tracker_vectors.memory_id)""",
            ((row.memory_id,) for row in dropped),
        )
        tracker.scored, tracker.fitted, tracker.read_to = len(rows) - len(dropped), 0, 0
        tracker.sample_end = tracker.gate = tracker.matcher = None

    def finish(self) -> None:
        for tracker in self._trackers.values():
            self._score(tracker)
            tracker.save(self._db)
        if users := {scope_id for _, scope_id in self._touched}:
            lock_scopes(self._db, {self._tenant_scope_id, *users})
            add_to_totals(self._db, self._tenant_scope_id, self._counts)
            move_cursors(self._db, self._tenant_scope_id, {scope_id: material_change() for scope_id in users})
            outbox.mark_unpublished(self._db, outbox.MEMORY, {memory_id for memory_id, _ in self._touched})

    def _score(self, tracker: TrackerRow) -> None:
        rows, matcher = self._added[tracker.tracker_id], tracker.fitted_matcher()
        if tracker.anchors is None:
            return
        is_open = tracker.gate is None
        # The matcher follows from the first memories alone, whatever batches they came in.
        has_grown = _step(tracker.scored) != tracker.fitted if is_open else _step(tracker.scored) > tracker.fitted
        if tracker.tracker_id in self._unfit or (has_grown and (rows or matcher is None)):
            rows = self._rows(tracker)
            tracker.fitted = _step(len(rows))
            matcher = self._fit(tracker, rows)
            tracker.matcher = matcher and packed_matcher(matcher)
        if matcher is None:
            return
        for some in chunks(rows, SAMPLE):
            scores, sentences = matcher.score(self._memories(some, len(matcher.centre)))
            changes = []
            for row, found, sentence in zip(some, scores.tolist(), sentences.tolist(), strict=True):
                score = found if row.verdict is None else float(row.verdict)
                changes.append(
                    (row, row._replace(score=score, matched=int(score >= matcher.cutoff), sentence=sentence))
                )
            self._replace([(old, new) for old, new in changes if old != new])
        if is_open and tracker.scored >= SAMPLE:
            sample = self._rows(tracker)[:SAMPLE]
            tracker.gate, tracker.sample_end = _gate(sample), sample[-1].memory_id

    def _fit(self, tracker: TrackerRow, rows: list[Scored]) -> Matcher | None:
        if not rows:
            return None
        fitted = rows[: tracker.fitted]
        sample = [row for row in fitted if tracker.sample_end is None or row.memory_id <= tracker.sample_end] or fitted
        later = fitted[len(sample) :]
        anchors, wanted = tracker.anchor_vectors(), len(tracker.wanted)
        given = {1: anchors[1:wanted], 0: anchors[wanted:]}
        for verdict, examples in given.items():
            if judged := [row for row in rows if row.verdict == verdict][-MAX_VERDICTS:]:
                given[verdict] = np.vstack([examples, self._memories(judged, anchors.shape[1]).facing(anchors[0])[0]])
        memories = self._memories([*sample[:MAX_FITTED], *later[:: len(later) // MAX_FITTED + 1]], anchors.shape[1])
        return fit(anchors[0], given[1], given[0], memories, min(len(sample), MAX_FITTED))

    def _rows(self, tracker: TrackerRow) -> list[Scored]:
        query = f"{SCORES} WHERE tracker_id = :id ORDER BY memory_id, scope_id"
        return list(map(Scored._make, self._db.all(query, id=tracker.tracker_id)))

    def _memories(self, rows: Sequence[Scored], width: int) -> SentenceVectors:
        packed = read_vectors(self._db, [row.key for row in rows])
        return SentenceVectors([unpacked_vectors(packed[row.key], width) for row in rows])

    def _replace(self, changes: Collection[tuple[Scored, Scored]]) -> None:
        write_scores(self._db, [old for old, _ in changes], [new for _, new in changes])
        self._touched.update(old.key for old, new in changes if old.matched or new.matched)
        flipped = {new.key: new for old, new in changes if old.matched != new.matched}
        for key, fact in read_rows(self._db, flipped).items():
            count_match(self._counts, flipped[key].tracker_id, fact, 1 if flipped[key].matched else -1)


def _step(count: int) -> int:
    """Rounded down, so that most new memories leave the matcher as it is: by up to a fifth, past the sample a half."""
    if count >= SAMPLE:
        return SAMPLE << (count // SAMPLE).bit_length() - 1
    shift = max(0, count.bit_length() - 3) if count > 64 else 0
    return count >> shift << shift


def _gate(sample: Sequence[Scored]) -> float:
    likenesses = np.array([row.likeness for row in sample])
    matches = likenesses[[bool(row.matched) for row in sample]]
    least, most = GATE_SHARES
    # Twice what the sample needed, since a few matches say little about the next.
    needed = (likenesses >= np.quantile(matches, 1 - GATE_RECALL)).mean() if len(matches) else 0
    share = np.clip(2 * needed, least, min(1, max(most, 3 * len(matches) / len(sample))))
    return float(np.quantile(likenesses, 1 - share))
