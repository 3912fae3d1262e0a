"""Search, with each hit's standing, and a current fact above the one that it replaced."""

from collections.abc import Iterator, Sequence

from memsync_pipeline.enrich import enrich
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.search.ranking import Hit, Results, add_recalls, search
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.memories import MemoryFilter, load_memories
from memsync_pipeline.why.outline import one_line
from memsync_pipeline.why.standing import read_standings

MOST_AWAITED = 200
"""Behind more changes than this, a search goes by the standings of the last refresh and does not wait."""
_LONGEST_CHAIN = 20


def recall(
    store: Store,
    scope: Scope,
    query: str,
    *,
    limit: int = 10,
    where: MemoryFilter | None = None,
    record_recalls: bool = False,
) -> Results:
    """`record_recalls` is for an agent or application that searches for a user. A tenant's is nobody's recall."""
    found = search(store, scope, query, limit=limit, where=where)
    if not found.hits:
        return found
    with store.read() as db:
        waiting = db.column(
            "SELECT user_id FROM changes WHERE tenant_id = :tenant AND op <> 'recall' LIMIT :limit",
            tenant=scope.tenant_id,
            limit=MOST_AWAITED + 1,
        )
    if 0 < len(waiting) <= MOST_AWAITED and scope.user_id in (None, *waiting):
        enrich(store, [scope])
    with store.read() as db:
        ranked: dict[int, Hit] = {}
        for hit in _current_first(db, scope, with_standings(db, scope, found.hits), where):
            ranked.setdefault(hit.memory.memory_id, hit)
    hits = list(ranked.values())[:limit]
    if record_recalls and scope.user_id is not None:
        add_recalls(store, query, hits)
    return found._replace(hits=hits)


def with_standings(db: Db, scope: Scope, hits: Sequence[Hit]) -> list[Hit]:
    rows = read_standings(db, scope, [hit.memory.memory_id for hit in hits])
    return [
        hit._replace(
            standing=row.standing,
            replaced_by=row.rival_node if row.standing == "superseded" and (row.rival_node or 0) > 0 else None,
            inferred=row.is_inferred,
        )
        if (row := rows.get(hit.memory.memory_id))
        else hit
        for hit in hits
    ]


def _current_first(db: Db, scope: Scope, hits: Sequence[Hit], where: MemoryFilter | None) -> Iterator[Hit]:
    """A successor takes the place and the score of what it replaced, even if it shares no word with the query."""
    matched = {hit.memory.memory_id: hit for hit in hits}
    for hit in hits:
        chain = [hit]
        # A match in the reasons asks about that very record, such as why it was dropped.
        while hit.field == "text" and (key := chain[0].replaced_by) and len(chain) < _LONGEST_CHAIN:
            memory = load_memories(db, scope, [key]).get(key)
            if memory is None or any(key == link.memory.memory_id for link in chain):
                break
            successor = matched.get(key) or Hit(memory, hit.score, "text", one_line(memory.text, 400))
            chain[:0] = with_standings(db, scope, [successor._replace(score=hit.score)])
        for link in chain:
            is_wanted = link is chain[0] or link.memory.memory_id in matched
            if link is hit or (is_wanted and (where is None or where(link.memory))):
                yield link
