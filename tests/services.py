"""Run a command beside a throwaway PostgreSQL and Redis on loopback: `python -m tests.services COMMAND...`."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    """Debian keeps PostgreSQL's server programs off PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    return found or sys.exit(f"{name} is not installed. On Debian: apt-get install postgresql redis-server")


def start_postgres(stack, folder):
    owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    if owner:
        shutil.chown(folder, owner)

    def run(name, *arguments):
        command = [program(name), "-D", folder / "postgres", *arguments]
        subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    port = free_port()
    run("initdb", "--auth=trust", "--username=memsync", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
    options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c max_connections=200"
    run("pg_ctl", "--wait", "-l", folder / "postgres.log", "-o", options, "start")
    stack.callback(run, "pg_ctl", "--mode=immediate", "stop")
    return f"postgresql://memsync@127.0.0.1:{port}/postgres"


def start_redis(stack, folder):
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    server = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL))
    stack.callback(server.terminate)
    return f"redis://127.0.0.1:{port}/0"


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memsync-services-")))
        urls = {
            "MEMSYNC_TEST_REDIS": start_redis(stack, folder),
            "MEMSYNC_TEST_POSTGRES": start_postgres(stack, folder),
        }
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls).returncode)
