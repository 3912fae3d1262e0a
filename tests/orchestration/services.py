"""Start the real web server and daemon on loopback."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.services import free_port

MEMSYNC = [sys.executable, "-m", "memsync_pipeline"]
PATIENCE_SECONDS = 400


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.3)
    return found


def graphql(url, query):
    """None while the server is not up."""
    body = json.dumps({"query": query}).encode()
    request = urllib.request.Request(f"{url}/graphql", body, {"content-type": "application/json"})
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)["data"]


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@contextmanager
def dagster_ui(folder, command=(*MEMSYNC, "ui"), stderr=None, **environment):
    """Yields the URL and the process, once the code is loaded."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    process = subprocess.Popen([*command, "--port", str(port)], cwd=folder, stderr=stderr, env=os.environ | environment)

    def loaded():
        assert process.poll() is None, "Dagster stopped"
        answer = graphql(url, "{ assetNodes { id } }")
        return answer and answer["assetNodes"]

    try:
        wait_for(loaded, "the web server")
        yield url, process
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)
