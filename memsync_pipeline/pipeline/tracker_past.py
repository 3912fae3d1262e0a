"""Have trackers read the past. Each step commits, so a run that is stopped is finished by the next refresh."""

import math
import time
from collections.abc import Callable

from memsync_pipeline.enrich.trackers.reading import TenantTrackers
from memsync_pipeline.store import Store

OnRead = Callable[[int, int], None]
"""Called with how many more memories have been read, and how many there were to read."""


def read_past(
    store: Store, tenant_id: str | None = None, *, seconds: float | None = None, on_read: OnRead | None = None
) -> None:
    """Of one tenant or all. After `seconds` it begins no further step."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    with store.read() as db:
        tenants = db.all("SELECT tenant_id, min(read_to) FROM trackers GROUP BY tenant_id ORDER BY tenant_id")
    for tenant, read_to in tenants:
        if tenant_id not in (None, tenant):
            continue
        total = 0
        while True:
            # Taken for each step, so that new memories are enriched in between.
            with store.lock("tenant", tenant):
                trackers = TenantTrackers(store, tenant)
                if not (unread := trackers.unread()):
                    break
                if on_read and not total:
                    total = _count_after(store, trackers.scope_id, read_to or 0)
                count = trackers.read_on(unread)
            if on_read:
                on_read(count, total)
            if time.monotonic() >= deadline:
                return


def _count_after(store: Store, tenant_scope_id: int, memory_id: int) -> int:
    with store.read() as db:
        query = "SELECT count(*) FROM facts WHERE tenant_scope_id = :tenant AND memory_id > :after"
        return int(db.value(query, tenant=tenant_scope_id, after=memory_id))


def tracker_counts(store: Store) -> tuple[int, int]:
    """The trackers of all tenants, and their matches."""
    with store.read() as db:
        matches = "SELECT count(*) FROM trackers k JOIN tracker_scores t ON t.tracker_id = k.tracker_id AND matched = 1"
        return db.value("SELECT count(*) FROM trackers"), db.value(matches)


def has_unread_past(store: Store) -> bool:
    with store.read() as db:
        return db.first("SELECT 1 FROM trackers WHERE read_to IS NOT NULL LIMIT 1") is not None
