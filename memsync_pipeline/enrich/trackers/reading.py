"""Read memories for a tenant's trackers: a batch of changes as it is applied, and the past in resumable steps."""

from collections.abc import Callable, Collection, Mapping, Sequence

from memsync_pipeline.enrich.readers import choose_reader
from memsync_pipeline.enrich.rows import Edits, Enriched, MemoryRow, RowKey, read_memories, read_rows, wording_hash
from memsync_pipeline.enrich.trackers.scoring import Scoring, is_reworded
from memsync_pipeline.enrich.trackers.shortlist import SAMPLE, Shortlist, shortlist, with_stems
from memsync_pipeline.enrich.trackers.stored import SCORES, Scored, TrackerRow, read_trackers
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.scopes import scope_ids
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.reader import Reader, first_pass

STEP = SAMPLE // 4
"""Memories of the past in one transaction, if all are embedded; ten times as many behind a gate."""
_FIRST = "ORDER BY memory_id LIMIT :size"
_HALF = f"""SELECT * FROM (SELECT memory_id, scope_id FROM facts
            WHERE tenant_scope_id = :tenant AND memory_id > :after AND clustered = {{}} {_FIRST}) half"""
_NEXT_FACTS = f"{_HALF.format(0)} UNION ALL {_HALF.format(1)} {_FIRST}"
"""Each half has an index in this order, so a step neither sorts the tenant's rows nor passes over other tenants'."""


class TenantTrackers:
    """The caller holds the tenant's lock for as long as it uses this."""

    def __init__(self, store: Store, tenant_id: str) -> None:
        self._store, self._tenant_id = store, tenant_id
        self.behind: list[TrackerRow] = []
        with store.read() as db:
            self.rows = read_trackers(db, tenant_id)
            self.scope_id = scope_ids(db, tenant_id, [""])[""] if self.rows else 0
        self._reader: Reader = choose_reader(store.settings) if self.rows else first_pass()
        embedder = "static" if self._reader is first_pass() else "minilm"
        if outdated := [one for one in self.rows if one.embedder != embedder or one.anchors is None]:
            self._start(outdated, embedder)

    def _start(self, trackers: Sequence[TrackerRow], embedder: str) -> None:
        """For those that are new, reworded or were begun with the other model. Verdicts are kept."""
        others = [tracker.tracker_id for tracker in trackers if tracker.embedder not in ("", embedder)]
        with self._store.read() as db:
            query = f"{SCORES} WHERE tracker_id IN :ids AND verdict IS NOT NULL"
            judged = {Scored._make(row).key for row in db.all(query, ids=others)}
            texts = self.texts(db, judged)
        for tracker in trackers:
            tracker.embedder = embedder
            asked = [*tracker.wanted, *tracker.unwanted]
            tracker.anchors = self._reader.embed(with_stems(asked) if embedder == "static" else asked).tobytes()
        again = shortlist(self._store, self._reader, trackers[:1], texts, are_new=True, gated=False).vectors
        with self._store.write() as db:
            db.many("UPDATE tracker_scores SET verdict = NULL WHERE memory_id = ? AND scope_id = ?", judged - {*again})
            db.many("DELETE FROM tracker_vectors WHERE memory_id = ? AND scope_id = ?", judged)
            scoring = Scoring(db, self.scope_id, trackers)
            for tracker in trackers:
                scoring.forget(tracker, keep_verdicts=True)
            scoring.add(Shortlist([], again))
            scoring.finish()

    def texts(self, db: Db, keys: Collection[RowKey]) -> dict[Enriched, str]:
        """Masked. A memory that has changed since its fact was made is left to the batch that applies the change."""
        stored = {row.memory_id: row.text for row in read_memories(db, self._tenant_id, [key[0] for key in keys])}
        return {
            fact: mask(text)
            for fact in read_rows(db, keys).values()
            if (text := stored.get(fact.memory_id)) is not None and wording_hash(text) == fact.wording_hash
        }

    def shortlist(self, tracker: TrackerRow, texts: Mapping[Enriched, str]) -> Shortlist:
        """All of them, past any gate."""
        return shortlist(self._store, self._reader, [tracker], texts, are_new=False, gated=False)

    def prepare(self, edits: Edits, memories: Mapping[RowKey, MemoryRow]) -> Callable[[Db], None]:
        """Embed what a batch brings. The result writes it, in the batch's transaction and after its facts."""
        if not self.rows:
            return lambda db: None
        texts = {edits.after[key]: mask(memory.text) for key, memory in memories.items() if is_reworded(edits, key)}
        chosen = shortlist(self._store, self._reader, self.rows, texts, are_new=True)
        self.behind = [tracker for tracker in self.rows if tracker.tracker_id in chosen.stopped]
        for tracker in self.behind:
            tracker.read_to = chosen.stopped[tracker.tracker_id]

        def write(db: Db) -> None:
            scoring = Scoring(db, self.scope_id, self.rows)
            scoring.follow(edits)
            scoring.add(chosen)
            scoring.finish()

        return write

    def catch_up(self) -> None:
        """Read the rest of the batch for the trackers whose sample it filled."""
        while behind := [tracker for tracker in self.behind if tracker.read_to is not None]:
            self.read_on(behind)

    def unread(self) -> list[TrackerRow]:
        return [tracker for tracker in self.rows if tracker.read_to is not None]

    def read_on(self, trackers: Sequence[TrackerRow]) -> int:
        """One step of the past, for those of the unread `trackers` that it reaches. Returns its number of memories."""
        after = min(tracker.read_to or 0 for tracker in trackers)
        size = STEP if any(tracker.gate is None for tracker in trackers) else 10 * STEP
        with self._store.read() as db:
            rows = db.all(_NEXT_FACTS, after=after, tenant=self.scope_id, size=size)
            texts = self.texts(db, {(row[0], row[1]) for row in rows})
        chosen = shortlist(self._store, self._reader, trackers, texts, are_new=False)
        for tracker in trackers:
            read_to = max(tracker.read_to or 0, rows[-1][0]) if len(rows) == size else None
            tracker.read_to = chosen.stopped.get(tracker.tracker_id, read_to)
        with self._store.write() as db:
            scoring = Scoring(db, self.scope_id, trackers)
            scoring.add(chosen)
            for tracker in trackers:
                if tracker.read_to is None:
                    scoring.conclude(tracker)
            scoring.finish()
        return len(rows)
