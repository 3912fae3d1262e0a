"""Relations of the `memorysync` client, kept as edges in a memory's meta."""

import hashlib
from typing import Any, Literal

from typing_extensions import TypedDict

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.serving.limits import check_object
from memsync_pipeline.model.fields import exact_time
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import now
from memsync_pipeline.model.why.meta import Relation, has_reasons
from memsync_pipeline.store import Store
from memsync_pipeline.store.memories import change_memory, find_memory, lock_memory

ClientRelation = Literal["similar", "continuation", "references", "detail_of", "extends", "summary_of", "contradiction"]
META_RELATIONS: dict[str, Relation] = {
    "similar": "context_of",
    "continuation": "context_of",
    "references": "context_of",
    "detail_of": "explains",
    "extends": "derived_from",
    "summary_of": "derived_from",
    "contradiction": "contradicts",
}


class Related(TypedDict):
    id: int
    from_memory_id: int
    to_memory_id: int
    relationship_type: str
    relation: str
    confidence: float
    metadata: dict[str, Any] | None
    created_at: str


def relate(
    store: Store,
    scope: Scope,
    from_id: int,
    to_id: int,
    kind: ClientRelation | Relation,
    confidence: float | None = None,
    metadata: dict[str, Any] | None = None,
) -> Related:
    """Add an edge to the first memory's meta. Sending the same relation again replaces it, and keeps its id."""
    if from_id == to_id:
        raise InvalidInput("to_memory_id is the memory itself. Name another one.")
    relation = META_RELATIONS.get(kind, kind)
    with store.write() as db:
        source, target = lock_memory(db, scope, from_id), find_memory(db, scope, to_id)
        meta = source.meta if has_reasons(source.meta) else {}
        edges = list(meta.get("context_edges", ()))
        same = next((edge for edge in edges if _names(edge) == (None, target.uuid, kind)), None)
        created_at = (same or {}).get("created_at") or exact_time(now())
        given = {
            "confidence": confidence,
            "metadata": metadata,
            "relationship_type": kind if kind != relation else None,
        }
        edge: dict[str, Any] = (same or {}) | {"target_id": target.uuid, "relation": relation, "created_at": created_at}
        edge |= {name: value for name, value in given.items() if value is not None}
        edges = [edge if other is same else other for other in edges] if same else [*edges, edge]
        change_memory(db, scope, from_id, {"meta": check_object("meta", meta | {"context_edges": edges})})
    digest = hashlib.blake2b(f"{source.uuid} {target.uuid} {kind}".encode(), digest_size=6).digest()
    return Related(
        id=int.from_bytes(digest) + 1,
        from_memory_id=from_id,
        to_memory_id=to_id,
        relationship_type=kind,
        relation=relation,
        confidence=edge.get("confidence", 1.0),
        metadata=metadata,
        created_at=created_at,
    )


def _names(edge: dict[str, Any]) -> tuple[Any, ...]:
    return edge.get("source_id"), edge["target_id"], edge.get("relationship_type", edge["relation"])
