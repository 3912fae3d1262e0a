"""A refresh that is spread over processes."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.enrich import ahead
from memsync_pipeline.pipeline import refresh
from tests.pipeline.builders import RISK, content, everyday, memory


@pytest.mark.e2e
def test_worker_processes_write_the_same_snapshots_as_one_process(home, monkeypatch):
    for name, size in (("PARALLEL_SCOPES", 1), ("PARALLEL_CHANGES", 1), ("SCOPES_PER_TRANSACTION", 2)):
        monkeypatch.setattr(refresh, name, size)
    with Engine(workers=2) as engine:
        for tenant in "abc":
            engine.ingest([*everyday(20, tenant=tenant), memory("risk", RISK, tenant=tenant, user="u2")])
        with monkeypatch.context() as here:
            here.setattr(Future, "cancel", lambda _: False)  # or this process would be done before the others start
            # Any stage that ran in this process would now fail.
            here.setattr(refresh, "synthesise", None)
            here.setattr("memsync_pipeline.enrich.apply_changes", None)
            assert engine.refresh().rewritten == 9
        spread = [content(engine.snapshot(*scope)) for scope in engine.scopes()]

    with Engine(workers=1) as engine:
        engine.refresh(full=True)
        assert [content(engine.snapshot(*scope)) for scope in engine.scopes()] == spread


@pytest.mark.e2e
def test_a_worker_reads_the_signals_of_one_large_tenant(home, monkeypatch):
    monkeypatch.setattr(refresh, "PARALLEL_CHANGES", 5)
    monkeypatch.setattr("memsync_pipeline.enrich.READ_AHEAD", 5)
    monkeypatch.setattr(Future, "cancel", lambda _: False)
    monkeypatch.setattr("memsync_pipeline.enrich.signals.read_sentences", None)
    with Engine(workers=2) as engine:
        engine.ingest([*everyday(20), memory("risk", RISK)])

        assert engine.refresh().failed == 0
        assert engine.sql("SELECT source_id FROM memories WHERE risk_kind IS NOT NULL").item() == "risk"


def refresh_many(home):
    with Engine(home, workers=2) as engine:
        engine.ingest(everyday(refresh.PARALLEL_CHANGES))
        return engine.refresh().rewritten


@pytest.mark.e2e
@pytest.mark.first_pass
@pytest.mark.sqlite_only
def test_a_large_refresh_runs_in_another_programs_pool_of_processes(home):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(refresh_many, [home]) == 2


def test_a_user_writes_and_reads_while_the_models_read_their_tenants_backlog(home, monkeypatch):
    monkeypatch.setattr("memsync_pipeline.enrich.READ_AHEAD", 10)
    infer, seen = ahead.infer, []

    def meanwhile():
        engine.ingest([memory("late", RISK, user="u2")])
        count = engine.snapshot("acme", "u2")["memory_count"]
        engine.ingest([memory("m0", RISK)])
        return count

    def slowly(memories, settings):
        if not seen:
            seen.append(other.submit(meanwhile).result(timeout=30))
        return infer(memories, settings)

    monkeypatch.setattr(ahead, "infer", slowly)
    with Engine(workers=1) as engine, ThreadPoolExecutor(1) as other:
        engine.ingest([*everyday(20), memory("early", user="u2")])
        engine.refresh()

        assert seen == [2]
        risks = engine.sql("SELECT source_id FROM memories WHERE risk_kind IS NOT NULL ORDER BY 1")
        assert risks["source_id"].to_list() == ["late", "m0"]
        assert engine.sql("SELECT count(*) FROM memories").item() == 22


KILLED_PARENT = """
import os, signal, time
from memsync_pipeline.pipeline.workers import Workers
from memsync_pipeline.store import open_store

store = open_store(workers=2)
workers, busy = Workers(store), store.settings.home / "busy"
workers.start()
workers.run(lambda store, path: (path.touch(), time.sleep(90)), [busy])
while not busy.exists():
    time.sleep(0.1)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.e2e
def test_busy_workers_leave_when_their_parent_is_killed(home):
    # The workers inherit the pipes, so this returns only once they have all left.
    ended = subprocess.run([sys.executable, "-c", KILLED_PARENT], capture_output=True, timeout=60)

    assert ended.returncode == -signal.SIGKILL
