"""Choose a rule's alerts from the feed."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import orjson
from typing_extensions import TypedDict

from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.snapshot import WARNINGS
from memsync_pipeline.settings import Settings
from memsync_pipeline.settings.alerts import AlertRule
from memsync_pipeline.snapshots.feed import InsightChange, changes_where, private_entries
from memsync_pipeline.snapshots.insight_changes import citing_deleted
from memsync_pipeline.store import Db, Store
from memsync_pipeline.text.masking import mask

PAGE = 5000
_ALSO_THE_USERS = (*WARNINGS, "tracker")


class Alert(TypedDict):
    id: str
    """The same under every rule, and each time that it is sent."""
    cursor: int
    changed_at: str
    change: Literal["appeared", "changed", "ended"]
    tenant_id: str
    user_id: str | None
    kind: str
    insight_id: str
    title: str
    text: str
    severity: float | None
    memory_count: int
    user_count: int
    memory_ids: list[int]


class AlertPage(TypedDict):
    alerts: list[Alert]
    cursor: int
    """Pass it as `after` next time."""


def newest_entry(db: Db) -> int:
    return int(db.value("SELECT coalesce(max(change_id), 0) FROM insight_changes"))


def choose(db: Db, settings: Settings, rule: AlertRule, after: int, last: int, limit: int = PAGE) -> AlertPage:
    """From at most `limit` entries after `after`, up to and with `last`. Backfill is never an alert."""
    condition = "change_id > :after AND change_id <= :last AND first_load = 0 AND kind IN :kinds AND change IN :changes"
    condition += " AND tenant_id IN :tenants" * bool(rule.tenants)
    # Where a tenant's answers name nobody, users' own entries go only to a rule that asks for them.
    scope = rule.scope or ("tenant" if settings.min_users > 1 else None)
    condition += {"user": " AND user_id <> ''", "tenant": " AND user_id = ''", None: ""}[scope]
    entries = changes_where(
        db,
        f"{condition} ORDER BY change_id LIMIT :limit",
        **{"after": after, "last": last, "limit": limit, "kinds": rule.kinds, "changes": rule.changes},
        **({"tenants": rule.tenants} if rule.tenants else {}),
    )
    withheld = citing_deleted(db, {entry["cursor"]: entry["memory_ids"] for _, entry in entries})
    withheld |= private_entries(db, settings, (entry for _, entry in entries))

    @cache
    def severities(snapshot_id: int) -> dict[str, float | None]:
        content = db.value("SELECT content FROM snapshots WHERE snapshot_id = :id", id=snapshot_id)
        return {risk["id"]: risk.get("severity") for risk in orjson.loads(content or "{}").get("risks", ())}

    alerts = []
    for snapshot_id, entry in entries:
        if not entry["title"] or entry["cursor"] in withheld or not _is_wanted(rule, entry):
            continue
        severity = None
        if entry["kind"] == "risk":
            severity = severities(snapshot_id).get(entry["insight_id"]) or _gravest(db, entry["memory_ids"])
            if (severity or 0) < (rule.min_severity or 0):
                continue
        alerts.append(_alert(entry, severity))
    return AlertPage(alerts=alerts, cursor=entries[-1][1]["cursor"] if len(entries) == limit else max(after, last))


def tenant_alerts(store: Store, tenant_id: str, after: int = 0, limit: int = 100) -> AlertPage:
    """What any rule chooses for one tenant, whether or not it has been sent. Oldest first."""
    rules = [rule for rule in store.settings.alerts.values() if tenant_id in (rule.tenants or [tenant_id])]
    with store.read() as db:
        last = newest_entry(db)
        own = [rule.model_copy(update={"tenants": [tenant_id]}) for rule in rules]
        pages = [choose(db, store.settings, rule, min(after, last), last, limit) for rule in own]
    cursor = min((page["cursor"] for page in pages), default=last)
    found = {alert["cursor"]: alert for page in pages for alert in page["alerts"] if alert["cursor"] <= cursor}
    return AlertPage(alerts=[found[key] for key in sorted(found)], cursor=cursor)


def _is_wanted(rule: AlertRule, entry: InsightChange) -> bool:
    if entry["kind"] == "tracker" and rule.trackers and entry["title"] not in rule.trackers:
        return False
    # What one user alone says is in that user's snapshot too, and sooner.
    return bool(rule.scope or entry["user_id"] or entry["user_count"] > 1 or entry["kind"] not in _ALSO_THE_USERS)


def _gravest(db: Db, memory_ids: Sequence[int]) -> float | None:
    """For a risk that has ended, or whose snapshot is no longer kept."""
    severity = db.value("SELECT max(severity) FROM facts WHERE memory_id IN :ids", ids=list(memory_ids))
    return round(severity, 2) if severity else None


def _alert(entry: InsightChange, severity: float | None) -> Alert:
    return Alert(
        id=digest((entry["insight_id"], entry["changed_at"], entry["change"])).hex()[:20],
        cursor=entry["cursor"],
        changed_at=entry["changed_at"],
        change=entry["change"],
        tenant_id=entry["tenant_id"],
        user_id=entry["user_id"],
        kind=entry["kind"],
        insight_id=entry["insight_id"],
        title=mask(entry["title"]),
        text=mask(entry["text"]),
        severity=severity,
        memory_count=entry["memory_count"],
        user_count=entry["user_count"],
        memory_ids=entry["memory_ids"],
    )
