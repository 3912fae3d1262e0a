"""Walk from a record along associations and meta edges. Only the scope's own records are ever nodes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import complete_meta, followed_meta
from memsync_pipeline.store import Db
from memsync_pipeline.store.memories import MemoryName, load_memories
from memsync_pipeline.store.queries import in_scope, only_row, owned, rows_named, select_in
from memsync_pipeline.store.records import StoredEntry, StoredMemory
from memsync_pipeline.why.journal import load_entries
from memsync_pipeline.why.links import EDGE, LOST_SUPPORT, Link, links_touching
from memsync_pipeline.why.standing import read_standings

MAX_DEPTH = 32
MAX_NODES = 1000
WITHHELD = "[withheld: secret, sealed, scratch or suppressed]"
_SUMMARY_BYTES = 80

Record = StoredMemory | StoredEntry


class AssociationEdge(NamedTuple):
    source: int
    target: int
    kind: str
    weight: float


def find_node(db: Db, scope: Scope, name: MemoryName) -> int:
    """The memory of that name, or failing that the journal entry."""
    if rows := rows_named(db, "memories", scope, name):
        return int(only_row(rows, scope, name, "record").memory_id)
    return -int(only_row(rows_named(db, "journal", scope, name), scope, name, "record").entry_id)


def load_nodes(db: Db, scope: Scope, nodes: Collection[int]) -> dict[int, Record]:
    records: dict[int, Record] = dict(load_memories(db, scope, [node for node in nodes if node > 0]))
    entries = load_entries(db, scope, [-node for node in nodes if node < 0])
    return records | {-entry_id: entry for entry_id, entry in entries.items()}


def is_shown(record: Record) -> bool:
    return isinstance(record, StoredMemory) or record.is_open


def summary_of(record: Record) -> str:
    if not is_shown(record):
        return WITHHELD
    start = record.text.encode()[:_SUMMARY_BYTES].decode(errors="ignore")
    return record.content.summary or start + "..." * (start != record.text)


@dataclass(slots=True)
class Graph:
    """Keys are nodes: a memory's id, or a journal entry's negated."""

    records: dict[int, Record] = field(default_factory=dict)
    """Nearest first."""
    associations: list[AssociationEdge] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    """Those that one of the records wrote, whether or not both ends are among them."""
    standings: dict[int, str] = field(default_factory=dict)
    """Of the decisions."""
    truncated: bool = False

    def to_json(self, *, include_meta: bool = False) -> dict[str, Any]:
        """Cerememory's graph, with `journal_entries` apart because its clients allow only memories as nodes."""
        nodes, entries = [], []
        for node, record in self.records.items():
            shown = {"id": record.uuid, "source_id": record.source_id, "user_id": record.user_id}
            shared: dict[str, Any] = shown | {"summary": summary_of(record)}
            meta = {"meta": complete_meta(record.meta)} if include_meta and is_shown(record) else {}
            if isinstance(record, StoredEntry):
                entries.append(shared | {"session_id": record.session_id} | meta)
            else:
                fidelity = record.rest.get("fidelity", {}).get("score", 1.0)
                own = {"memory_id": node, "store": record.store, "fidelity": fidelity}
                nodes.append(shared | own | {"standing": self.standings.get(node)} | meta)
        uuids = {node: record.uuid for node, record in self.records.items()}
        return {
            "nodes": nodes,
            "edges": [
                {"source": uuids[source], "target": uuids[target], "edge_type": kind, "weight": weight}
                for source, target, kind, weight in self.associations
            ],
            "total_nodes": len(nodes),
            "meta_edges": self._meta_edges() if include_meta else [],
            "journal_entries": entries,
            "truncated": self.truncated,
        }

    def _meta_edges(self) -> list[dict[str, Any]]:
        edges = []
        written: dict[int, list[dict[str, Any]]] = {}
        for link in self.links:
            owner = self.records[link.owner_node]
            if link.field != EDGE or not is_shown(owner):
                continue
            if link.owner_node not in written:
                written[link.owner_node] = complete_meta(followed_meta(owner.meta_json) or {})["context_edges"]
            # The meta may have been replaced since the links were made.
            for edge in written[link.owner_node][link.position : link.position + 1]:
                for end, node in (("source", link.source_node), ("target", link.target_node)):
                    record = self.records.get(node or 0)
                    edge[f"{end}_ref"] = record.source_id if record else edge[f"{end}_id"]
                    edge[f"{end}_id"] = record.uuid if record else edge[f"{end}_id"]
                edges.append(edge)
        return edges

    def to_mermaid(self) -> str:
        names = {node: f"n{number}" for number, node in enumerate(self.records)}
        lines = ["flowchart LR"]
        for node, record in self.records.items():
            standing = f"[{self.standings[node]}] " if node in self.standings else ""
            label = _mermaid_text(standing + summary_of(record))
            lines.append(f'    {names[node]}["{label}"]' if node > 0 else f'    {names[node]}(["{label}"])')
        for link in self.links:
            if link.source_node in names and link.target_node in names:
                label = link.relation if link.field == EDGE else "rests_on"
                lines.append(f"    {names[link.source_node]} -->|{label}| {names[link.target_node]}")
        lines += [f"    {names[source]} -.->|{kind}| {names[target]}" for source, target, kind, _ in self.associations]
        return "\n".join(lines)


def _mermaid_text(text: str) -> str:
    """Entity codes for all that Mermaid or HTML could read as syntax."""
    plain = " ".join(text.split())
    return "".join(char if char.isalnum() or char in " .,'-?!:/+" else f"#{ord(char)};" for char in plain) or " "


def newest_nodes(db: Db, scope: Scope, limit: int) -> list[int]:
    sql = f"SELECT memory_id FROM memories WHERE {in_scope(scope)} ORDER BY memory_id + 0 DESC LIMIT :limit"
    return db.column(sql, limit=limit, **scope.key)


def walk_from(
    db: Db, scope: Scope, starts: Sequence[int], depth: int, limit_nodes: int, edge_types: Sequence[str] | None = None
) -> Graph:
    """Breadth first. Meta edges and evidence are followed both ways, associations forwards.

    `edge_types` keeps only those association types and relations.
    """
    graph, links, associations = Graph(), set(), []
    frontier, seen = list(starts), set(starts)
    for level in range(depth + 1):
        reached = _admit(db, scope, graph, frontier, limit_nodes)
        touching = [link for link in links_touching(db, scope.tenant_id, reached) if link.field != LOST_SUPPORT]
        touching = [link for link in touching if scope.user_id in (None, link.user_id)]
        links.update(touching)
        leaving = _associations(db, scope, [graph.records[node] for node in reached], edge_types)
        associations += leaving
        followed = [link for link in touching if edge_types is None or link.relation in edge_types]
        ends = [node for link in sorted(followed, key=_written_order) for node in (link.target_node, link.source_node)]
        ends += [association.target for association in leaving]
        frontier = [node for node in dict.fromkeys(ends) if node is not None and node not in seen]
        seen.update(frontier)
        if not frontier or graph.truncated or level == depth:
            break
    graph.links = sorted((link for link in links if link.owner_node in graph.records), key=_written_order)
    graph.associations = [edge for edge in associations if edge.target in graph.records][: 10 * limit_nodes]
    standings = read_standings(db, scope, graph.records)
    graph.standings = {node: row.standing for node, row in standings.items() if row.is_decision}
    return graph


def _written_order(link: Link) -> tuple[int, int]:
    return abs(link.owner_node), link.position


def _admit(db: Db, scope: Scope, graph: Graph, nodes: list[int], limit: int) -> list[int]:
    """Add those of the nodes that the scope may see, while there is room."""
    admitted: list[int] = []
    for start in range(0, len(nodes), limit + 1):
        part = nodes[start : start + limit + 1]
        records = load_nodes(db, scope, part)
        for node in filter(records.__contains__, part):
            if len(graph.records) == limit:
                graph.truncated = True
                return admitted
            graph.records[node] = records[node]
            admitted.append(node)
    return admitted


def _associations(db: Db, scope: Scope, records: list[Record], kinds: Sequence[str] | None) -> list[AssociationEdge]:
    leaving = [
        (record, association)
        for record in records
        if isinstance(record, StoredMemory)
        for association in record.associations
        if kinds is None or association["association_type"] in kinds
    ]
    sql = "SELECT memory_id, uuid, tenant_id, user_id FROM memories WHERE uuid IN :keys"
    rows = [
        row for row in select_in(db, sql, {association["target_id"] for _, association in leaving}) if owned(scope, row)
    ]
    anyones = {row.uuid: row.memory_id for row in rows}
    own = {(row.uuid, row.user_id): row.memory_id for row in rows}
    return [
        AssociationEdge(record.memory_id, target, association["association_type"], association["weight"])
        for record, association in leaving
        if (target := own.get((association["target_id"], record.user_id)) or anyones.get(association["target_id"]))
    ]
