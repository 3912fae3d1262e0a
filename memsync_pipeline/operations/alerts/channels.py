"""Hand one message to a rule's channel. A channel's URL is a secret, so no library's words about it are passed on."""

import base64
import binascii
import hmac
import html
import logging
import time
from contextvars import ContextVar

import httpx2
import orjson

from memsync_pipeline.operations.alerts.messages import Message
from memsync_pipeline.settings.alerts import AlertRule

TIMEOUT_SECONDS = 10

_is_sending = ContextVar("is_sending", default=False)
for _name in ("apprise", "httpx2", "urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_name).addFilter(lambda _: not _is_sending.get())


def deliver(rule: AlertRule, message: Message) -> str | None:
    """Returns why it failed, if it did."""
    before = _is_sending.set(True)
    try:
        return _post(rule, message) if rule.format else _notify(rule, message)
    except Exception as error:
        return f"The channel could not be reached ({type(error).__name__})."
    finally:
        _is_sending.reset(before)


def _post(rule: AlertRule, message: Message) -> str | None:
    body, headers = message.json(), {"content-type": "application/json", "user-agent": "memsync-pipeline"}
    if rule.format == "slack":
        text = html.escape(f"{message.subject()}\n\n{message.text()}", quote=False)
        body = orjson.dumps({"text": text, "mrkdwn": False, "parse": "none", "unfurl_links": False})
    if rule.secret:
        headers |= _signed(rule.secret.get_secret_value(), message.id, body)
    url = rule.url.get_secret_value()
    with httpx2.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as response:
        return None if response.is_success else f"The webhook answered with status {response.status_code}."


def _signed(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    """As the Standard Webhooks specification has it."""
    key = binascii.a2b_base64(f"{secret[6:]}==") if secret.startswith("whsec_") else secret.encode()
    now = str(int(time.time()))
    signature = base64.b64encode(hmac.digest(key, f"{message_id}.{now}.".encode() + body, "sha256")).decode()
    return {"webhook-id": message_id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}


def _notify(rule: AlertRule, message: Message) -> str | None:
    import apprise  # slow to import

    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="memsync", app_desc="memsync", async_mode=False))
    if not sender.add(rule.url.get_secret_value()):
        return "Apprise cannot read the rule's url. Check it against Apprise's manual."
    if sender.notify(message.text(), message.subject(), body_format=apprise.NotifyFormat.TEXT):
        return None
    return "The channel could not be reached, or refused the message. `apprise -vv -b test URL` says why."
