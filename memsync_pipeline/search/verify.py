"""Check the search index against the memories and the journal, and mend it."""

from functools import cache

import numpy as np

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.search.index import (
    Segment,
    build_segment,
    load_segment,
    purge_scope,
    searchable_rows,
    update_index,
)
from memsync_pipeline.search.terms import term
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.queries import in_scope
from memsync_pipeline.store.sets import chunks


def check_index(store: Store, tenant_id: str, *, repair: bool = False) -> int:
    """Count the tenant's users whose search index differs from their records. A repair builds theirs afresh."""
    tenant = Scope(tenant_id)
    tables = ("memories", "journal", "search_segments")
    with store.read() as db:
        sql = " UNION ".join(f"SELECT user_id FROM {table} WHERE {in_scope(tenant)}" for table in tables)
        users = [Scope(tenant_id, user_id) for user_id in db.column(sql, **tenant.key)]
        wrong = [user for user in users if not _index_is_right(db, user)]
    for user in wrong if repair else ():
        with store.write() as db:
            purge_scope(db, user)
            db.run(f"INSERT INTO search_queue (tenant_id, user_id, node) {_nodes_sql(user)}", **user.key)
        update_index(store, user)
    return len(wrong)


def _nodes_sql(user: Scope) -> str:
    return f"""
        SELECT tenant_id, user_id, memory_id FROM memories WHERE {in_scope(user)}
        UNION ALL SELECT tenant_id, user_id, -entry_id FROM journal WHERE {in_scope(user)}"""


def _index_is_right(db: Db, user: Scope) -> bool:
    """Records that are queued count as right: the next search indexes them."""
    queued = set(db.column(f"SELECT node FROM search_queue WHERE {in_scope(user)}", **user.key))
    nodes = sorted({row[2] for row in db.all(_nodes_sql(user), **user.key)} - queued)
    expected = sum(_checksum(build_segment(searchable_rows(db, user, part), cache(term)), []) for part in chunks(nodes))
    sql = f"SELECT segment_id FROM search_segments WHERE {in_scope(user)} AND is_journal IN (0, 1)"
    try:
        stored = sum(_checksum(load_segment(db, key), [0, *queued]) for key in db.column(sql, **user.key))
    except (ValueError, IndexError, TypeError):  # a blob that is cut short or is not ours
        return False
    return (stored - expected) % 2**64 == 0


def _checksum(segment: Segment, ignored: list[int]) -> int:
    """A sum over the postings that does not depend on how they are split into segments."""
    table, postings = segment
    pieces = table[postings["piece"]]
    kept = ~np.isin(pieces["node"], ignored)
    mixed = np.ones(np.count_nonzero(kept), np.uint64)
    for column in (pieces["node"], pieces["length"], postings["term"], postings["count"]):
        mixed = (mixed ^ column[kept].astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return int(mixed.sum())
