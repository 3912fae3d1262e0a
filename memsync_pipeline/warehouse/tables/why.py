"""Decisions, edges and meta coverage, as warehouse tables and views. Nothing of the journal is published."""

from collections import defaultdict
from typing import Any

from memsync_pipeline.model.schemas import why_views as schemas
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import from_stored, to_stored
from memsync_pipeline.model.why.meta import CAPTURE_STATUSES, followed_meta, has_reasons
from memsync_pipeline.store import Db
from memsync_pipeline.warehouse.tables import KEY, Rows, TableSource, View
from memsync_pipeline.why.links import EDGE, OUTBOX_KIND, Owner, load_owners, select_links
from memsync_pipeline.why.standing import StandingRow


def _read(db: Db, memory_ids: list[int]) -> Rows:
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    with_edges = defaultdict(list)
    for row in db.all(
        """SELECT s.*, m.source_id, m.meta, m.created_at FROM memories m CROSS JOIN standings s
           WHERE m.memory_id IN :ids AND s.tenant_id = m.tenant_id AND s.memory_id = m.memory_id""",
        ids=memory_ids,
    ):
        meta = followed_meta(row.meta)
        reasons = meta if meta is not None and has_reasons(meta) else {}
        seen = StandingRow(*(getattr(row, name) for name in StandingRow._fields)).seen_by(Scope(row.tenant_id))
        columns = row._asdict() | seen._asdict() | {KEY: row.memory_id, "is_decision": bool(row.is_decision)}
        fields = {"has_rationale": "rationale", "has_evidence": "evidence", "has_edges": "context_edges"}
        tables["reasons"].append(columns | {name: bool(reasons.get(field)) for name, field in fields.items()})
        if meta and "context_edges" in meta:
            with_edges[row.tenant_id].append(row.memory_id)
        if row.is_decision:
            created_at = from_stored(row.created_at)
            details = {
                "inferred": seen.is_inferred,
                "root_memory_id": _memory_id(seen.root_node),
                "rival_memory_id": _memory_id(seen.rival_node),
                "decision": reasons.get("decision"),
                "assumption_count": len(reasons.get("assumptions", ())),
                "alternative_count": len(reasons.get("alternatives", ())),
                "created_at": created_at and to_stored(created_at),
            }
            tables["decisions"].append(columns | details)
    for tenant_id, owners in with_edges.items():
        tables["meta_edges"] += _edges(db, tenant_id, owners)
    return tables


def _memory_id(node: int | None) -> int | None:
    return node if node is not None and node > 0 else None


def _state(end: Owner | None) -> str:
    if end is None:
        return "missing"
    return "deleted" if not end.is_live else "memory" if end.node > 0 else "journal"


def _edges(db: Db, tenant_id: str, owners: list[int]) -> list[dict[str, Any]]:
    links = [link for link in select_links(db, tenant_id, "owner_node", owners) if link.field == EDGE]
    ends = load_owners(db, tenant_id, {node for link in links for node in (link.source_node, link.target_node) if node})
    rows = []
    for link in links:
        row: dict[str, Any] = link._asdict() | {
            KEY: link.owner_node,
            "tenant_id": tenant_id,
            "memory_id": link.owner_node,
        }
        for side in ("source", "target"):
            end = ends.get(row[f"{side}_node"])
            row[f"{side}_state"] = _state(end)
            memory = end if _state(end) == "memory" else None
            row[f"{side}_id"] = memory.source_id if memory else row[f"{side}_ref"]
            row[f"{side}_memory_id"] = memory.node if memory else None
        rows.append(row)
    return rows


SOURCES = (
    TableSource(
        OUTBOX_KIND,
        {"decisions": schemas.DecisionsSchema, "meta_edges": schemas.MetaEdgesSchema, "reasons": schemas.ReasonsSchema},
        _read,
        "SELECT memory_id FROM standings",
        keys_per_file=50_000,
    ),
)

_BY_STATUS = ", ".join(
    f"count(*) FILTER (coalesce(capture_status, 'unavailable') = '{status}') AS {status}" for status in CAPTURE_STATUSES
)
VIEWS = (
    View("decisions", schemas.DecisionsSchema, "FROM {decisions}"),
    View("meta_edges", schemas.MetaEdgesSchema, "FROM {meta_edges}"),
    View(
        "meta_coverage",
        schemas.MetaCoverageSchema,
        f"""SELECT *, (provided + inferred) / memory_count AS coverage FROM (
                SELECT tenant_id, user_id, count(*) AS memory_count, {_BY_STATUS},
                       count(*) FILTER (has_rationale) AS with_rationale,
                       count(*) FILTER (has_evidence) AS with_evidence, count(*) FILTER (has_edges) AS with_edges,
                       count(*) FILTER (is_decision) AS decision_count
                FROM {{memories}} LEFT JOIN {{reasons}} USING (memory_id) GROUP BY tenant_id, user_id
            )""",
    ),
)
