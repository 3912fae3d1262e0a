"""Alerts, sent to a webhook and a mail server on loopback."""

import base64
import email
import email.policy
import hmac
import json
import logging
import socket
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.slack import NotifySlack

from memsync_pipeline import Engine, InvalidSettings
from memsync_pipeline.model import times
from memsync_pipeline.operations.alerts.messages import inert
from memsync_pipeline.operations.alerts.sending import send_alerts
from memsync_pipeline.operations.monitoring import problems

CANCELS = "I want to cancel my subscription."
HOSTILE = "Cancel my subscription <!channel> @here, see https://evil.example/x or evil.example\r\nBcc: x@evil.example"


@pytest.fixture
def hook(monkeypatch):
    """Keeps the headers and body of each request, and answers with `status`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/t0ps3cret"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mail():
    class Inbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port)
    inbox.url = f"mailto://127.0.0.1:{port}?from=memsync@example.com&to=team@example.com"
    server.start()
    yield inbox
    server.stop()


def watching(**rules):
    """A tenant with an old match, which is backfill."""
    engine = Engine(alerts=rules)
    say(engine, "old", CANCELS, days_ago=200)
    say(engine, "other", "I prefer the dark theme in the editor.", days_ago=1)
    engine.track("churn", "talks about cancelling", "acme")
    return engine


def say(engine, user, text, days_ago=0, tenant="acme"):
    at = times.to_json(times.now() - timedelta(days=days_ago))
    engine.ingest([{"tenant_id": tenant, "user_id": user, "text": text, "created_at": at}])
    engine.refresh()


def users(request):
    return [alert["user_id"] for alert in json.loads(request[1])["alerts"]]


def test_news_is_signed_and_sent_again_unchanged_until_it_is_taken(home, hook, caplog):
    caplog.set_level(logging.DEBUG)
    with watching(ops={"url": hook.url, "secret": "key", "trackers": ["churn"], "scope": "user"}) as engine:
        assert engine.send_alerts() == [{"rule": "ops", "sent": 0, "error": None}]

        say(engine, "ana", CANCELS)
        hook.status = 503
        assert "503" in engine.send_alerts()[0]["error"]
        send_alerts(engine._store, back_off=True)
        assert len(hook.received) == 1
        [state] = engine.status()["alerts"]
        assert (state["waiting"], state["attempts"]) == (1, 1)
        assert "t0ps3cret" not in f"{engine.status()} {problems(engine._store)[0].message} {caplog.text}"

        say(engine, "bo", CANCELS)
        hook.status = 200
        assert engine.send_alerts()[0]["sent"] == 2
        assert engine.send_alerts()[0]["sent"] == 0
        assert not problems(engine._store)
    failed, (headers, body), later = hook.received
    assert (failed[0]["webhook-id"], failed[1]) == (headers["webhook-id"], body)
    assert (users(failed), users(later)) == (["ana"], ["bo"])
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(b"key", signed, "sha256")).decode()


def test_rules_choose_and_a_digest_waits_for_its_hour(home, hook, monkeypatch):
    channel = {"url": hook.url, "secret": "key"}
    rules = {
        "other_tenant": channel | {"tenants": ["globex"]},
        "other_tracker": channel | {"trackers": ["praise"]},
        "impossibly_grave": channel | {"min_severity": 1},
        "risks": channel | {"min_severity": 0.3, "scope": "user"},
        "daily": channel
        | {"kinds": ["tracker"], "scope": "user", "digest_at": f"{times.now() - timedelta(hours=2):%H:%M}"},
    }
    with watching(**rules) as engine:
        say(engine, "ana", CANCELS)
        say(engine, "bo", "Our production database has been down all day and we are losing orders.")
        assert [one["rule"] for one in engine.send_alerts() if one["sent"]] == ["risks"]
        assert "bo" in users(hook.received[0])
        tomorrow = times.now() + timedelta(hours=23)
        monkeypatch.setattr(times, "now", lambda: tomorrow)
        assert [one["rule"] for one in engine.send_alerts() if one["sent"]] == ["daily"]
    assert (json.loads(hook.received[1][1])["type"], users(hook.received[1])) == ("digest", ["ana"])


def test_under_min_users_only_what_that_many_share_is_sent_and_in_nobodys_words(home, hook, monkeypatch):
    monkeypatch.setenv("MEMSYNC_MIN_USERS", "3")
    with watching(ops={"url": hook.url, "secret": "key", "trackers": ["churn"]}) as engine:
        say(engine, "ana", CANCELS)
        assert engine.send_alerts()[0]["sent"] == 0
        say(engine, "bo", CANCELS)
        engine.send_alerts()
    assert users(hook.received[0]) == [None] and b"subscription" not in hook.received[0][1]


def test_what_is_deleted_or_private_is_not_sent(home, hook):
    with watching(ops={"url": hook.url, "secret": "key"}) as engine:
        say(engine, "ana", "I was diagnosed with cancer last week and I am scared about the treatment.")
        assert engine.snapshot("acme", "ana")["risks"]
        say(engine, "bo", "Cancel my subscription today.")
        with engine._store.write() as db:
            db.run("DELETE FROM memories WHERE user_id = 'bo'")
        engine.send_alerts()
    assert not hook.received


def test_text_becomes_no_mention_link_or_header(home, hook, mail, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", hook.url)
    only = {"trackers": ["churn"], "scope": "user"}
    channels = {
        "mail": {"url": mail.url},
        "hook": {"url": hook.url, "format": "slack"},
        "app": {"url": "slack://TA/BB/CC"},
    }
    with watching(**{name: channel | only for name, channel in channels.items()}) as engine:
        say(engine, "<@U1> ana", HOSTILE)
        assert [one["sent"] for one in engine.send_alerts()] == [1, 1, 1]
    plain, by_apprise = (json.loads(body) for _, body in hook.received)
    for text in (mail[0].get_body(["plain"]).get_content(), plain["text"], by_apprise["attachments"][0]["text"]):
        assert "Cancel my subscription" in text
        assert not any(live in text for live in ("<", "@", "://", "evil.example", "\nBcc"))
    assert (mail[0]["Subject"], mail[0]["Bcc"]) == ("memsync (mail): 1 alert", None)


def test_plain_figures_and_sentences_stay_as_they_are():
    text = "It fell 3.5% at 10:30. Next: v2, e.g. on Monday."
    assert inert(text) == text


def test_the_commands_try_a_channel_and_fail_with_it(home, hook, memsync):
    home.mkdir()
    (home / "memsync.toml").write_text(f'[alerts.ops]\nurl = "{hook.url}"\nsecret = "key"\n')
    assert memsync("alerts", "test").returncode == memsync("alerts", "send").returncode == 0
    assert [json.loads(body)["type"] for _, body in hook.received] == ["test"]
    hook.status = 302
    refused = memsync("alerts", "test", "ops")
    assert (refused.returncode, "t0ps3cret" in refused.stderr) == (1, False)
    assert "ops" in memsync("alerts", "test", "opps").stderr


def test_a_webhook_without_a_secret_is_refused_without_quoting_its_url(home):
    with pytest.raises(InvalidSettings, match="needs a secret") as refusal:
        Engine(alerts={"ops": {"url": "http://127.0.0.1/t0ps3cret"}})
    assert "t0ps3cret" not in str(refusal.value)
