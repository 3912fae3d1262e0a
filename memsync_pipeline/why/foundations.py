"""Find which of the records that a memory rests on have been edited, replaced or deleted since."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from memsync_pipeline.model.why.meta import meta_digest, stored_meta
from memsync_pipeline.model.why.records import Lapse
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.queries import column_json, select_in
from memsync_pipeline.why.links import LOST_SUPPORT, RIVALRIES, SOURCE_RESTS_ON_TARGET, Link, text_digest


class Lapsed(NamedTuple):
    dependent: int
    foundation: int
    """0 if only an archive tells of it."""
    lapse: Lapse


class Foundations:
    """`links` holds all that the `nodes` rest on or argue against."""

    def __init__(self, db: Db, tenant_id: str, nodes: Collection[int], links: Collection[Link]) -> None:
        # A decision is not undermined by the fall of what it argued against.
        rejected = {(link.source_node, link.target_node) for link in links if link.relation in RIVALRIES}
        pairs = ((link, link.dependency) for link in links)
        self._rests = [(link, *pair) for link, pair in pairs if pair and pair[0] > 0 and pair not in rejected]
        self._nodes = nodes
        self._targets = {
            (link.source_node, link.target_ref): link for link in links if link.relation in SOURCE_RESTS_ON_TARGET
        }
        foundations = {foundation for _, _, foundation in self._rests}
        sql = """
            SELECT f.memory_id, f.replaced_by, s.tenant_id FROM facts f JOIN scopes s ON s.scope_id = f.scope_id
            JOIN memories m ON m.memory_id = f.replaced_by WHERE f.memory_id IN :keys"""
        rows = select_in(db, sql, [node for node in nodes if node > 0])
        self.replaced_by: dict[int, int] = {row[0]: row[1] for row in rows if row.tenant_id == tenant_id}
        named = {*nodes, *foundations, *(link.source_node or 0 for link in links)}

        sql = """
            SELECT memory_id, tenant_id, user_id, source_id, content_type, meta, record FROM memories
            WHERE memory_id IN :keys"""
        rows = select_in(db, sql, [node for node in named if node > 0])
        self.memories = {row.memory_id: row for row in rows if row.tenant_id == tenant_id}
        sql = "SELECT -entry_id FROM journal WHERE entry_id IN :keys"
        self._entries = {row[0] for row in select_in(db, sql, [-node for node in named if node < 0])}

        sql = """
            SELECT memory_id, max(revision_id) FROM revisions WHERE memory_id IN :keys AND meta_changed = 1
            GROUP BY memory_id"""
        writers = {node for link, dependent, _ in self._rests for node in (link.owner_node, dependent)}
        self._restated: dict[int, int] = {row[0]: row[1] for row in select_in(db, sql, writers)}
        # Each edit as the revision and the newest memory at that moment, and whether the text then said something else.
        self._edits: defaultdict[int, list[tuple[float, int, bool]]] = defaultdict(list)
        sql = """
            SELECT r.memory_id, revision_id, newest_memory_id, r.text, m.text
            FROM revisions r JOIN memories m ON m.memory_id = r.memory_id
            WHERE r.memory_id IN :keys AND text_changed = 1"""
        for node, revision, newest, then, now in select_in(db, sql, foundations):
            self._edits[node].append((revision, newest, text_digest(then) != text_digest(now)))
        self._note_replacements(db, tenant_id, [self.memories[node] for node in foundations & self.memories.keys()])
        sql = "SELECT node, max(newest_revision_id) FROM tombstones WHERE node IN :keys GROUP BY node"
        self._deleted: dict[int, int] = {row[0]: row[1] for row in select_in(db, sql, foundations)}

    def _note_replacements(self, db: Db, tenant_id: str, foundations: list[Row]) -> None:
        """A memory that was deleted and stored again under its id counts as edited if its text differs."""
        nodes = {(row.user_id, row.source_id): row.memory_id for row in foundations}
        sql = """
            SELECT user_id, source_id, text, digest, newest_memory_id, newest_revision_id FROM tombstones
            WHERE tenant_id = :tenant_id AND source_id IN :keys AND node > 0 AND coalesce(digest, text) <> ''"""
        for row in select_in(db, sql, {source_id for _, source_id in nodes}, tenant_id=tenant_id):
            if node := nodes.get((row.user_id, row.source_id)):
                text = db.value("SELECT text FROM memories WHERE memory_id = :node", node=node)
                # The first format's digests are of the exact text.
                if (row.digest or text_digest(row.text)) not in (text_digest(text), text_digest(text, exact=True)):
                    self._edits[node].append((row.newest_revision_id + 0.5, row.newest_memory_id, True))

    def is_live(self, node: int) -> bool:
        return node in self.memories or node in self._entries

    def live(self) -> Iterator[tuple[Link, int, int]]:
        """Each link to a live foundation, with its dependent and that foundation."""
        return (rest for rest in self._rests if rest[0].field != LOST_SUPPORT and self.is_live(rest[2]))

    def lapses(self) -> Iterator[Lapsed]:
        for link, dependent, foundation in self._rests:
            name = link.target_ref if link.relation in SOURCE_RESTS_ON_TARGET else None
            if self.is_live(foundation):
                if link.field != LOST_SUPPORT and self._edited_under(dependent, foundation, link.owner_node):
                    yield Lapsed(dependent, foundation, Lapse(cause="edited", id=name, via_others=link.is_foreign))
            elif link.field != LOST_SUPPORT or self._restated.get(dependent, 0) <= self._deleted.get(foundation, 0):
                yield Lapsed(dependent, foundation, Lapse(cause="deleted", id=name, via_others=link.is_foreign))
        for node in self.memories.keys() & self._nodes:
            yield from self._imported(self.memories[node])

    def _edited_under(self, dependent: int, foundation: int, owner: int) -> bool:
        """Whether the foundation said something else when the dependent was stored or its reasons last written."""
        restated = max(self._restated.get(dependent, 0), self._restated.get(owner, 0))
        since = [edit for edit in self._edits.get(foundation, ()) if edit[0] >= restated and edit[1] >= dependent]
        return bool(since) and min(since)[2]

    def _imported(self, memory: Row) -> Iterator[Lapsed]:
        """What had befallen it before it came in an archive, for as long as the same would count here."""
        if '"undermined"' not in str(memory.record):
            return
        ours = column_json(memory.record, dict).get("memsync", {})
        is_restated = ours.get("meta_digest") != meta_digest(stored_meta(memory.meta))
        for lapse in map(Lapse.model_validate, ours.get("undermined", ())):
            link = self._targets.get((memory.memory_id, lapse.id or ""))
            # Another user who has the same id has not brought the record back.
            found = link.target_node if link and (lapse.via_others or not link.is_foreign) else None
            if lapse.id is None or lapse.cause == "edited":
                lasts = not is_restated and (lapse.id is None or link is not None)
            else:
                lasts = link is not None and found is None
            if lasts:
                yield Lapsed(memory.memory_id, found or 0, lapse)
