"""What reading a snapshot costs over HTTP, against `memsync serve` in a process of its own.

python -m benchmarks.serving HOME TENANT USER measures one user of an existing home, to which it adds keys and memories.
"""

import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import open_store
from memsync_pipeline.store.keys import create_key

SNAPSHOT = "/memory/intelligence"
CLEAN_READ_TARGET = 2
DIRTY_READ_TARGET_MS = 100
WRITES = {
    "a minor write": ("Filed the notes of call {} in the shared folder.", 0.1),
    "a write that rewrites the snapshot": ("Delivery {} is at serious risk, and we may miss the deadline.", 1.0),
}


class Row(NamedTuple):
    name: str
    value: float
    unit: str
    target: str = ""
    met: bool | None = None


class _Client:
    """The standard library's client on one connection: a heavier one would add its time to both sides of a ratio."""

    def __init__(self, connection: http.client.HTTPConnection, key: str) -> None:
        self._connection, self._key = connection, key

    def call(self, path: str, body: Any = None) -> tuple[float, Any]:
        """Milliseconds until the whole reply has been read, and the reply."""
        headers = {"X-API-Key": self._key, "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        started = time.perf_counter()
        self._connection.request("GET" if body is None else "POST", path, data, headers)
        response = self._connection.getresponse()
        reply = response.read()
        elapsed = (time.perf_counter() - started) * 1000
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}: {reply.decode()}")
        return elapsed, json.loads(reply)


@contextmanager
def _server(home: Path) -> Iterator[int]:
    command = [sys.executable, "-m", "memsync_pipeline", "serve", "--port", "0"]
    environment = os.environ | {"MEMSYNC_HOME": str(home)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = (re.match(r"Serving http://127\.0\.0\.1:(\d+)", line) for line in server.stderr or ())
            if not (port := next(filter(None, ports), None)):
                raise RuntimeError(f"`memsync serve` did not start in {home}.")
            yield int(port[1])
        finally:
            server.terminate()
            print(server.communicate()[1], end="", file=sys.stderr)


def _clean_reads(client: _Client, label: str, reads: int) -> list[Row]:
    # In turns, so that whatever else the machine does falls on both alike.
    pairs = [(client.call("/health")[0], client.call(SNAPSHOT)[0]) for _ in range(reads)]
    health, clean = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = clean / health
    return [
        Row(f"/health, median ({label})", round(health, 2), "ms"),
        Row(f"Clean read, median ({label})", round(clean, 2), "ms"),
        Row(f"Clean read over /health ({label})", round(ratio, 2), "times", "at most 2", ratio <= CLEAN_READ_TARGET),
    ]


def _dirty_reads(client: _Client, label: str, writes: int) -> Iterator[Row]:
    for kind, (text, importance) in WRITES.items():
        times, versions = [], set()
        for _ in range(writes):
            _, memory = client.call(
                "/memory/add", {"text": text.format(uuid.uuid4().hex[:8]), "importance": importance}
            )
            elapsed, snapshot = client.call(SNAPSHOT)
            if snapshot["watermark"] < memory["id"]:
                raise RuntimeError("A read missed the write before it.")
            times.append(elapsed)
            versions.add(snapshot["version"])
        if importance == 1 and len(versions) < writes:
            raise RuntimeError("The writes that were meant to rewrite the snapshot did not.")
        median = statistics.median(times)
        name = f"Dirty read after {kind}, median ({label})"
        yield Row(name, round(median, 1), "ms", f"under {DIRTY_READ_TARGET_MS}", median < DIRTY_READ_TARGET_MS)


def measure(home: Path, scopes: dict[str, Scope], reads: int = 500, writes: int = 30) -> list[Row]:
    """Rows for each labelled user. Adds a key and `2 * writes` memories to each."""
    with open_store(home) as store:
        keys = {label: create_key(store, scope, "benchmark")[1] for label, scope in scopes.items()}
    rows: list[Row] = []
    with _server(home) as port, closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        clients = {label: _Client(connection, key) for label, key in keys.items()}
        for label, client in clients.items():
            client.call(SNAPSHOT)
            rows += _clean_reads(client, label, reads)
        for label, client in clients.items():
            rows += _dirty_reads(client, label, writes)
    return rows


if __name__ == "__main__":
    folder, tenant, user = sys.argv[1:]
    for row in measure(Path(folder), {user: Scope(tenant, user)}):
        print(f"{row.name}: {row.value} {row.unit}" + (f" (target: {row.target})" if row.target else ""))
