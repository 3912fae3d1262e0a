"""Deliver each rule's alerts at least once: its cursor moves only after the channel has taken them."""

import math
import time
import uuid
from datetime import timedelta

from typing_extensions import TypedDict

from memsync_pipeline.errors import NotFound
from memsync_pipeline.model import times
from memsync_pipeline.model.digests import digest
from memsync_pipeline.operations.alerts.channels import deliver
from memsync_pipeline.operations.alerts.cursors import last_due, read_cursor, save_cursor
from memsync_pipeline.operations.alerts.messages import Message
from memsync_pipeline.operations.alerts.selection import PAGE, choose, newest_entry
from memsync_pipeline.settings import SETTINGS_FILE, Settings
from memsync_pipeline.settings.alerts import AlertRule
from memsync_pipeline.store import Store

WEBHOOK_PAGE = 500
FIRST_RETRY = timedelta(seconds=30)
LONGEST_RETRY = timedelta(hours=1)


class Delivery(TypedDict):
    rule: str
    sent: int
    """Alerts, not messages."""
    error: str | None


def send_alerts(
    store: Store, *, back_off: bool = False, digests_now: bool = False, seconds: float = math.inf
) -> list[Delivery]:
    """One rule's failure does not hold up the others.

    `back_off` is for unattended runs: it leaves out the rules that failed a moment ago. After `seconds` no further
    message is begun.
    """
    deadline = time.monotonic() + seconds
    with store.lock("alerts"):
        return [
            _send(store, name, rule, back_off, digests_now, deadline) for name, rule in store.settings.alerts.items()
        ]


def _send(store: Store, name: str, rule: AlertRule, back_off: bool, digests_now: bool, deadline: float) -> Delivery:
    with store.read() as db:
        cursor, last = read_cursor(db, name), newest_entry(db) if digests_now else last_due(db, rule)
        is_new = not db.first("SELECT 1 FROM alert_cursors WHERE rule = :rule", rule=name)
    if is_new:
        save_cursor(store, cursor)
    result = Delivery(rule=name, sent=0, error=None)
    if back_off and (cursor.retry_at or "") > times.to_stored(times.now()):
        return result | {"error": cursor.error}
    while cursor.sent_to < (end := cursor.sending_to or last) and time.monotonic() < deadline:
        with store.read() as db:
            page = choose(
                db, store.settings, rule, cursor.sent_to, end, WEBHOOK_PAGE if rule.format == "json" else PAGE
            )
        if alerts := page["alerts"]:
            # Noted first, so that after a failure or a kill the same message goes again, with nothing newer in it.
            cursor = save_cursor(store, cursor._replace(sending_to=page["cursor"]))
            message_id = digest((name, *(alert["id"] for alert in alerts))).hex()[:20]
            if error := deliver(
                rule, Message(message_id, name, "alerts" if rule.digest_at is None else "digest", alerts)
            ):
                retry_at = times.to_stored(
                    times.now() + min(FIRST_RETRY * 2 ** min(cursor.attempts, 10), LONGEST_RETRY)
                )
                save_cursor(store, cursor._replace(attempts=cursor.attempts + 1, error=error, retry_at=retry_at))
                return result | {"error": error}
            result["sent"] += len(alerts)
            cursor = cursor._replace(sent_count=cursor.sent_count + len(alerts), sent_at=times.to_stored(times.now()))
        done = cursor._replace(sent_to=page["cursor"], sending_to=None, attempts=0, error=None, retry_at=None)
        cursor = save_cursor(store, done)
    return result


def try_channels(settings: Settings, name: str | None = None) -> list[Delivery]:
    """Send a message that holds no data, under one rule or each."""
    rules = {key: rule for key, rule in settings.alerts.items() if name in (None, key)}
    if not rules:
        known = f"Use one of: {', '.join(settings.alerts)}." if settings.alerts else "Add an [alerts.NAME] table."
        raise NotFound(f"{settings.home / SETTINGS_FILE} has no alert rule{f' {name!r}' if name else ''}. {known}")
    return [
        Delivery(rule=key, sent=0, error=deliver(rule, Message(uuid.uuid4().hex[:20], key, "test", [])))
        for key, rule in rules.items()
    ]
