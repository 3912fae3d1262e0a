"""What the store holds and what is waiting. Kept light: monitors call it every minute."""

from datetime import UTC, datetime
from typing import Any

from memsync_pipeline.ingest.rejected import count_rejected
from memsync_pipeline.ingest.sql.state import source_states
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import ALL_TOPICS, FIRST_PASS
from memsync_pipeline.operations.alerts.cursors import alert_states
from memsync_pipeline.snapshots.freshness import KNOWN_SCOPES
from memsync_pipeline.store import Db, Store, outbox
from memsync_pipeline.text.reader import has_base_model
from memsync_pipeline.warehouse.layout import Layout

LISTED_FAILURES = 20


def status(store: Store) -> dict[str, Any]:
    """The JSON of `memsync status`. It holds ids and reasons, never memory text."""
    with store.read() as db:
        counts = {name: db.value(f"SELECT count(*) FROM {name}") for name in ("memories", "events", "recalls")}
        tenants, scopes = db.run(
            f"SELECT count(*) FILTER (WHERE user_id = ''), count(*) FROM ({KNOWN_SCOPES}) known"
        ).one()
        counts |= {
            "tenants": tenants,
            "users": scopes - tenants,
            "snapshot_versions": db.value("SELECT count(*) FROM snapshots"),
            "rejected_rows": count_rejected(db),
            "first_pass_memories": db.value(
                """SELECT CAST(coalesce(sum(n), 0) AS BIGINT)
                   FROM scopes s JOIN topic_totals t ON t.scope_id = s.scope_id
                   WHERE user_id = '' AND topic_id = :all AND measure = :measure""",
                all=ALL_TOPICS,
                measure=FIRST_PASS,
            ),
        }
    settings = store.settings
    reader = "off" if not settings.reader else "ready" if has_base_model(settings.model_folder) else "missing"
    return counts | {"reader": reader} | backlog(store)


def is_blank(store: Store) -> bool:
    """Nothing was ever put in it. Any command makes such a store in a mistyped home, or in place of a lost one."""
    tables = ("memories", "events", "recalls", "journal", "scopes", "rejected_rows", "erasures", "api_keys")
    with store.read() as db:
        return not any(db.first(f"SELECT 1 FROM {table} LIMIT 1") for table in tables)


def is_lost(store: Store) -> bool:
    """The warehouse was published from another store, and may be all that is left of it."""
    has_files = bool(Layout(store.settings.home).folders())
    with store.read() as db:
        return has_files and db.first("SELECT 1 FROM last_publish") is None


def backlog(store: Store) -> dict[str, Any]:
    """The part of the status that monitoring judges, which counts no large table."""
    publishes = Layout(store.settings.home).folders()
    published_at = datetime.fromtimestamp(int(publishes[-1].name.partition("-")[2]) / 1000, UTC) if publishes else None
    with store.read() as db:
        report = _dirty(db) | _failures(db) | _unpublished(db, published_at)
        report["unfinished_erasures"] = db.value("SELECT count(*) FROM unfinished_erasures")
    report["alerts"] = alert_states(store)
    sources = [
        {
            name: times.to_json(value) if isinstance(value, datetime) else value
            for name, value in state._asdict().items()
        }
        for state in source_states(store)
    ]
    return report | {"publishes": len(publishes), "sources": sources, "store_lost": is_lost(store)}


def _age(moment: datetime | None) -> float:
    return round(max(0.0, (times.now() - moment).total_seconds()), 3) if moment else 0.0


def _dirty(db: Db) -> dict[str, Any]:
    users, user_since, tenants, tenant_since = db.run(
        """SELECT count(*) FILTER (WHERE user_id <> ''), min(dirty_since) FILTER (WHERE user_id <> ''),
                  count(*) FILTER (WHERE user_id = ''), min(dirty_since) FILTER (WHERE user_id = '')
           FROM dirty_flags"""
    ).one()
    return {
        "dirty_users": users,
        "dirty_tenants": tenants,
        "lag_seconds": _age(times.from_stored(user_since)),
        "tenant_lag_seconds": _age(times.from_stored(tenant_since)),
        "pending_changes": db.value("SELECT count(*) FROM changes"),
    }


def _failures(db: Db) -> dict[str, Any]:
    rows = db.all(
        """SELECT tenant_id, nullif(user_id, '') AS user_id, provisional, attempts, reason, failed_at, retry_at
           FROM failures ORDER BY provisional, attempts DESC, tenant_id, user_id LIMIT :limit""",
        limit=LISTED_FAILURES,
    )
    return {
        "failing_scopes": db.value("SELECT count(*) FROM failures WHERE provisional = 0"),
        "provisional_scopes": db.value("SELECT count(*) FROM failures WHERE provisional = 1"),
        "failures": [row._asdict() | {"provisional": bool(row.provisional)} for row in rows],
    }


def _unpublished(db: Db, published_at: datetime | None) -> dict[str, Any]:
    oldest = times.from_stored(
        db.value(
            "SELECT min(computed_at) FROM outbox JOIN snapshots ON snapshot_id = row_key WHERE kind = :kind",
            kind=outbox.VERSION,
        )
    )
    # Compaction queues old versions again, but nothing has waited for longer than since the last publish.
    waiting_since = oldest and max(oldest, published_at or oldest)
    return {
        "unpublished": db.value("SELECT count(*) FROM outbox"),
        "publish_lag_seconds": _age(waiting_since),
        "published_at": published_at and times.to_json(published_at),
    }
