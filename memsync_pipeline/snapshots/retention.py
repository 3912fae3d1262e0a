"""Drop from the store what the retention settings no longer cover."""

from datetime import timedelta

from memsync_pipeline.model import times
from memsync_pipeline.store import Db, Store, outbox
from memsync_pipeline.store.queries import run_in
from memsync_pipeline.store.sets import chunks

_VERSIONS_PER_TRANSACTION = 1000


def apply_retention(store: Store) -> dict[str, int]:
    """Returns how many rows of each kind went. What the warehouse must drop too is left in the outbox."""
    dropped = {
        "snapshot_versions": _expire_versions(store),
        "insight_changes": _expire_insight_changes(store),
        "rejected_rows": _expire_rejected_rows(store),
        "recall_queries": _expire_recall_queries(store),
        "topic_labels": _expire_topic_labels(store),
        "model_answers": _expire_model_answers(store),
    }
    return {f"{name}_dropped": count for name, count in dropped.items()}


def drop_versions(db: Db, snapshot_ids: list[int]) -> None:
    for table in ("model_usage", "snapshots"):
        run_in(db, f"DELETE FROM {table} WHERE snapshot_id IN :keys", snapshot_ids)
    outbox.mark_unpublished(db, outbox.VERSION, snapshot_ids)


_UNUSED_LABEL = """label IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM scopes s CROSS JOIN facts f
    WHERE s.tenant_id = topics.tenant_id AND f.scope_id = s.scope_id AND f.topic_id = topics.topic_id AND f.copies > 0
) AND topic_id NOT IN (SELECT topic_id FROM facts WHERE copies = 0)"""


def drop_unused_labels(db: Db, tenant_id: str) -> int:
    """Drop the topic labels that no live memory carries. The caller holds the tenant's lock."""
    return db.run(f"DELETE FROM topics WHERE tenant_id = :tenant AND {_UNUSED_LABEL}", tenant=tenant_id).rowcount


def _days_ago(days: float) -> str:
    return times.to_stored(times.now() - timedelta(days=days))


def _expire_versions(store: Store) -> int:
    with store.read() as db:
        expired = db.column(
            """SELECT n.snapshot_id FROM scopes s JOIN snapshots n ON n.scope_id = s.scope_id AND n.version < s.version
               LEFT JOIN snapshots successor ON successor.scope_id = n.scope_id AND successor.version = n.version + 1
               WHERE n.version <= s.version - :kept OR coalesce(successor.computed_at, n.computed_at) < :cutoff""",
            kept=store.settings.history_versions,
            cutoff=_days_ago(store.settings.history_days),
        )
    for some in chunks(expired, _VERSIONS_PER_TRANSACTION):
        with store.write() as db:
            drop_versions(db, some)
    return len(expired)


def _expire_insight_changes(store: Store) -> int:
    with store.read() as db:
        cutoff = _days_ago(store.settings.insight_change_days)
        expired = db.all("SELECT change_id, snapshot_id FROM insight_changes WHERE changed_at < :cutoff", cutoff=cutoff)
    for some in chunks(expired):
        with store.write() as db:
            db.run("DELETE FROM insight_changes WHERE change_id IN :ids", ids=[row.change_id for row in some])
            outbox.mark_unpublished(db, outbox.VERSION, {row.snapshot_id for row in some})
    return len(expired)


def _expire_rejected_rows(store: Store) -> int:
    """They were never loaded and may be the only copy, so they stay unless the settings say otherwise."""
    if store.settings.rejected_days is None:
        return 0
    with store.write() as db:
        cutoff = _days_ago(store.settings.rejected_days)
        return db.run("DELETE FROM rejected_rows WHERE rejected_at < :cutoff", cutoff=cutoff).rowcount


def _expire_recall_queries(store: Store) -> int:
    """A query that found a memory often repeats its words. The recall stays: totals are counted from it."""

    def same_memory(table: str) -> str:
        return " AND ".join(f"{table}.{name} = e.{name}" for name in ("tenant_id", "user_id", "source_id"))

    with store.read() as db:
        expired = db.column(
            f"""SELECT DISTINCT r.recall_id FROM events e CROSS JOIN recalls r
                WHERE e.type = 'deleted' AND coalesce(e.at, '') < :cutoff AND {same_memory("r")} AND r.query IS NOT NULL
                  AND NOT EXISTS (SELECT 1 FROM memories m WHERE {same_memory("m")})""",
            cutoff=_days_ago(store.settings.history_days),
        )
    for some in chunks(expired):
        with store.write() as db:
            db.run("UPDATE recalls SET query = NULL WHERE recall_id IN :ids", ids=some)
    return len(expired)


def _expire_topic_labels(store: Store) -> int:
    with store.read() as db:
        tenants = db.column(f"SELECT DISTINCT tenant_id FROM topics WHERE {_UNUSED_LABEL}")
    dropped = 0
    for tenant_id in tenants:
        with store.lock("tenant", tenant_id), store.write() as db:
            dropped += drop_unused_labels(db, tenant_id)
    return dropped


def _expire_model_answers(store: Store) -> int:
    """While a model is set, each synthesis replaces its scope's answers. Without one nothing would."""
    if store.settings.llm_model:
        return 0
    with store.write() as db:
        return db.run("DELETE FROM model_cache").rowcount
