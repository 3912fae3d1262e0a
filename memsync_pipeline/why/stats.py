"""Counts of a scope's records, in the shape of Cerememory's statistics."""

from collections import Counter, defaultdict
from typing import Any, get_args

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.records import StoreName
from memsync_pipeline.store import Store
from memsync_pipeline.store.queries import column_json, in_scope


def record_stats(store: Store, scope: Scope) -> dict[str, Any]:
    """Reads each of the scope's memories, so it is for people and not for polling."""
    where, key = in_scope(scope), scope.key
    counts: Counter[str] = Counter()
    fidelity: defaultdict[str, float] = defaultdict(float)
    associations = 0
    dreams: Counter[str] = Counter()
    ticks = []
    with store.read() as db:
        sql = f"SELECT record, count(*) FROM memories WHERE {where} GROUP BY record"
        for record, count in db.run(sql, **key):
            rest = column_json(record, dict)
            name = rest.get("store", "episodic")
            counts[name] += count
            fidelity[name] += count * rest.get("fidelity", {}).get("score", 1.0)
            associations += count * len(rest.get("associations", ()))
        sql = f"SELECT metadata FROM memories WHERE {where} AND metadata LIKE '%dream_tick_at%'"
        for metadata in (column_json(text, dict) for text in db.column(sql, **key)):
            dream, origin = metadata.get("_dream"), metadata.get("_origin")
            if isinstance(dream, dict) and isinstance(origin, dict):
                dreams[str(dream.get("kind"))] += 1
                ticks.append(str(origin.get("dream_tick_at", "")))
        sql = f"SELECT count(*), coalesce(sum(1 - dreamed), 0) FROM journal WHERE {where}"
        entries, pending = db.all(sql, **key)[0]
        recalls = db.value(f"SELECT count(*) FROM recalls WHERE {where}", **key)
    total = counts.total()
    return {
        "total_records": total,
        "records_by_store": {name: counts[name] for name in get_args(StoreName)},
        "total_associations": associations,
        "avg_fidelity": sum(fidelity.values()) / total if total else 0.0,
        "avg_fidelity_by_store": {name: fidelity[name] / count for name, count in counts.items()},
        "total_recall_count": recalls,
        "raw_journal_records": entries,
        "raw_journal_pending_dream": int(pending),
        "dream_episodic_summaries": dreams["episodic_summary"],
        "dream_semantic_nodes": dreams["semantic_summary"],
        "last_dream_tick_at": max(ticks, default=None) or None,
    }
