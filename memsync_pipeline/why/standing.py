"""Work out whether each memory still holds, from its links and from what became of the records it rests on."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from memsync_pipeline.model.meta import DREAM_TRIGGER, Meta, stored_meta
from memsync_pipeline.store import Db, Row, outbox
from memsync_pipeline.store.queries import run_in, select_in
from memsync_pipeline.why.links import (
    LOST_SUPPORT,
    OUTBOX_KIND,
    RIVALRIES,
    SOURCE_RESTS_ON_TARGET,
    TARGET_RESTS_ON_SOURCE,
    Link,
    select_links,
    text_digest,
)

Standing = Literal["holds", "contested", "superseded", "undermined"]
LOW_CONFIDENCE = 0.5
"""A self-rated confidence below this is a skepticism point."""

_CAUSES = {"chose_over": "superseded", "contradicts": "contradicted"}


class Fault(NamedTuple):
    """The nearest thing that went wrong: `cause` befell `root_node`, which is `steps` links away by `via_node`."""

    steps: int
    via_node: int
    cause: str
    root_node: int
    rival_node: int
    """The record that contradicts or supersedes the root; otherwise 0."""

    @property
    def standing(self) -> Standing:
        if self.steps:
            return "undermined"
        return "superseded" if self.cause == "superseded" else "contested"


class StandingRow(NamedTuple):
    """A row of `standings`."""

    memory_id: int
    user_id: str
    capture_status: str
    is_decision: int
    confidence: float | None
    unbacked: int
    standing: str
    is_risk: int
    is_doubt: int
    steps: int | None = None
    via_node: int | None = None
    cause: str | None = None
    root_node: int | None = None
    rival_node: int | None = None

    @property
    def fault(self) -> Fault | None:
        if self.cause is None:
            return None
        return Fault(self.steps or 0, self.via_node or 0, self.cause, self.root_node or 0, self.rival_node or 0)


def read_standings(db: Db, tenant_id: str, nodes: Iterable[int]) -> dict[int, StandingRow]:
    sql = f"SELECT {', '.join(StandingRow._fields)} FROM standings WHERE tenant_id = :tenant_id AND memory_id IN :keys"
    return {row[0]: StandingRow(*row) for row in select_in(db, sql, nodes, tenant_id=tenant_id)}


def update_standings(db: Db, tenant_id: str, nodes: Collection[int]) -> set[str]:
    """Judge these nodes and all that rests on them. Returns the users whose snapshots this may change."""
    affected = _with_dependents(db, tenant_id, nodes)
    before, after = read_standings(db, tenant_id, affected), judge(db, tenant_id, affected)
    stale = [node for node, row in before.items() if after.get(node) != row]
    run_in(db, "DELETE FROM standings WHERE tenant_id = :tenant_id AND memory_id IN :keys", stale, tenant_id=tenant_id)
    fresh = ((tenant_id, *row) for node, row in sorted(after.items()) if before.get(node) != row)
    db.insert("standings", ("tenant_id", *StandingRow._fields), fresh)
    outbox.mark_unpublished(db, OUTBOX_KIND, before.keys() | after.keys())
    # A finding quotes its chain, so it can change although its own row does not.
    rows = (*before.values(), *after.values())
    return {row.user_id for row in rows if row.is_risk or row.is_doubt or row.standing == "superseded"}


def _with_dependents(db: Db, tenant_id: str, nodes: Collection[int]) -> set[int]:
    found, frontier = set(nodes), set(nodes)
    while frontier:
        links = select_links(db, tenant_id, "target_node", frontier, *SOURCE_RESTS_ON_TARGET)
        links += select_links(db, tenant_id, "source_node", frontier, *TARGET_RESTS_ON_SOURCE)
        frontier = {link.dependency[0] for link in links if link.dependency} - found
        found |= frontier
    return found


def judge(db: Db, tenant_id: str, nodes: Collection[int]) -> dict[int, StandingRow]:
    """The rows that these nodes should have. The stored rows of all other nodes are taken to be right."""
    # A journal entry is what was said, so it rests on nothing.
    memory_ids = [node for node in nodes if node > 0]
    links = select_links(db, tenant_id, "source_node", memory_ids, *SOURCE_RESTS_ON_TARGET)
    links += select_links(db, tenant_id, "target_node", memory_ids, *TARGET_RESTS_ON_SOURCE)
    foundations = {link.dependency[1] for link in links if link.dependency}
    judged = {*nodes, *(node for node in foundations if node < 0)}
    rivalries = select_links(db, tenant_id, "target_node", judged, *RIVALRIES)
    own_rivalries = select_links(db, tenant_id, "source_node", memory_ids, *RIVALRIES)
    rivals = {link.source_node for link in rivalries if link.source_node}
    past = _Past(db, tenant_id, {*judged, *foundations, *rivals}, foundations, links)

    # A decision is not undermined by the fall of what it argued against.
    rejected = {(link.source_node, link.target_node) for link in own_rivalries}
    dependents: defaultdict[int, set[int]] = defaultdict(set)
    candidates, backed = [], set()
    for link in links:
        if link.dependency is None or link.dependency in rejected:
            continue
        dependent, foundation = link.dependency
        if link.field == LOST_SUPPORT and (
            past.is_live(foundation) or past.restated_since_delete(dependent, foundation)
        ):
            continue
        if not past.is_live(foundation):
            candidates.append((Fault(1, foundation, "deleted", foundation, 0), dependent))
            continue
        backed.add(dependent)
        dependents[foundation].add(dependent)
        if past.edited_under(dependent, foundation, link.owner_node):
            candidates.append((Fault(1, foundation, "edited", foundation, 0), dependent))

    strongest: dict[int, Fault] = {}
    for link in sorted(rivalries, key=lambda link: (link.relation == "chose_over", link.source_node or 0)):
        rival, node = link.source_node, link.target_node
        if rival and node and rival != node and past.is_live(rival):
            strongest[node] = Fault(0, node, _CAUSES[link.relation], node, rival)
    candidates += [(fault, node) for node, fault in strongest.items()]
    outside = read_standings(db, tenant_id, dependents.keys() - judged)
    candidates += [(row.fault, node) for node, row in outside.items() if row.fault]

    faults = _spread(candidates, dependents)
    choosers = {link.source_node for link in own_rivalries if link.relation == "chose_over"}
    rows = (
        _row(past.memories[node], faults.get(node), is_backed=node in backed, is_chooser=node in choosers)
        for node in memory_ids
        if node in past.memories
    )
    return {row.memory_id: row for row in rows if row is not None}


def _spread(candidates: list[tuple[Fault, int]], dependents: dict[int, set[int]]) -> dict[int, Fault]:
    """Each node's nearest fault. Nearest first, so a cycle cannot keep itself undermined."""
    faults: dict[int, Fault] = {}
    heapq.heapify(candidates)
    while candidates:
        fault, node = heapq.heappop(candidates)
        if node not in faults:
            faults[node] = fault
            for dependent in dependents.get(node, set()) - {fault.rival_node}:
                heapq.heappush(candidates, (fault._replace(steps=fault.steps + 1, via_node=node), dependent))
    return faults


def _is_decision(memory: Row, meta: Meta) -> bool:
    if meta.get("trigger") == DREAM_TRIGGER:
        return False  # its `decision` is ours, to promote a summary
    return memory.content_type == "decision" or bool(meta.get("decision", "").strip() or meta.get("alternatives"))


def _stands_alone(evidence: dict[str, Any]) -> bool:
    names_record = "record_id" in evidence or "raw_record_id" in evidence
    return any(evidence.get(key, "").strip() for key in ("excerpt", "uri", *(() if names_record else ("label",))))


def _row(memory: Row, fault: Fault | None, *, is_backed: bool, is_chooser: bool) -> StandingRow | None:
    meta = stored_meta(memory.meta) or {}
    is_decision = is_chooser or _is_decision(memory, meta)
    if not (meta or fault or is_decision):
        return None
    standing = fault.standing if fault else "holds"
    confidence = meta.get("confidence")
    # Evidence that only names a record is no better than that record, which `is_backed` covers.
    is_cited = any(map(_stands_alone, meta.get("evidence", ())))
    unbacked = any(map(str.strip, meta.get("assumptions", ()))) and not (is_backed or is_cited)
    doubtful = unbacked or (confidence is not None and confidence < LOW_CONFIDENCE)
    return StandingRow(
        memory.memory_id,
        memory.user_id,
        meta.get("capture_status", "unavailable"),
        int(is_decision),
        confidence,
        int(unbacked),
        standing,
        int(is_decision and standing in ("contested", "undermined")),
        int(doubtful and standing != "superseded"),
        **(fault._asdict() if fault else {}),
    )


class _Past:
    """Which nodes live, and the order in which they were edited, deleted and given new reasons."""

    def __init__(self, db: Db, tenant_id: str, nodes: set[int], foundations: set[int], links: list[Link]) -> None:
        sql = """
            SELECT memory_id, tenant_id, user_id, source_id, content_type, meta FROM memories
            WHERE memory_id IN :keys"""
        rows = select_in(db, sql, [node for node in nodes if node > 0])
        self.memories = {row.memory_id: row for row in rows if row.tenant_id == tenant_id}
        sql = "SELECT -entry_id FROM journal WHERE entry_id IN :keys"
        self._entries = {row[0] for row in select_in(db, sql, [-node for node in nodes if node < 0])}

        sql = """
            SELECT memory_id, max(revision_id) FROM revisions WHERE memory_id IN :keys AND meta_changed = 1
            GROUP BY memory_id"""
        writers = {node for link in links for node in (link.owner_node, *link.subjects)}
        self._restated: dict[int, int] = {row[0]: row[1] for row in select_in(db, sql, writers)}
        # Each edit as (the newest memory, the revision) at that moment.
        self._edits: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
        sql = """
            SELECT memory_id, newest_memory_id, revision_id FROM revisions
            WHERE memory_id IN :keys AND text_changed = 1"""
        for node, newest, revision in select_in(db, sql, foundations):
            self._edits[node].append((newest, revision))
        self._note_replacements(db, tenant_id, [self.memories[node] for node in foundations & self.memories.keys()])
        sql = "SELECT node, max(newest_revision_id) FROM tombstones WHERE node IN :keys GROUP BY node"
        self._deleted: dict[int, int] = {row[0]: row[1] for row in select_in(db, sql, foundations)}

    def _note_replacements(self, db: Db, tenant_id: str, foundations: list[Row]) -> None:
        """A memory that was deleted and stored again under its id counts as edited if its text differs."""
        nodes = {(row.user_id, row.source_id): row.memory_id for row in foundations}
        sql = """
            SELECT user_id, source_id, digest, newest_memory_id, newest_revision_id FROM tombstones
            WHERE tenant_id = :tenant_id AND source_id IN :keys AND node > 0 AND digest <> ''"""
        for row in select_in(db, sql, {source_id for _, source_id in nodes}, tenant_id=tenant_id):
            if node := nodes.get((row.user_id, row.source_id)):
                text = db.value("SELECT text FROM memories WHERE memory_id = :node", node=node)
                if text_digest(text) != row.digest:
                    self._edits[node].append((row.newest_memory_id, row.newest_revision_id + 0.5))

    def is_live(self, node: int) -> bool:
        return node in self.memories or node in self._entries

    def edited_under(self, dependent: int, foundation: int, owner: int) -> bool:
        """Whether the foundation's text changed after the dependent was stored and its reasons last written."""
        restated = max(self._restated.get(dependent, 0), self._restated.get(owner, 0))
        return any(newest >= dependent and revision >= restated for newest, revision in self._edits.get(foundation, ()))

    def restated_since_delete(self, dependent: int, foundation: int) -> bool:
        return self._restated.get(dependent, 0) > self._deleted.get(foundation, 0)
