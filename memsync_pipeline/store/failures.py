"""Scopes that are due for another try, and their back-off."""

import traceback
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.model import times
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store.database import Db

FIRST_DELAY = timedelta(seconds=30)
LONGEST_DELAY = timedelta(hours=6)


def describe(error: Exception) -> str:
    """Our own message, or another error's type and place: its message may quote a memory."""
    if isinstance(error, MemsyncError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {places}"


def record_failure(db: Db, scope: Scope, reason: str, *, provisional: bool = False) -> None:
    earlier = db.value("SELECT attempts FROM failures WHERE tenant_id = :tenant_id AND user_id = :user_id", **scope.key)
    now = times.now()
    delay = min(FIRST_DELAY * 2 ** min(earlier or 0, 20), LONGEST_DELAY)
    db.run(
        """INSERT INTO failures (tenant_id, user_id, provisional, attempts, reason, failed_at, retry_at)
           VALUES (:tenant_id, :user_id, :provisional, 1, :reason, :now, :retry_at)
           ON CONFLICT (tenant_id, user_id) DO UPDATE SET provisional = excluded.provisional,
               attempts = failures.attempts + 1, reason = excluded.reason,
               failed_at = excluded.failed_at, retry_at = excluded.retry_at""",
        **scope.key,
        provisional=int(provisional),
        reason=reason,
        now=times.to_stored(now),
        retry_at=times.to_stored(now + delay),
    )


def clear_failures(db: Db, scopes: Iterable[Scope], *, provisional_too: bool) -> None:
    if not db.first("SELECT 1 FROM failures LIMIT 1"):
        return
    db.many(
        "DELETE FROM failures WHERE tenant_id = ? AND user_id = ? AND provisional <= ?",
        ((scope.tenant_id, scope.user_id or "", int(provisional_too)) for scope in scopes),
    )


def retries_due(db: Db) -> set[Scope]:
    return _scopes(db, "retry_at <= :now")


def backing_off(db: Db) -> set[Scope]:
    """Scopes that failed too recently for an unattended run to try them again."""
    return _scopes(db, "retry_at > :now AND provisional = 0")


def stuck_behind_a_delete(db: Db) -> list[int]:
    """The `scope_id` of each failing scope whose last snapshot may quote a memory that has been deleted since."""
    return db.column(
        """SELECT s.scope_id FROM failures f CROSS JOIN scopes s
           WHERE s.tenant_id = f.tenant_id AND s.user_id = f.user_id AND f.provisional = 0
             AND (s.removal_cursor > s.snapshot_cursor OR EXISTS (
                 SELECT 1 FROM changes c
                 WHERE c.tenant_id = s.tenant_id AND c.user_id = s.user_id AND c.linked = 1 AND c.op = 'delete'))"""
    )


def _scopes(db: Db, where: str) -> set[Scope]:
    rows = db.all(f"SELECT tenant_id, user_id FROM failures WHERE {where}", now=times.to_stored(times.now()))
    return {Scope.from_key(*row) for row in rows}
