"""Run Dagster's web server and daemon until told to stop."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from memsync_pipeline.assets.instance import WORKSPACE, dagster_home, open_instance
from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.interfaces.server import listen
from memsync_pipeline.settings import Settings

_GRACE_SECONDS = 20
_COLOURS = re.compile("\x1b\\[[0-9;]*m")


def run_services(settings: Settings, host: str, port: int, tell: Callable[[str], None], explorer_url: str) -> None:
    """Returns after Ctrl-C, SIGTERM or SIGHUP, with every process that it started ended."""
    home = settings.home
    listen(host, port).close()
    tell(f"Starting Dagster for {home} ...")
    open_instance(home).dispose()  # or the services would race to create its tables
    folder = dagster_home(home)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    options = {"workspace": WORKSPACE, "host": host, "port": port, "log-level": "warning"}
    as_json = settings.log_format == "json"
    if as_json:
        options |= {"log-format": "json", "log-level": settings.log_level}
    defaults = {"PYTHONWARNINGS": "ignore"}
    if "explorer_url" not in settings.model_fields_set:
        defaults["MEMSYNC_EXPLORER_URL"] = explorer_url
    services = subprocess.Popen(
        [sys.executable, "-m", "dagster", "dev", *(f"--{name}={value}" for name, value in options.items())],
        cwd=folder,  # Dagster loads .env and modules from its working folder
        env=defaults | {**os.environ, "MEMSYNC_HOME": str(home), "DAGSTER_HOME": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if as_json else sys.stderr,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    if services.stdout:
        threading.Thread(target=_relay_as_json, args=[services.stdout], daemon=True).start()
    # Its input ends when this process does, even by SIGKILL, which would otherwise leave the daemon running.
    watchdog = subprocess.Popen(
        ["sh", "-c", f"read _; kill -TERM -{services.pid}"], stdin=subprocess.PIPE, start_new_session=True
    )
    try:
        ready = False
        while not stopping.is_set():
            if services.poll() is not None:
                raise MemsyncError("Dagster stopped by itself. Its messages above say why.")
            if not ready and (ready := _answers(host, port)):
                tell(f"Dagster is at http://{f'[{host}]' if ':' in host else host}:{port}. Ctrl-C stops it.")
            time.sleep(0.2)
        with suppress(OSError):  # after SIGHUP there is no terminal
            tell("Stopping Dagster ...")
    finally:
        _stop(services)
        watchdog.kill()
        watchdog.communicate()


def _relay_as_json(lines: Iterable[bytes]) -> None:
    """Dagster's log format covers its services, but not the runs that they launch."""
    for raw in lines:
        if line := _COLOURS.sub("", raw.decode(errors="replace")).strip():
            print(line if line.startswith('{"') else json.dumps({"message": line}), file=sys.stderr)


def _answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True


def _stop(services: "subprocess.Popen[bytes]") -> None:
    services.terminate()
    with suppress(subprocess.TimeoutExpired):
        services.wait(_GRACE_SECONDS)
    # Code servers and runs outlive `dagster dev`. The next start takes up an interrupted run's work.
    with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for a group of zombies
        os.killpg(services.pid, signal.SIGTERM)
        for _ in range(50):
            time.sleep(0.1)
            services.poll()
            os.killpg(services.pid, 0)
        os.killpg(services.pid, signal.SIGKILL)
    services.wait()
