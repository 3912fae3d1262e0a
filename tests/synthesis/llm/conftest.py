"""A chat-completions server on loopback that answers from a script, and a small team's memories."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.synthesis.llm import client

NOTES = [
    "The billing migration moves 40 customers to the new database.",
    "The billing migration is blocked on the vendor's export.",
    "Priya reviewed the billing migration runbook.",
]


class Stub(ThreadingHTTPServer):
    """`script` holds what to do for the next requests, then `usual` applies. Each is a function of the Exchange."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.script = []
        self.usual = lambda exchange: exchange.say(exchange.answer())
        self.closing = threading.Event()


class Exchange(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.instructions = self.body["messages"][0]["content"]
        self.data = json.loads(self.body["messages"][1]["content"])
        self.ids = [memory["id"] for memory in self.data["memories"]]
        self.server.requests.append(self)
        with suppress(ConnectionError):
            (self.server.script.pop(0) if self.server.script else self.server.usual)(self)

    def insight(self, title="Billing migration", **changes):
        return {"memory_ids": self.ids, "title": title, "text": "Work goes on.", "confidence": "high"} | changes

    def answer(self, **changes):
        usual = {"themes": [self.insight()], "risks": [], "skepticism_points": [], "summary": "The model's summary."}
        return json.dumps(usual | changes)

    def say(self, content, finish_reason="stop", usage=None, **message):
        choice = {"index": 0, "finish_reason": finish_reason, "message": {"content": content, **message}}
        self.send(200, {"choices": [choice], "usage": usage or {"prompt_tokens": 700, "completion_tokens": 50}})

    def fail(self, status, message="Something went wrong.", headers=()):
        self.send(status, {"error": {"message": message}}, headers)

    def hang(self):
        self.server.closing.wait()

    def send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in (("content-type", "application/json"), *headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stub(home, monkeypatch):
    """The running server, named by the settings."""
    with Stub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MEMSYNC_LLM_MODEL", "stub")
        monkeypatch.setenv("MEMSYNC_LLM_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        monkeypatch.setattr(client, "FIRST_PAUSE_SECONDS", 0.001)
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def team(migrated_home):
    """Opens an Engine with these settings, after giving each user of tenant `acme` the same three notes."""
    engines = []

    def open_engine(users=("ana",), **settings):
        engines.append(Engine(**settings))
        common = {"tenant_id": "acme", "content_type": "meeting_notes", "created_at": "2025-03-12T09:00:00Z"}
        engines[-1].ingest(
            common | {"id": f"n{number}", "user_id": user, "text": text}
            for user in users
            for number, text in enumerate(NOTES)
        )
        return engines[-1]

    yield open_engine
    for engine in engines:
        engine.close()
