import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store.keys import create_key
from tests.serving.builders import RISK, add, content, count, raw

pytestmark = pytest.mark.e2e

MEMSYNC = [sys.executable, "-m", "memsync_pipeline"]
ROUNDS = 15
LOADED = 12_000


@pytest.fixture
def url(store, monkeypatch):
    """`memsync serve` in a process of its own, which must stop cleanly and have logged no error."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    create_key(store, Scope("unused"))
    with subprocess.Popen([*MEMSYNC, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
        finally:
            server.terminate()
            log = server.communicate(timeout=120)[1]
    # Schemathesis probes with a header that is not HTTP.
    assert (server.returncode, [line for line in log.splitlines() if "Invalid HTTP request" not in line]) == (0, [])


@pytest.mark.first_pass
def test_writers_readers_an_ingest_and_a_refresh_lose_nothing_and_each_sees_its_writes(store, url, tmp_path):
    key, rows = create_key(store, Scope("acme"))[1], tmp_path / "rows.jsonl"
    with rows.open("w") as file:
        for n in range(LOADED):
            row = {
                "id": n,
                "tenant_id": "acme",
                "user_id": f"u{n % 8}",
                "text": f"Invoice {n} was sent to customer {n % 97}.",
            }
            print(json.dumps(row), file=file)

    def work(worker):
        # Two workers share each user, and the ingest writes to the same ones.
        headers, written = {"X-API-Key": key, "X-End-User-ID": f"u{worker % 4}"}, {}
        with httpx.Client(base_url=url, headers=headers, timeout=300) as http:
            while len(written) < ROUNDS or (len(written) < 60 and not background.done()):
                text = f"Worker {worker} wrote note {len(written)}. {RISK}"
                if len(written) % 2:
                    memory_id = add(http, text)["id"]
                else:
                    memory_id = http.post("/v1/encode", json={"content": content(text)}).json()["memory_id"]
                written[memory_id] = text
                scope = "tenant" if len(written) % 5 == 0 else "user"
                snapshot = http.get("/memory/intelligence", params={"scope": scope}).raise_for_status().json()
                assert snapshot["watermark"] >= memory_id
                http.post("/memory/query", json={"query": "supplier"}).raise_for_status()
        return written

    def refresh_during_ingest():
        with subprocess.Popen([*MEMSYNC, "ingest", rows]) as ingest:
            while ingest.poll() is None:
                subprocess.run([*MEMSYNC, "refresh"], check=True, timeout=300)
        subprocess.run([*MEMSYNC, "refresh"], check=True, timeout=300)
        return ingest.returncode

    with ThreadPoolExecutor(9) as pool:
        background = pool.submit(refresh_during_ingest)
        acknowledged = {key: text for written in pool.map(work, range(8)) for key, text in written.items()}

    assert background.result() == 0
    with store.read() as db:
        assert dict(db.all("SELECT memory_id, text FROM memories WHERE text LIKE 'Worker%'")) == acknowledged
    assert count(store, "memories") == LOADED + len(acknowledged)
    tenant = httpx.get(f"{url}/memory/intelligence?scope=tenant&force=true", headers={"X-API-Key": key}, timeout=300)
    assert tenant.json()["memory_count"] == LOADED + len(acknowledged)


def test_schemathesis_finds_no_server_error_and_no_reply_off_its_description(store, url, tmp_path):
    headers = {"X-API-Key": create_key(store, Scope("acme"))[1], "X-End-User-ID": "ana"}
    with httpx.Client(base_url=url, headers=headers) as http:
        for number in range(5):
            add(http, f"{RISK} Report {number}.", meta={"decision": "Wait"})
        http.post("/v1/encode/raw", json=raw(RISK)).raise_for_status()

    result = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json"),
            *(f"--header={name}: {value}" for name, value in headers.items()),
            "--checks=not_a_server_error,response_schema_conformance,status_code_conformance",
            *("--phases=coverage,fuzzing", "--max-examples=10", "--generation-deterministic", "--no-shrink"),
            *("--seed=1", "--suppress-health-check=all", "--request-timeout=120"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=900,
    )

    assert result.returncode == 0, result.stdout + result.stderr
    assert count(store, "journal") > 1, "no generated request got as far as the store"


def test_a_stopped_server_finishes_the_request_in_hand(store):
    body = json.dumps({"content": content(RISK)}).encode()
    head = f"POST /v1/encode HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n"
    with subprocess.Popen([*MEMSYNC, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
                client.sendall(f"{head}Content-Type: application/json\r\n\r\n".encode())
                assert client.recv(1000).startswith(b"HTTP/1.1 100")
                server.terminate()
                with pytest.raises(subprocess.TimeoutExpired):
                    server.wait(3)
                client.sendall(body)
                assert client.recv(1000).startswith(b"HTTP/1.1 20")
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert count(store, "memories") == 1
