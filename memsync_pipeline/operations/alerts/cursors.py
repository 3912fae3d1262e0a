"""How far each rule has got."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from memsync_pipeline.model import times
from memsync_pipeline.operations.alerts.selection import choose, newest_entry
from memsync_pipeline.settings.alerts import AlertRule
from memsync_pipeline.store import Db, Store

LOOKBACK = timedelta(days=1)
"""A new rule starts this far back in the feed."""


class AlertCursor(NamedTuple):
    """A row of `alert_cursors`, which describes the columns."""

    rule: str
    sent_to: int
    sending_to: int | None = None
    sent_count: int = 0
    sent_at: str | None = None
    attempts: int = 0
    error: str | None = None
    retry_at: str | None = None


def read_cursor(db: Db, name: str) -> AlertCursor:
    row = db.first(f"SELECT {', '.join(AlertCursor._fields)} FROM alert_cursors WHERE rule = :rule", rule=name)
    return AlertCursor._make(row) if row else AlertCursor(name, _last_before(db, times.now() - LOOKBACK))


def save_cursor(store: Store, cursor: AlertCursor) -> AlertCursor:
    with store.write() as db:
        db.run("DELETE FROM alert_cursors WHERE rule = :rule", rule=cursor.rule)
        db.insert("alert_cursors", AlertCursor._fields, [cursor])
    return cursor


def last_due(db: Db, rule: AlertRule) -> int:
    """The last entry whose time has come: for a digest, the last before its latest hour."""
    if rule.digest_at is None:
        return newest_entry(db)
    now = times.now()
    today = datetime.combine(now.date(), rule.digest_at, rule.digest_at.tzinfo or UTC)
    return _last_before(db, now - (now - today) % timedelta(days=1))


def _last_before(db: Db, moment: datetime) -> int:
    query = "SELECT change_id FROM insight_changes WHERE changed_at < :moment ORDER BY change_id DESC LIMIT 1"
    return db.value(query, moment=times.to_stored(moment)) or 0


def alert_states(store: Store) -> list[dict[str, Any]]:
    """For `memsync status`. It holds no URL, and counts what waits in one page of the feed at most."""
    states = []
    with store.read() as db:
        for name, rule in store.settings.alerts.items():
            cursor = read_cursor(db, name)
            waiting = choose(db, store.settings, rule, cursor.sent_to, newest_entry(db))["alerts"]
            shown = ("rule", "sent_count", "sent_at", "attempts", "error", "retry_at")
            states.append({key: getattr(cursor, key) for key in shown} | {"waiting": len(waiting)})
    return states
