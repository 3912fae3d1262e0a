"""Day-to-day work on the large corpus: refreshes, queries, an idle sensor and `memsync show`."""

import os
import random
import subprocess
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import dagster as dg
import duckdb

from benchmarks import corpus
from benchmarks.first_load import LARGE, loaded_home
from benchmarks.harness import MEMSYNC, Bench, Row, at_most, environment, median_ms, memsync, reader_on, seconds
from memsync_pipeline import Engine, Scope
from memsync_pipeline.assets.building import build_definitions
from memsync_pipeline.assets.instance import open_instance
from memsync_pipeline.pipeline.refresh import publish, refresh_scopes
from memsync_pipeline.resources import StoreResource
from memsync_pipeline.search.index import update_index
from memsync_pipeline.snapshots.freshness import Selection, due_scopes
from memsync_pipeline.store import Store, open_store
from memsync_pipeline.synthesis.synthesisers import open_synthesiser

REPEATS = 5
REFRESHES = 5
THREE_SAMPLES = """
    CREATE OR REPLACE TABLE drawn AS SELECT memory_id FROM everyone
    QUALIFY row_number() OVER (PARTITION BY tenant_id, user_id ORDER BY importance DESC, memory_id DESC) <= 50
         OR row_number() OVER (PARTITION BY tenant_id, user_id, topic_id ORDER BY importance DESC, memory_id DESC) <= 3
         OR row_number() OVER (PARTITION BY tenant_id, user_id ORDER BY created_at DESC, memory_id DESC) <= 50"""
TOP_RISKS = """
    SELECT title, text, user_count FROM insights
    WHERE tenant_id = 'tenant-1' AND scope = 'tenant' AND kind = 'risk' ORDER BY rank LIMIT 5"""
LAST_SYNTHESIS = """
    SELECT DISTINCT version, change_cursor FROM user_snapshots JOIN syntheses USING (tenant_id, user_id)
    WHERE tenant_id = ? AND user_id = ?"""


def _row(owner: corpus.Owner, text: str, **given: float) -> dict[str, object]:
    named = {"id": uuid.uuid4().hex, "tenant_id": owner[0], "user_id": owner[1]}
    return {**named, "text": text, "created_at": corpus.moment(corpus.DAYS), **given}


def _hundred_users(bench: Bench, home: Path, users: list[corpus.Owner]) -> Iterator[Row]:
    rng, ordinary = random.Random(), bench.writer(fresh=True)
    with Engine(home) as engine, duckdb.connect() as scanner:
        everyone = engine.sql("SELECT tenant_id, user_id, memory_id, topic_id, importance, created_at FROM memories")
        scanner.from_arrow(everyone.to_arrow()).create("everyone")

        def beside_the_query(label: str, write: corpus.Writer) -> Iterator[Row]:
            scans, times, rewritten = [], [], []
            with open_store(home) as store:
                for _ in range(REFRESHES + 1):
                    _write_for_a_hundred(engine, rng, users, write)
                    scans.append(seconds(lambda: scanner.execute(THREE_SAMPLES)))
                    started = time.perf_counter()
                    rewritten.append(_refresh_users(store))
                    times.append(time.perf_counter() - started)
            baseline, ours = median_ms(scans[1:]), median_ms(times[1:])
            yield Row("DuckDB window query that draws everyone's three samples", baseline, "ms")
            name = f"Refresh and publish 100 users, each with {label} ({median(rewritten[1:])} are rewritten)"
            yield Row(name, ours, "ms", "under that query", ours < baseline)

        yield from beside_the_query("an ordinary new memory", ordinary)
        yield from beside_the_query("a new risk", partial(corpus.text, kind="risk"))
        if bench.reader:
            with reader_on():
                yield from beside_the_query("an ordinary new memory for the reader", ordinary)
        engine.refresh()
        commands = []
        for _ in range(3):
            _write_for_a_hundred(engine, rng, users, ordinary)
            commands.append(memsync(home, "refresh").seconds)
        yield Row(
            "`memsync refresh` of 100 users with an ordinary new memory, and their tenants, start to exit",
            median_ms(commands),
            "ms",
        )


def _refresh_users(store: Store) -> int:
    """Not `refresh`, with which the reader would first read all that the first pass has."""
    result = refresh_scopes(store, due_scopes(store, Selection(kind="user")), open_synthesiser(store))
    publish(store)
    return len(result.rewritten)


def _write_for_a_hundred(engine: Engine, rng: random.Random, users: list[corpus.Owner], write: corpus.Writer) -> None:
    engine.ingest([_row(owner, write(rng, owner)) for owner in rng.sample(users, 100)])


def _immaterial(home: Path, owner: corpus.Owner) -> Row:
    with Engine(home) as engine:
        engine.refresh(*owner, force=True)
        before, times = engine.sql(LAST_SYNTHESIS, owner).rows(), []
        for _ in range(REPEATS):
            engine.ingest([_row(owner, f"Filed note {uuid.uuid4().hex[:8]} in the shared folder.", importance=0.1)])
            times.append(seconds(lambda: engine.refresh(*owner)))
        unchanged = bool(before) and before == engine.sql(LAST_SYNTHESIS, owner).rows()
    return Row("Refresh and publish an immaterial change", median_ms(times), "ms", "no synthesis or version", unchanged)


@patch.dict(
    os.environ, MEMSYNC_DAGSTER_REPORTED_PARTITIONS="0"
)  # or it first reports every user that the CLI refreshed
def _idle_tick_ms(home: Path) -> float:
    resources = {"store": StoreResource(home=str(home))}
    repository = build_definitions((), resources=resources).get_repository_def()
    sensor, cursor, times = repository.get_sensor_def("dirty_users"), None, []
    with open_instance(home) as instance:
        for _ in range(REPEATS * 2):
            with dg.build_sensor_context(instance, cursor, repository_def=repository, resources=resources) as context:
                started = time.perf_counter()
                tick = sensor.evaluate_tick(context)
                times.append(time.perf_counter() - started)
            if tick.skip_message != "No user is due.":
                raise RuntimeError("The sensor was not idle.")
            cursor = tick.cursor
    return median_ms(times[1:])


def measure_search(bench: Bench) -> Iterator[Row]:
    """The index is built on demand, so it first holds this user alone, and then every tenant."""
    home, owner = loaded_home(bench, bench.size(LARGE)), bench.owners(bench.size(LARGE))[0]
    rng, write = random.Random(0), bench.writer()
    queries = [" ".join(write(rng, owner).split()[-6:]) for _ in range(50)]
    with Engine(home) as engine, open_store(home) as store:
        size = engine.sql("SELECT count(*) FROM memories WHERE tenant_id = ? AND user_id = ?", owner).item()
        for label, indexed in (("alone in the index", Scope(*owner)), ("beside every other tenant", None)):
            yield Row(
                "Index for search: " + ("the largest user" if indexed else "everyone else"),
                round(seconds(partial(update_index, store, indexed)), 1),
                "s",
            )
            times = [seconds(partial(engine.recall, query, *owner)) for query in queries]
            yield at_most(f"Search one user's {size:,} memories, {label}", median_ms(times), "ms", 50)


def _show(home: Path, scope: Scope) -> None:
    command = [*MEMSYNC, "show", "--tenant", scope.tenant_id, "--user", scope.user_id or ""]
    subprocess.run(command, env=environment(home), check=True, stdout=subprocess.DEVNULL)


def measure(bench: Bench) -> Iterator[Row]:
    size = bench.size(LARGE)
    home, users = loaded_home(bench, size), bench.owners(size)
    yield from _hundred_users(bench, home, users)
    yield _immaterial(home, users[0])
    yield at_most("An idle sensor tick", _idle_tick_ms(home), "ms", 50)
    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as analyst:
        query_ms = median_ms(seconds(lambda: analyst.sql(TOP_RISKS).fetchall()) for _ in range(REPEATS))
    yield at_most("An analyst's query for a tenant's top risks", query_ms, "ms", 200)
    show_ms = median_ms(seconds(lambda: _show(home, Scope(*users[0]))) for _ in range(REPEATS * 2))
    yield at_most("`memsync show` on a clean snapshot, start to exit", show_ms, "ms", 700)
