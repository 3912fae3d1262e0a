"""Apply enrichment's batch of changed memories to links and standings."""

from collections.abc import Sequence
from typing import NamedTuple

from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import hold
from memsync_pipeline.why.links import relink, settle_tombstones, take_queued
from memsync_pipeline.why.standing import update_standings


class ChangedMemory(NamedTuple):
    """A memory as enrichment found it."""

    memory_id: int
    source_id: str
    uuid: str
    meta: str | None
    added: bool


def absorb_links(db: Db, tenant_id: str, changed: Sequence[ChangedMemory]) -> set[str]:
    """Bring links and standings in line with these changes. Returns the users whose findings may have changed."""
    hold(db, "links", tenant_id)
    plain = [memory for memory in changed if memory.added and memory.meta is None]
    nodes = {memory.memory_id for memory in changed if not memory.added or memory.meta is not None}
    if plain_ids := {memory.memory_id for memory in plain}:
        sql = """
            SELECT memory_id FROM memories
            WHERE tenant_id = :tenant_id AND content_type = 'decision' AND memory_id BETWEEN :first AND :last"""
        nodes |= plain_ids.intersection(db.column(sql, tenant_id=tenant_id, first=min(plain_ids), last=max(plain_ids)))
    # A memory that came and went between two enrichments is not in `changed`, but it left a tombstone.
    nodes.update(settle_tombstones(db, tenant_id), take_queued(db, tenant_id))
    arrived = [name for memory in plain for name in (memory.uuid, memory.source_id)]
    touched = relink(db, tenant_id, nodes, arrived) if nodes or arrived else None
    return update_standings(db, tenant_id, touched) if touched else set()
