"""Answer "why?" for a record or an insight with a tree of the reasoning behind it."""

import re
from collections import deque
from functools import cache
from typing import Any

from memsync_pipeline.errors import NotFound
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Snapshot, each_insight
from memsync_pipeline.model.why.meta import Meta, followed_meta, has_reasons, meta_problem
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.memories import MemoryName, memory_records
from memsync_pipeline.store.queries import column_text, in_scope
from memsync_pipeline.store.records import StoredMemory
from memsync_pipeline.why.graph import WITHHELD, Record, find_node, is_shown, load_nodes
from memsync_pipeline.why.links import (
    EDGE,
    LOST_SUPPORT,
    RIVALRIES,
    SOURCE_RESTS_ON_TARGET,
    Link,
    links_touching,
)
from memsync_pipeline.why.standing import StandingRow, read_standings

Step = dict[str, Any]
"""`kind` is `insight`, `memory`, `entry`, `deleted`, `missing` or `private` (another user's contest).
`because` holds the next steps, each with its `relation` to this one; `omitted` counts those that a limit left out;
`repeated` marks one shown elsewhere; `edited_since` marks the one whose edit undermines this;
`meta_error` says why a memory's meta is ignored."""

MAX_STEPS = 300
_MAX_BRANCHES = 25
INSIGHT_ID = re.compile("[0-9a-f]{20}")
_REVERSED = {
    "supports": "supported_by",
    "explains": "explained_by",
    "contradicts": "contradicted_by",
    "chose_over": "superseded_by",
    "context_of": "in_context_of",
}


def explain_record(store: Store, scope: Scope, name: MemoryName, depth: int) -> Step:
    with store.read() as db:
        return _Tree(db, scope).grow([("", find_node(db, scope, name))], depth)[0]


def fault_for(reason: Step, step: Step) -> str | None:
    """How one of a step's reasons has failed it, in words. None for a link that is sound."""
    if step.get("standing") in (None, "holds"):
        return None
    if reason["relation"] in ("contradicted_by", "superseded_by"):
        return "this overturns it"
    if reason["kind"] == "deleted" or reason.get("edited_since"):
        return f"broken: {'deleted' if reason['kind'] == 'deleted' else 'edited'} since"
    if reason["relation"] in RIVALRIES or reason.get("standing") in (None, "holds"):
        return None
    return (
        "broken: a later memory replaces this (inferred)" if reason.get("inferred") else f"broken: {reason['standing']}"
    )


def inspect_record(store: Store, scope: Scope, name: MemoryName, *, readable: bool = False) -> dict[str, Any]:
    """The whole MemoryRecord or, for a journal entry of any secrecy, RawJournalRecord.

    `readable` adds the text and our ids, and gives each block's size in place of its list of byte values.
    """
    with store.read() as db:
        node = find_node(db, scope, name)
        record = load_nodes(db, scope, [node])[node]
        whole = memory_records(db, [record])[0] if isinstance(record, StoredMemory) else record.record()
    if not readable:
        return whole
    for block in whole["content"]["blocks"]:
        block["size_bytes"] = len(block.pop("data"))
    ours = record.to_json() | whole.pop("memsync", {})
    if problem := meta_problem(record.meta_json):
        ours |= {"invalid_meta": column_text(record.meta_json), "meta_error": problem}
    return {key: value for key, value in ours.items() if key not in whole and key != "uuid"} | whole


def insight_scope(db: Db, insight_id: str, within: Scope | None = None) -> Scope | None:
    """Whose stored snapshot has this insight."""
    if not INSIGHT_ID.fullmatch(insight_id):
        return None
    row = db.first(
        f"""SELECT tenant_id, user_id FROM scopes s
        JOIN snapshots n ON n.scope_id = s.scope_id AND n.version = s.version
        WHERE {in_scope(within) if within else "1 = 1"} AND n.content LIKE :pattern LIMIT 1""",
        pattern=f'%"id":"{insight_id}"%',
        **(within.key if within else {}),
    )
    return None if row is None else Scope.from_key(*row)


def explain_insight(store: Store, scope: Scope, snapshot: Snapshot, insight_id: str, depth: int) -> Step:
    for kind, insight in each_insight(snapshot):
        if insight["id"] == insight_id:
            cited = insight["memory_ids"][: _MAX_BRANCHES if depth else 0]
            # A decision's risk cites its chain, which reads best as one branch under the decision.
            first = cited[:1] if insight.get("category", "").endswith("_decision") else cited
            with store.read() as db:
                tree = _Tree(db, scope)
                because = tree.grow([("derived_from", node) for node in first], depth - 1)
                because += tree.grow([("derived_from", node) for node in cited if node not in tree.seen], depth - 1)
            shown = {"kind": "insight", "id": insight_id, "insight_kind": kind, "title": insight["title"]}
            omitted = len(insight["memory_ids"]) - len(cited)
            return shown | {
                "text": insight["text"],
                "meta": insight.get("meta"),
                "because": because,
                "omitted": omitted,
            }
    raise NotFound(f"Insight {insight_id} has ended since {scope} was last refreshed. `memsync show` has today's.")


class _Tree:
    def __init__(self, db: Db, scope: Scope) -> None:
        self.db, self.scope = db, scope
        self.seen: set[int] = set()
        self._parse = cache(followed_meta)
        self.loaded: dict[int, Record] = {}
        self.waiting: deque[tuple[Step, int, Link | None, int]] = deque()

    def grow(self, roots: list[tuple[str, int]], depth: int) -> list[Step]:
        """Breadth first, so that a record is opened where it is nearest and the limit falls on the farthest."""
        records = self._records(*(node for _, node in roots))
        steps = []
        for relation, node in roots:
            if node in records:
                steps.append(({"relation": relation} if relation else {}) | self._step(node, records[node]))
                self.waiting.append((steps[-1], node, None, depth))
        self.seen.update(node for _, node in roots if node in records)
        size = len(steps)
        while self.waiting:
            step, node, came_by, remaining = self.waiting.popleft()
            links = [link for link in self._links(node) if link != came_by]
            room = max(0, min(_MAX_BRANCHES, MAX_STEPS - size)) if remaining > 0 else 0
            shown = self._most_telling(node, links, came_by, room)
            branches = (self._branch(node, link, remaining - 1) for link in shown)
            step["because"] = [branch for branch in branches if branch is not None]
            step["omitted"] = len(links) - len(shown)
            size += len(shown)
        return steps

    def _records(self, *nodes: int) -> dict[int, Record]:
        """Those that the scope may see. Each is read once, however many links name it."""
        self.loaded |= load_nodes(self.db, self.scope, set(nodes) - self.loaded.keys())
        return self.loaded

    def _reasons(self, record: Record) -> Meta | None:
        meta = self._parse(record.meta_json) if is_shown(record) else None
        return meta if has_reasons(meta) else None

    def _standing(self, node: int) -> StandingRow | None:
        return read_standings(self.db, self.scope, [node]).get(node)

    def _links(self, node: int) -> list[Link]:
        """What the record says of others, and what others say of it; not what merely rests on it."""
        row, links = self._standing(node), []
        for link in links_touching(self.db, self.scope.tenant_id, [node]):
            if link.source_node == node and link.field != LOST_SUPPORT:
                links.append(link)
            elif link.target_node == node and link.relation in _REVERSED and link.source_node:
                contests = link.relation in RIVALRIES and row is not None and row.is_decision
                links += [link] * (not link.is_foreign or contests)
        return sorted(links, key=lambda link: (link.owner_node != node, abs(link.owner_node), link.position))

    def _most_telling(self, node: int, links: list[Link], came_by: Link | None, room: int) -> list[Link]:
        """As many as there is room for, always with the one that explains the standing."""
        if came_by is not None and came_by.source_node == node:
            # It is here for what it says of one record; what it says of the others is beside the point.
            links = [link for link in links if (link.source_node, link.relation) != (node, came_by.relation)]
        if 0 < room < len(links) and (row := self._standing(node)):
            culprit = row.via_node if row.steps else row.rival_node
            links = sorted(links, key=lambda link: not culprit or culprit not in (link.source_node, link.target_node))
        return links[:room]

    def _branch(self, node: int, link: Link, remaining: int) -> Step | None:
        is_forward = link.source_node == node
        other, written = (link.target_node, link.target_ref) if is_forward else (link.source_node, link.source_ref)
        records = self._records(other or 0, link.owner_node)
        relation = link.relation if is_forward else _REVERSED["contradicts" if link.is_foreign else link.relation]
        branch: Step = {"relation": "rests_on" if is_forward and link.field != EDGE else relation}
        owner = records.get(link.owner_node)
        if link.field == EDGE and owner is not None:
            for edge in (self._reasons(owner) or {}).get("context_edges", [])[link.position : link.position + 1]:
                branch["rationale"] = edge.get("rationale")
        if other not in records:
            absent = self._absent(node, link, other, written if owner is not None and is_shown(owner) else None)
            return None if link.field == LOST_SUPPORT and absent["kind"] != "deleted" else branch | absent
        if link.field == LOST_SUPPORT:
            return None
        branch |= self._step(other, records[other])
        row = self._standing(node)
        if row and (row.cause, row.root_node, row.steps) == ("edited", other, 1):
            branch["edited_since"] = True
        # What this record supports or gives context to is a consequence, and its reasons are another story.
        is_reason = not is_forward or link.relation in SOURCE_RESTS_ON_TARGET
        if other in self.seen:
            branch |= {"repeated": True, "meta": None}
        elif is_reason:
            self.seen.add(other)
            self.waiting.append((branch, other, link, remaining))
        else:
            branch["meta"] = None
        return branch

    def _absent(self, node: int, link: Link, other: int | None, written: str | None) -> Step:
        """A record that the scope cannot see. To a user, another's id looks like one that nobody has."""
        step: Step = {"kind": "missing", "id": written, "because": [], "omitted": 0}
        is_user = self.scope.user_id is not None
        if link.is_foreign and is_user and link.source_node != node:
            return step | {"kind": "private", "user_id": link.user_id}
        record = self.loaded.get(node)
        imported = record.rest.get("memsync", {}).get("undermined", ()) if isinstance(record, StoredMemory) else ()
        lost = {one["id"] for one in imported if one["cause"] == "deleted" and not (is_user and one["via_others"])}
        is_deleted = link.target_ref in lost or (other is not None and not (link.is_foreign and is_user))
        return step | {"kind": "deleted"} if is_deleted else step

    def _step(self, node: int, record: Record) -> Step:
        step: Step = {"id": record.uuid, "source_id": record.source_id, "user_id": record.user_id}
        meta = self._reasons(record)
        step |= {"text": record.text if is_shown(record) else WITHHELD, "created_at": record.created_at, "meta": meta}
        if isinstance(record, StoredMemory):
            row = self._standing(node)
            standing = row.standing if row and (row.is_decision or row.cause) else None
            step |= {"kind": "memory", "memory_id": node, "standing": standing, "cause": row.cause if row else None}
            if row and row.is_inferred:
                step |= {"inferred": True, "replaced_by": row.rival_node}
            if meta is None and (problem := meta_problem(record.meta_json)):
                step["meta_error"] = problem
        else:
            step |= {"kind": "entry", "session_id": record.session_id, "speaker": record.rest["speaker"]}
        return step | {"because": [], "omitted": 0}
