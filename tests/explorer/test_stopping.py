import signal
import subprocess
import sys
import time

import httpx
import pytest

from tests.pipeline.builders import RISK, memory


@pytest.mark.e2e
def test_a_server_that_is_stopped_while_it_reads_memories_ends_cleanly(engine):
    engine.ingest(memory(n, f"{RISK} Order {n} is late, and the customer is angry about it.") for n in range(3000))
    command = [sys.executable, "-m", "memsync_pipeline", "explore", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().replace("/?", "/tenant?tenant=acme&")
            page = httpx.get(address, follow_redirects=True, trust_env=False, timeout=60)
            time.sleep(3)  # for the refresh to reach the reader
        finally:
            server.send_signal(signal.SIGTERM)
        errors = server.stderr.read()

    assert "A refresh is running" in page.text
    assert server.returncode == 0, errors
