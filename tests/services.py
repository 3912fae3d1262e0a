"""Run a command beside a throwaway PostgreSQL, PgBouncer and Redis: `python -m tests.services COMMAND...`."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL
from urllib.parse import urlsplit

OWNER = "postgres" if os.geteuid() == 0 else None  # the servers refuse to run as root
S3_KEYS = {"access_key": "test", "secret_key": "not-a-secret"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    """Debian keeps PostgreSQL's server programs off PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    return found or sys.exit(f"{name} is not installed. .ci/run shows where to get it.")


def start_postgres(stack, folder, *, durable=False):
    if OWNER:
        shutil.chown(folder, OWNER)

    def run(name, *arguments):
        command = [program(name), "-D", folder / "postgres", *arguments]
        subprocess.run(command, user=OWNER, cwd=folder, check=True, stdout=DEVNULL)

    port = free_port()
    run("initdb", "--auth=trust", "--username=memsync", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
    options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync={durable} -c max_connections=200"
    run("pg_ctl", "--wait", "-l", folder / "postgres.log", "-o", options, "start")
    stack.callback(run, "pg_ctl", "--mode=immediate", "stop")
    return f"postgresql://memsync@127.0.0.1:{port}/postgres"


def start_pgbouncer(stack, folder, postgres_url):
    """In transaction mode, before every database of the server. Returns the URL of `postgres` through it."""
    port, behind = free_port(), urlsplit(postgres_url).port
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={behind} user=memsync\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        "query_wait_timeout = 30\n"
    )
    serve(stack, [program("pgbouncer"), "-q", "pgbouncer.ini"], port, cwd=folder, user=OWNER)
    return postgres_url.replace(f":{behind}/", f":{port}/")


def start_s3(stack, folder):
    """SeaweedFS, with the bucket `tables`. Returns its endpoint and a client."""
    from pyarrow import fs

    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    keys = {"accessKey": S3_KEYS["access_key"], "secretKey": S3_KEYS["secret_key"]}
    identity = {"name": "test", "credentials": [keys], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [program("weed"), f"-logdir={folder}", "server", "-ip=127.0.0.1", "-master.telemetry=false", "-dir=."]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
    serve(stack, command + [f"-{name}={port}" for name, port in ports.items()], ports["s3.port"], cwd=folder)
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    files = fs.S3FileSystem(**S3_KEYS, region="us-east-1", endpoint_override=endpoint, allow_bucket_creation=True)
    files.create_dir("tables")
    return endpoint, files


def serve(stack, command, port, **options):
    """Start a server, and wait until it listens."""
    server = stack.enter_context(subprocess.Popen(command, stdout=DEVNULL, stderr=DEVNULL, **options))
    stack.callback(server.kill)
    while server.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    sys.exit(f"{command[0]} ended with status {server.returncode}")


def start_redis(stack, folder):
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    serve(stack, command, port, cwd=folder)
    return f"redis://127.0.0.1:{port}/0"


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memsync-services-")))
        urls = {
            "MEMSYNC_TEST_REDIS": start_redis(stack, folder),
            "MEMSYNC_TEST_POSTGRES": start_postgres(stack, folder),
        }
        urls["MEMSYNC_TEST_PGBOUNCER"] = start_pgbouncer(stack, folder, urls["MEMSYNC_TEST_POSTGRES"])
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls).returncode)
