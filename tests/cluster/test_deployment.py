"""The deployment of docs/deployment.md, on loopback, against one process."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import dagster as dg
import pytest
import redis
import sqlalchemy as sa

from benchmarks import corpus
from memsync_pipeline.assets.instance import open_instance
from memsync_pipeline.ingest.loading import IngestOptions, ingest_rows
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.snapshots.freshness import Selection, all_scopes
from memsync_pipeline.snapshots.stored import clean_snapshot
from memsync_pipeline.store import open_store
from memsync_pipeline.warehouse.querying import query
from tests.orchestration.services import MEMSYNC, PATIENCE_SECONDS, dagster_ui, descendants, wait_for
from tests.pipeline.builders import dirty, insights, write

POSTGRES, REDIS = os.environ.get("MEMSYNC_TEST_POSTGRES"), os.environ.get("MEMSYNC_TEST_REDIS")
pytestmark = [
    pytest.mark.services,
    pytest.mark.e2e,
    pytest.mark.sqlite_only,  # it begins on SQLite, and moves
    pytest.mark.skipif(not (POSTGRES and REDIS), reason="run `make test-services`"),
]

PAGE = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
USERS, TENANTS = Selection(kind="user"), Selection(kind="tenant")
OWNERS = corpus.zipf_users(36, 3)
TIMEOUT_SECONDS = 10
GATE = 42

# Notes which worker stores each synthesis, and stops any worker there while the test holds the gate.
AUDIT = f"""
    CREATE TABLE audit (scope_id BIGINT, worker TEXT DEFAULT current_setting('application_name'));
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock_shared({GATE});
        INSERT INTO audit (scope_id) VALUES (new.scope_id);
        RETURN new;
    END $$;
    CREATE TRIGGER audit BEFORE INSERT ON syntheses FOR EACH ROW EXECUTE FUNCTION audit()"""


def documented(command):
    [line] = set(re.findall(rf"`(memsync {command}\b[^`]*)`", PAGE))
    return [*MEMSYNC, *shlex.split(line)[1:]]


@pytest.fixture
def environment(home):
    """The page's variables, for databases made with the page's options."""
    number = 1 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    queue = f"{REDIS.rpartition('/')[0]}/{number}"  # tests that run side by side must not take each other's steps
    server, suffix = sa.make_url(POSTGRES), uuid.uuid4().hex
    admin = sa.create_engine(server.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    urls = {name: server.set(database=f"{name}_{suffix}") for name in ("memsync", "dagster")}
    with admin.connect() as connection:
        for url in urls.values():
            connection.exec_driver_sql(f"CREATE DATABASE {url.database} TEMPLATE template0 ENCODING UTF8 LOCALE 'C'")
    [dagster_scheme] = re.findall(r"DAGSTER_POSTGRES_URL=(.*)://", PAGE)
    variables = {
        "MEMSYNC_HOME": str(home),
        "MEMSYNC_DATABASE_URL": urls["memsync"].render_as_string(hide_password=False),
        "MEMSYNC_CELERY_URL": queue,
        "DAGSTER_POSTGRES_URL": urls["dagster"].set(drivername=dagster_scheme).render_as_string(hide_password=False),
    }
    assert list(variables) == re.findall(r"^export (\w+)=", PAGE, re.MULTILINE)
    yield variables
    with redis.Redis.from_url(queue) as client:
        client.flushdb()
    with admin.connect() as connection:
        for url in urls.values():
            connection.exec_driver_sql(f"DROP DATABASE {url.database} WITH (FORCE)")
    admin.dispose()


def start_worker(stack, name):
    command = [*documented("worker"), "--processes", "1"]  # so that a killed worker loses exactly one step
    process = subprocess.Popen(command, env=os.environ | {"PGAPPNAME": name}, start_new_session=True)
    stack.callback(kill, process)
    return process


def kill(worker):
    with suppress(ProcessLookupError):
        if worker.poll() is None:
            os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()


def cut_connections(queue):
    """Only those to this test's database of Redis."""
    with redis.Redis.from_url(queue, single_connection_client=True) as client:
        own = client.client_info()
        for other in client.client_list():
            if int(other["db"]) == own["db"] and int(other["id"]) != own["id"]:
                client.client_kill_filter(_id=other["id"])


def rows(store, sql):
    with store.read() as db:
        return [tuple(row) for row in db.all(sql)]


def held_at_gate(store):
    sql = (
        f"SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE objid = {GATE} AND NOT granted"
    )
    return {name for (name,) in rows(store, sql)}


def snapshots(store, selection=USERS):
    """With each topic named by its number within the tenant: ids depend on which tenant was enriched first."""
    numbers = dict(rows(store, "SELECT topic_id, cluster_number FROM topics"))
    found = {scope: clean_snapshot(store, scope).parsed() for scope in all_scopes(store, selection)}
    for snapshot in found.values():
        del snapshot["computed_at"]
        for insight in insights(snapshot):
            for part in (insight, *insight.get("children", ())):
                part.update({key: numbers.get(part.get(key)) for key in ("topic_id", "theme_id")}, id=None)
                part["topic_ids"] = [numbers[topic_id] for topic_id in part.get("topic_ids", ())]
    return found


@pytest.mark.first_pass
def test_two_workers_write_what_one_process_does_also_when_one_is_killed(home, environment, monkeypatch, tmp_path):
    def finished_run(count):
        records = instance.get_runs(dg.RunsFilter(job_name="refresh_dirty_users"))
        return len(records) >= count and records[-count].is_finished and records[-count]

    def check_round(count):
        run = wait_for(lambda: finished_run(count), "the run to end")
        assert run.is_success
        assert len(refresh(alone, USERS).rewritten) == len(OWNERS)
        assert snapshots(store) == snapshots(alone)
        computed = Counter(scope_id for (scope_id,) in rows(store, "SELECT scope_id FROM audit"))
        assert list(computed.values()) == [1] * len(OWNERS)
        published = "SELECT tenant_id, user_id, version, watermark, summary FROM user_snapshots ORDER BY ALL"
        assert query(store, published).rows() == query(alone, published).rows()
        messages = [event.user_message for event in instance.all_logs(run.run_id)]
        assert messages.count(f"Published: {len(OWNERS)} rewritten, 0 advanced, 0 failed.") == 1
        assert rows(store, "SELECT * FROM shard_scopes") == []

    with open_store() as first:
        ingest_rows(first, corpus.memories(900, OWNERS), IngestOptions())
    (home / "memsync.toml").write_text(
        f"shard_users = 9\nworker_timeout_seconds = {TIMEOUT_SECONDS}\n"
        "sensor_seconds = 2\ndagster_reported_partitions = 2\n"
        # No scheduled job is to run meanwhile.
        + "".join(f"{job}_cron = '0 0 29 2 *'\n" for job in ("tenant", "dream", "maintenance", "freshness", "pull"))
    )
    with ExitStack() as stack:
        alone = stack.enter_context(open_store(shutil.copytree(home, tmp_path / "alone")))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        for command in ("move-store", "setup-cluster"):
            subprocess.run(documented(command), check=True)
        store, instance = stack.enter_context(open_store()), stack.enter_context(open_instance(home))
        assert type(instance.run_storage).__name__ == "PostgresRunStorage"
        write(store, AUDIT)

        with store.write() as gate:
            gate.run(f"SELECT pg_advisory_xact_lock({GATE})")
            workers = {name: start_worker(stack, name) for name in ("a", "b")}
            stack.enter_context(dagster_ui(tmp_path, documented("ui")))
            wait_for(lambda: held_at_gate(store) == {"a", "b"}, "both workers to be inside a shard")
        check_round(1)
        assert set(rows(store, "SELECT worker FROM audit")) == {("a",), ("b",)}

        write(store, "DELETE FROM audit")
        cut_connections(environment["MEMSYNC_CELERY_URL"])  # a worker that has reconnected must still keep its steps
        later = [row | {"importance": 0.9} for row in corpus.memories(150, OWNERS, name="later", days=(365, 380))]
        ingest_rows(alone, later, IngestOptions())
        with store.write() as gate:
            gate.run(f"SELECT pg_advisory_xact_lock({GATE})")
            ingest_rows(store, later, IngestOptions())
            wait_for(lambda: held_at_gate(store) == {"a", "b"}, "both workers to be inside a shard")
            time.sleep(TIMEOUT_SECONDS + 5)  # a slow step is not a lost one, so Redis must not hand these out again
            kill(workers["a"])
        check_round(2)
        assert set(rows(store, "SELECT worker FROM audit")) == {("b",)}
        events = instance.all_logs(finished_run(2).run_id, of_type=dg.DagsterEventType.STEP_START)
        assert [count for count in Counter(event.step_key for event in events).values() if count > 1] == [2]

        write(store, "DROP FUNCTION audit CASCADE; DROP TABLE audit")
        # Tenants are written from the totals that the workers kept.
        assert sorted(refresh(store, TENANTS).rewritten) == sorted(refresh(alone, TENANTS).rewritten) != []
        assert snapshots(store, TENANTS) == snapshots(alone, TENANTS)
        subprocess.run(documented("verify"), check=True)
        workers["b"].terminate()
        assert workers["b"].wait(PATIENCE_SECONDS) == 0


def test_a_run_fails_without_workers_and_outlives_a_worker_s_process(home, environment, monkeypatch, memsync):
    def launch(preamble=""):
        script = f"{preamble}from dagster._cli import main; main()"
        job = ["job", "execute", "-m", "memsync_pipeline.definitions", "-j", "refresh_dirty_users"]
        process = stack.enter_context(subprocess.Popen([sys.executable, "-c", script, *job], cwd=home))
        stack.callback(process.kill)
        return process

    def latest_log():
        return "\n".join(map(str, instance.all_logs(instance.get_runs(limit=1)[0].run_id)))

    for name, value in (environment | {"DAGSTER_HOME": str(home / "dagster")}).items():
        monkeypatch.setenv(name, value)
    for url, advice in (("postgresql://", "does not start with"), ("postgresql+psycopg2://", "table names clash")):
        with monkeypatch.context() as mistaken:
            mistaken.setenv("DAGSTER_POSTGRES_URL", environment["MEMSYNC_DATABASE_URL"].replace("postgresql://", url))
            assert advice in memsync("setup-cluster").stderr
    assert [memsync("setup-cluster").returncode for _ in range(2)] == [0, 0]

    with ExitStack() as stack:
        store, instance = stack.enter_context(open_store()), stack.enter_context(open_instance(home))
        ingest_rows(store, corpus.memories(40, OWNERS[:3]), IngestOptions())
        write(store, AUDIT)

        impatient = (
            "from memsync_pipeline.assets.instance import runs; runs.SILENT_SECONDS = runs.HEARTBEAT_SECONDS = 1; "
        )
        assert launch(impatient).wait(PATIENCE_SECONDS) != 0
        assert "No worker has taken this run's steps" in latest_log()

        with store.write() as gate:
            gate.run(f"SELECT pg_advisory_xact_lock({GATE})")
            worker, run = start_worker(stack, "a"), launch()
            wait_for(lambda: held_at_gate(store), "the worker to be inside a shard")
            os.kill(descendants(worker.pid)[0], signal.SIGKILL)
        assert run.wait(PATIENCE_SECONDS) == 0
        assert "Published: 3 rewritten" in latest_log()
        assert {user_id for _, user_id in dirty(store)} == {None}

        # The sensor also launches a run with no dirty user, for what a killed process left unpublished.
        assert launch().wait(PATIENCE_SECONDS) == 0
        assert "Published: 0 rewritten" in latest_log()
        assert [run.is_success for run in instance.get_runs()] == [True, True, False]
