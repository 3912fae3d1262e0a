"""Apply one batch of a tenant's logged changes to its facts, totals and cursors.

A change only says which row to look at. What happened is the difference between that row and its fact, so a change
that is logged twice, or out of order, does no harm.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from memsync_pipeline.enrich import activity as streams
from memsync_pipeline.enrich.ahead import Answers
from memsync_pipeline.enrich.duplicates import settle_copies
from memsync_pipeline.enrich.leaders import update_leaders, update_newest
from memsync_pipeline.enrich.readers import choose_reader, is_outdated, stamp
from memsync_pipeline.enrich.risks.comparison import RelationChanges, compare
from memsync_pipeline.enrich.rows import (
    Edits,
    Enriched,
    MemoryRow,
    RowKey,
    make_row,
    read_memories,
    read_rows,
    wording_hash,
    write_rows,
)
from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.enrich.topics.ids import Placement, place_in_topics, store_model
from memsync_pipeline.enrich.topics.parents import update_parents
from memsync_pipeline.enrich.totals import Counts, add_to_totals, count_rows
from memsync_pipeline.enrich.trackers.reading import TenantTrackers
from memsync_pipeline.errors import StoreError
from memsync_pipeline.model import times
from memsync_pipeline.store import Db, Store, outbox
from memsync_pipeline.store.scopes import (
    Progress,
    create_scopes,
    lock_scopes,
    material_change,
    move_cursors,
    scope_ids,
)
from memsync_pipeline.why.changes import ChangedMemory, absorb_links


class Change(NamedTuple):
    change_id: int
    user_id: str
    op: str
    row_id: int
    logged_at: str


def apply_changes(store: Store, tenant_id: str, changes: Sequence[Change], answers: Answers) -> None:
    """The caller holds the tenant's lock. The work comes first, so that the write transaction is short."""
    batch = _Batch(store, tenant_id, changes)
    batch.read()
    batch.enrich(answers)
    batch.count()
    trackers = TenantTrackers(store, tenant_id)
    write_matches = trackers.prepare(batch.edits, batch.memories)
    with store.write() as db:
        batch.write(db)
        write_matches(db)
    trackers.catch_up()


class _Batch:
    def __init__(self, store: Store, tenant_id: str, changes: Sequence[Change]) -> None:
        self.store, self.tenant_id, self.changes = store, tenant_id, changes
        self.scope_ids = _ensure_scopes(store, tenant_id, {"", *(change.user_id for change in changes)})
        self.tenant_scope_id = self.scope_ids[""]
        self.users = {scope_id: user for user, scope_id in self.scope_ids.items()}
        self.logged = {
            (change.row_id, self.scope_ids[change.user_id])
            for change in changes
            if change.op not in ("event", "recall")
        }
        self.memories: dict[RowKey, MemoryRow] = {}
        self.edits = Edits({}, {})
        self.comparison = RelationChanges()
        self.activity = streams.Activity()
        self.progress: dict[int, Progress] = defaultdict(Progress)
        self.placement = Placement({}, {})
        self.changed: list[RowKey] = []
        self.repeats: list[Enriched] = []
        self.counts: Counts = Counter()

    def read(self) -> None:
        """Keep the memories that differ from their facts, and those facts."""
        with self.store.read() as db:
            facts = read_rows(db, self.logged)
            for memory in read_memories(db, self.tenant_id, list({memory_id for memory_id, _ in self.logged})):
                key = memory.memory_id, self.scope_ids.get(memory.user_id, 0)
                if key in facts and self._is_current(facts[key], memory):
                    del facts[key]
                elif key in self.logged:
                    self.memories[key] = memory
            self.edits.before.update(facts)
            for op, query in (("event", streams.EVENT_ROWS), ("recall", streams.RECALL_ROWS)):
                if ids := [change.row_id for change in self.changes if change.op == op]:
                    for user_id, source_id, measure, at in db.all(f"{query} AND {op}_id IN :ids", ids=ids):
                        self.activity.add(self.scope_ids[user_id], source_id, measure, at)
                        self.progress[self.scope_ids[user_id]].material |= op == "event" and measure != "created"

    def enrich(self, answers: Answers) -> None:
        inferences = answers.inferences
        unread = [memory for memory in self.memories.values() if memory not in inferences]
        inferences.update(zip(unread, infer([one.for_inference() for one in unread], self.store.settings), strict=True))
        before, after = self.edits
        kept = [
            key
            for key, memory in self.memories.items()
            if key in before and before[key].clustered and not memory.given_topic() and not self._reworded(key)
        ]
        self.placement = place_in_topics(self.store, self.tenant_id, self.tenant_scope_id, self.memories, before, kept)
        topic_ids, moves = self.placement.topic_ids, self.placement.moves
        passages = {}
        for key, memory in self.memories.items():
            inferred = inferences[memory]
            after[key] = make_row(memory, inferred, key[1], self.tenant_scope_id, topic_ids[key])
            passages[key] = inferred.passage
        self.comparison = compare(self.store, answers.reader, self.edits, passages)
        if moves:
            with self.store.read() as db:
                for key, fact in read_rows(db, moves).items():
                    if fact.topic_id != moves[key]:
                        before[key], after[key] = fact, fact._replace(topic_id=moves[key])
                        self.progress[fact.scope_id].add(material_change())

    def count(self) -> None:
        """Work out what the edits do to the totals and cursors."""
        self.changed = sorted(self.logged & {*self.edits.before, *self.memories})
        with self.store.read() as db:
            self.repeats = settle_copies(db, self.edits)
            streams.move_earlier_activity(db, self.counts, self.edits)
        self._note_progress()
        count_rows(self.counts, self.edits.after.values(), self.edits.before.values())

    def write(self, db: Db) -> None:
        taken = db.run("DELETE FROM changes WHERE change_id IN :ids", ids=[change.change_id for change in self.changes])
        if taken.rowcount != len(self.changes):
            raise StoreError(f"Another process took over the changes of tenant {self.tenant_id!r}. Run this again.")
        write_rows(db, self.edits)
        self._log_repeats(db)
        if self.placement.model is not None:
            store_model(db, self.tenant_id, self.store.settings.embedder, self.placement.model)

        affected = absorb_links(db, self.tenant_id, [self._for_why_plane(key) for key in self.changed])
        for scope_id in scope_ids(db, self.tenant_id, affected).values():
            self.progress[scope_id].add(material_change())
        lock_scopes(db, self.progress.keys() | {self.tenant_scope_id})
        streams.add_activity(db, self.counts, self.tenant_scope_id, self.activity)
        update_leaders(db, self.edits)
        update_newest(db, self.progress.keys())
        settled = self._settle(db)
        add_to_totals(db, self.tenant_scope_id, self.counts)
        if topics := self.placement.regrouped:
            for scope_id in update_parents(db, self.tenant_id, self.tenant_scope_id, topics):
                self.progress[scope_id].add(material_change())
        move_cursors(db, self.tenant_scope_id, self.progress)
        touched = {*self.logged, *self.edits.before, *self.edits.after, *settled.after}
        outbox.mark_unpublished(db, outbox.MEMORY, sorted({memory_id for memory_id, _ in touched}))

    def _settle(self, db: Db) -> Edits:
        settled = self.comparison.write(db, self.tenant_id, self.tenant_scope_id, self.edits, self.progress.keys())
        count_rows(self.counts, settled.after.values(), settled.before.values())
        for scope_id in self.comparison.material.union(scope_id for _, scope_id in settled.after):
            self.progress[scope_id].add(material_change())
        return settled

    def _is_current(self, row: Enriched, memory: MemoryRow) -> bool:
        is_unchanged = row.content_hash == memory.content_hash()
        return is_unchanged and not is_outdated(row.reader, self._reader)

    @cached_property
    def _reader(self) -> str:
        return stamp(choose_reader(self.store.settings).identity)

    def _note_progress(self) -> None:
        differing = set(self.changed)
        for change in self.changes:
            scope_id = self.scope_ids[change.user_id]
            if change.op == "check" and (change.row_id, scope_id) not in differing:
                continue
            progress = self.progress[scope_id]
            progress.changes += 1
            if change.op != "recall":
                progress.dirty_since = progress.dirty_since or change.logged_at
            if change.op not in ("event", "recall"):
                progress.highest_id = max(progress.highest_id, change.row_id)
        for key in self.changed:
            progress = self.progress[key[1]]
            progress.removal |= key not in self.memories
            progress.material |= key in self.edits.before or self._matters(self.edits.after[key])

    def _matters(self, new: Enriched) -> bool:
        """Whether one new memory could change the answer by itself."""
        return bool(new.risk_id) or (new.copies > 0 and new.importance >= self.store.settings.material_importance)

    def _reworded(self, key: RowKey) -> bool:
        return self.edits.before[key].wording_hash != wording_hash(self.memories[key].text)

    def _for_why_plane(self, key: RowKey) -> ChangedMemory:
        memory = self.memories.get(key)
        named = memory or self.edits.before[key]
        meta = memory.meta if memory else None
        return ChangedMemory(key[0], named.source_id, named.uuid, meta, added=key not in self.edits.before)

    def _log_repeats(self, db: Db) -> None:
        now = times.to_stored(times.now())
        repeated = ((self.users[fact.scope_id], fact.source_id) for fact in self.repeats)
        db.insert(
            "events",
            ("tenant_id", "user_id", "source_id", "type", "at", "origin"),
            ((self.tenant_id, *memory, "deduplicated", now, "store") for memory in sorted(repeated)),
        )


def _ensure_scopes(store: Store, tenant_id: str, users: set[str]) -> dict[str, int]:
    with store.read() as db:
        found = scope_ids(db, tenant_id, users)
    if len(found) == len(users):
        return found
    with store.write() as db:
        create_scopes(db, tenant_id, users - found.keys())
        return scope_ids(db, tenant_id, users)
