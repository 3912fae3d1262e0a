"""PostgreSQL beside SQLite, and two Celery workers beside one. The servers are throwaway ones, on this machine."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psycopg

from benchmarks import corpus
from benchmarks.first_load import population_file
from benchmarks.harness import MEMSYNC, Bench, Row, at_most, environment, median_ms, memsync, seconds
from memsync_pipeline.assets.instance import open_instance
from memsync_pipeline.ingest.loading import IngestOptions, ingest_rows
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.snapshots.freshness import Selection
from memsync_pipeline.store import open_store
from tests.services import start_postgres, start_redis

LOADED, SHARED = 100_000, 20_000
REFRESHES = 7
_RUN = ["-c", "from dagster._cli import main; main()", "job", "execute", "-m", "memsync_pipeline.definitions"]


@contextmanager
def _servers() -> Iterator[tuple[str, str]]:
    """PostgreSQL has its default settings, so it waits for the disk as SQLite does."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memsync-services-")))
        yield start_postgres(stack, folder, durable=True), start_redis(stack, folder)


def _database(server: str, name: str) -> str:
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING UTF8 LOCALE 'C'")
    return f"{server.rpartition('/')[0]}/{name}"


def _new_home(bench: Bench, name: str) -> Path:
    shutil.rmtree(bench.folder / name, ignore_errors=True)
    return bench.folder / name


def measure_postgresql(bench: Bench) -> Iterator[Row]:
    size = bench.size(LOADED)
    file, users = population_file(bench, size), bench.owners(size)
    with _servers() as (server, _), ExitStack() as stack:
        stores, loads = {}, {}
        for name, url in (("SQLite", None), ("PostgreSQL", _database(server, "memsync"))):
            home, settings = _new_home(bench, name), {"MEMSYNC_DATABASE_URL": url} if url else {}
            ingest, first = (memsync(home, *command, **settings).seconds for command in (("ingest", file), ["refresh"]))
            loads[name], stores[name] = ingest + first, stack.enter_context(open_store(home, database_url=url))
            yield Row(f"First load of {size:,} on {name}", round(loads[name], 1), f"s ({ingest:.1f} to ingest)")
        yield at_most("PostgreSQL over SQLite", loads["PostgreSQL"] / loads["SQLite"], "times", 2)

        rng, write = random.Random(0), bench.writer(fresh=True)
        times: dict[str, list[float]] = {name: [] for name in stores}
        for _ in range(REFRESHES + 1):
            rows = [
                {"tenant_id": owner[0], "user_id": owner[1], "text": write(rng, owner)}
                | {"created_at": corpus.moment(corpus.DAYS)}
                for owner in rng.sample(users, min(100, len(users)))
            ]
            for name, store in stores.items():
                ingest_rows(store, rows, IngestOptions())
                times[name].append(seconds(partial(refresh, store, Selection(kind="user"))))
        for name, taken in times.items():
            yield Row(f"Refresh and publish {len(rows)} users on {name}", median_ms(taken[1:]), "ms")
        ratio = median(times["PostgreSQL"][1:]) / median(times["SQLite"][1:])
        yield at_most("PostgreSQL over SQLite", ratio, "times", 2)


@contextmanager
def _worker(variables: dict[str, str], core: int) -> Iterator[None]:
    """On one core, as if on a machine of its own: the reader would otherwise use the other's too."""
    command = ["taskset", "--cpu-list", str(core), *MEMSYNC, "worker", "--processes", "1"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as worker:
        try:
            if not any(b"is ready" in line for line in worker.stderr or ()):
                raise RuntimeError("A worker did not start.")
            yield
        finally:
            worker.terminate()
            worker.communicate()


def _run_seconds(home: Path) -> float:
    """From the start of the sensor's job to its log line that follows the publish."""
    job = [sys.executable, *_RUN, "-j", "refresh_dirty_users"]
    subprocess.run(job, env=environment(home), cwd=home, check=True, capture_output=True)
    with open_instance(home) as instance:
        [run] = instance.get_run_records()
        entries = instance.all_logs(run.dagster_run.run_id)
    [published] = (entry for entry in entries if entry.user_message.endswith("0 advanced, 0 failed."))
    return published.timestamp - (run.start_time or 0)


def measure_workers(bench: Bench) -> Iterator[Row]:
    size, times = bench.size(SHARED), []
    file, cores = population_file(bench, size), sorted(os.sched_getaffinity(0))
    with _servers() as (server, queue):
        for count in (1, 2):
            home = _new_home(bench, f"workers-{count}")
            settings = {
                "MEMSYNC_READER": str(bench.reader),
                "MEMSYNC_CELERY_URL": queue,
                "MEMSYNC_DATABASE_URL": _database(server, f"memsync_{count}"),
                "DAGSTER_POSTGRES_URL": _database(server, f"dagster_{count}").replace(":", "+psycopg2:", 1),
                "DAGSTER_HOME": str(home / "dagster"),
            }
            with patch.dict(os.environ, settings), ExitStack() as workers:
                memsync(home, "ingest", file)
                memsync(home, "setup-cluster")
                for core in cores[:count]:
                    workers.enter_context(_worker(environment(home), core))
                times.append(_run_seconds(home))
            label = f"{('one worker', 'two workers')[count - 1]}{'' if bench.reader else ', the first pass alone'}"
            yield Row(f"A first refresh of {size:,} by {label}", round(times[-1], 1), "s")
    ratio = times[0] / times[1]
    yield Row("One over two", round(ratio, 2), "times", "at least 1.6", ratio >= 1.6)
