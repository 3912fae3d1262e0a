"""Work out whether each memory still holds, from its links and from what became of the records it rests on."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple, Self

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import DREAM_TRIGGER, Meta, followed_meta
from memsync_pipeline.store import Db, Row, outbox
from memsync_pipeline.store.queries import run_in, select_in
from memsync_pipeline.why.foundations import Foundations
from memsync_pipeline.why.links import (
    OUTBOX_KIND,
    RIVALRIES,
    SOURCE_RESTS_ON_TARGET,
    TARGET_RESTS_ON_SOURCE,
    Link,
    select_links,
)

Standing = Literal["holds", "contested", "superseded", "undermined"]
LOW_CONFIDENCE = 0.5
"""A self-rated confidence below this is a skepticism point."""

REPLACED = "replaced"
"""The one cause that is inferred from the memories' texts, and not read from their meta."""


class Fault(NamedTuple):
    """The nearest thing that went wrong: `cause` befell `root_node`, which is `steps` links away by `via_node`."""

    via_others: int
    """1 if the chain leaves the user's own records. Such a fault sorts last, and only the tenant is told of it."""
    steps: int
    via_node: int
    cause: str
    root_node: int
    rival_node: int
    """The record that contradicts or supersedes the root; otherwise 0."""
    rival_user: str = ""
    """Its writer, if that is another user."""

    @property
    def standing(self) -> Standing:
        if self.steps:
            return "undermined"
        return "superseded" if self.cause in ("superseded", REPLACED) else "contested"


class StandingRow(NamedTuple):
    """A row of `standings`. Another user's contest is kept beside the fault: it neither spreads nor hides one."""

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
    via_others: int = 0
    contest_node: int | None = None
    contested_by: str | None = None

    @property
    def fault(self) -> Fault | None:
        if self.cause is None:
            return None
        nodes = self.root_node or 0, self.rival_node or 0
        writer = self.contested_by if not self.steps and self.rival_node == self.contest_node else None
        return Fault(self.via_others, self.steps or 0, self.via_node or 0, self.cause, *nodes, writer or "")

    @property
    def is_inferred(self) -> bool:
        return self.cause == REPLACED

    def with_fault(self, fault: Fault | None) -> Self:
        columns: dict[str, Any] = {name: fault and getattr(fault, name) for name in _FAULT_COLUMNS}
        return self._replace(**columns, via_others=fault.via_others if fault else 0)

    def seen_by(self, scope: Scope) -> Self:
        """With the one fault that the scope is told of, and the standing that follows from it."""
        fault, contested_by = self.fault, None
        if self.contest_node and (fault is None or fault.via_others):
            fault = Fault(0, 0, self.memory_id, "contradicted", self.memory_id, self.contest_node)
            contested_by = self.contested_by
        elif self.via_others and scope.user_id is not None:
            fault = None
        standing = fault.standing if fault else "holds"
        is_risk = int(self.is_decision and standing in ("contested", "undermined"))
        return self.with_fault(fault)._replace(standing=standing, is_risk=is_risk, contested_by=contested_by)


_FAULT_COLUMNS = ("steps", "via_node", "cause", "root_node", "rival_node")


def fault_is_seen_sql(scope: Scope) -> str:
    """A condition on `standings`: where it is false, `seen_by` gives `holds`."""
    return "1 = 1" if scope.user_id is None else "(via_others = 0 OR contest_node IS NOT NULL)"


def stored_standings(db: Db, tenant_id: str, nodes: Iterable[int]) -> dict[int, StandingRow]:
    sql = f"SELECT {', '.join(StandingRow._fields)} FROM standings WHERE tenant_id = :tenant_id AND memory_id IN :keys"
    return {row[0]: StandingRow(*row) for row in select_in(db, sql, nodes, tenant_id=tenant_id)}


def read_standings(db: Db, scope: Scope, nodes: Iterable[int]) -> dict[int, StandingRow]:
    """As the scope may know them. A memory without a row holds."""
    return {node: row.seen_by(scope) for node, row in stored_standings(db, scope.tenant_id, nodes).items()}


def update_standings(db: Db, tenant_id: str, nodes: Collection[int]) -> set[str]:
    """Judge these nodes, and what rests on those whose fault changes.

    Returns the users whose snapshots this may change, and "" for the tenant's.
    """
    before, after = stored_standings(db, tenant_id, nodes), compute_standings(db, tenant_id, nodes)
    # A journal entry has no row to compare.
    if moved := {node for node in nodes if node < 0 or _fault(before.get(node)) != _fault(after.get(node))}:
        nodes = {*nodes, *_with_dependents(db, tenant_id, moved)}
        before, after = stored_standings(db, tenant_id, nodes), compute_standings(db, tenant_id, nodes)
    changed = sorted(node for node in before.keys() | after.keys() if before.get(node) != after.get(node))
    sql = "DELETE FROM standings WHERE tenant_id = :tenant_id AND memory_id IN :keys"
    run_in(db, sql, before.keys() & changed, tenant_id=tenant_id)
    fresh = ((tenant_id, *after[node]) for node in changed if node in after)
    db.insert("standings", ("tenant_id", *StandingRow._fields), fresh)
    outbox.mark_unpublished(db, OUTBOX_KIND, before.keys() | after.keys())
    affected = set()
    for node in changed:
        rows = before.get(node), after.get(node)
        for scope in {Scope(tenant_id), *(Scope(tenant_id, row.user_id) for row in rows if row)}:
            if _reported(rows[0], scope) != _reported(rows[1], scope):
                affected.add(scope.user_id or "")
    return affected


def _fault(row: StandingRow | None) -> Fault | None:
    return row.fault if row else None


def _reported(row: StandingRow | None, scope: Scope) -> StandingRow | None:
    """The row as the scope sees it, if it can bear on the scope's snapshot."""
    seen = row.seen_by(scope) if row else None
    return seen if seen and (seen.cause or seen.is_doubt) else None


def _with_dependents(db: Db, tenant_id: str, nodes: Collection[int]) -> set[int]:
    found, frontier = set(nodes), set(nodes)
    while frontier:
        links = select_links(db, tenant_id, "target_node", frontier, *SOURCE_RESTS_ON_TARGET)
        links += select_links(db, tenant_id, "source_node", frontier, *TARGET_RESTS_ON_SOURCE)
        frontier = {link.dependency[0] for link in links if link.dependency} - found
        found |= frontier
    return found


def compute_standings(db: Db, tenant_id: str, nodes: Collection[int]) -> dict[int, StandingRow]:
    """The rows that these nodes should have. The stored rows of all other nodes are taken to be right."""
    # A journal entry is what was said, so it rests on nothing.
    memory_ids = {node for node in nodes if node > 0}
    links = select_links(db, tenant_id, "source_node", memory_ids, *SOURCE_RESTS_ON_TARGET, *RIVALRIES)
    links += select_links(db, tenant_id, "target_node", memory_ids, *TARGET_RESTS_ON_SOURCE)
    judged = {*nodes, *(link.dependency[1] for link in links if link.dependency and link.dependency[1] < 0)}
    rivalries = select_links(db, tenant_id, "target_node", judged, *RIVALRIES)
    foundations = Foundations(db, tenant_id, memory_ids, [*links, *rivalries])

    candidates = []
    for dependent, foundation, lapse in foundations.lapses():
        steps, root = (0, dependent) if lapse.itself else (1, foundation)
        candidates.append((Fault(int(lapse.via_others), steps, root, lapse.cause, root, 0), dependent))
    dependents: defaultdict[int, dict[int, int]] = defaultdict(dict)
    backed = set()
    for link, dependent, foundation in foundations.live():
        dependents[foundation][dependent] = link.is_foreign
        if not link.is_foreign:
            backed.add(dependent)

    # What the writers' own edges say comes after this, and wins.
    strongest = {node: Fault(0, 0, node, REPLACED, node, rival) for node, rival in foundations.replaced_by.items()}
    contests: dict[int, Link] = {}
    for link in sorted(rivalries, key=lambda link: (link.relation == "chose_over", link.source_node or 0)):
        rival, node = link.source_node, link.target_node
        if rival and node and rival != node and foundations.is_live(rival):
            if link.is_foreign:
                contests[node] = link
            else:
                strongest[node] = Fault(0, 0, node, RIVALRIES[link.relation], node, rival)
    candidates += [(fault, node) for node, fault in strongest.items()]
    outside = stored_standings(db, tenant_id, dependents.keys() - judged)
    candidates += [(row.fault, node) for node, row in outside.items() if row.fault]

    faults = _spread(candidates, dependents)
    choosers = {link.source_node for link in links if link.relation == "chose_over"}
    rows = (
        _row(memory, faults.get(node), contests.get(node), is_backed=node in backed, is_chooser=node in choosers)
        for node, memory in foundations.memories.items()
        if node in memory_ids
    )
    return {row.memory_id: row for row in rows if row is not None}


def _spread(candidates: list[tuple[Fault, int]], dependents: dict[int, dict[int, int]]) -> dict[int, Fault]:
    """Each node's nearest fault. Nearest first, so a cycle cannot keep itself undermined."""
    faults: dict[int, Fault] = {}
    heapq.heapify(candidates)
    while candidates:
        fault, node = heapq.heappop(candidates)
        if node in faults:
            continue
        faults[node] = fault
        for dependent, is_foreign in dependents.get(node, {}).items():
            if dependent != fault.rival_node:
                further = fault._replace(via_others=fault.via_others | is_foreign, steps=fault.steps + 1, via_node=node)
                heapq.heappush(candidates, (further, dependent))
    return faults


def _is_decision(memory: Row, meta: Meta) -> bool:
    if meta.get("trigger") == DREAM_TRIGGER:
        return False  # its `decision` is ours, to promote a summary
    return memory.content_type == "decision" or bool(meta.get("decision", "").strip() or meta.get("alternatives"))


def _stands_alone(evidence: dict[str, Any]) -> bool:
    names_record = "record_id" in evidence or "raw_record_id" in evidence
    return any(evidence.get(key, "").strip() for key in ("excerpt", "uri", *(() if names_record else ("label",))))


def _row(
    memory: Row, fault: Fault | None, contest: Link | None, *, is_backed: bool, is_chooser: bool
) -> StandingRow | None:
    meta = followed_meta(memory.meta) or {}
    is_decision = is_chooser or _is_decision(memory, meta)
    if not (meta or fault or is_decision):
        return None
    confidence = meta.get("confidence")
    # Evidence that only names a record is no better than that record, which `is_backed` covers.
    is_cited = any(map(_stands_alone, meta.get("evidence", ())))
    unbacked = any(map(str.strip, meta.get("assumptions", ()))) and not (is_backed or is_cited)
    doubtful = unbacked or (confidence is not None and confidence < LOW_CONFIDENCE)
    row = StandingRow(
        memory.memory_id,
        memory.user_id,
        meta.get("capture_status", "unavailable"),
        int(is_decision),
        confidence,
        int(unbacked),
        standing="holds",
        is_risk=0,
        is_doubt=int(doubtful and not (fault and fault.standing == "superseded")),
    ).with_fault(fault)
    if contest and is_decision:
        row = row._replace(contest_node=contest.source_node, contested_by=contest.user_id)
    seen = row.seen_by(Scope(memory.tenant_id))
    return row._replace(standing=seen.standing, is_risk=seen.is_risk)
