import shlex
import time

import dagster as dg
import pytest

from memsync_pipeline import Scope
from memsync_pipeline.assets.instance import runs
from memsync_pipeline.pipeline.reads import read_snapshot
from tests.orchestration.pipeline import break_synthesis, failed_checks, reported, shown
from tests.pipeline.builders import RISK, column, dirty, everyday, memory


def users(*names):
    return [row for name in names for row in everyday(4, user=name)]


def add_run(pipeline, status, job="refresh_dirty_users"):
    return pipeline.instance.add_run(dg.DagsterRun(job, status=status)).run_id


def test_one_run_publishes_all_dirty_users_and_reports_up_to_the_cap(pipeline, engine, store, monkeypatch):
    monkeypatch.setenv("MEMSYNC_DAGSTER_REPORTED_PARTITIONS", "2")
    engine.ingest(users("a", "b/c", "d"))

    assert len(pipeline.tick().run_requests) == 1
    assert pipeline.instance.get_dynamic_partitions("users") == ["acme/a", "acme/b%2Fc", "acme/d"]
    result = pipeline.run("refresh_dirty_users")

    assert column(engine, "SELECT user_id FROM user_snapshots ORDER BY 1") == ["a", "b/c", "d"]
    assert list(reported(result, "user_snapshot")) == list(reported(result, "user_top_importance"))
    assert list(reported(result, "user_snapshot")) == ["acme/a", "acme/b%2Fc"]
    assert dirty(store) == {("acme", None)}
    assert not pipeline.tick().run_requests


def test_a_repeated_tick_asks_for_the_same_run_and_a_later_one_for_another(pipeline, engine):
    engine.ingest(users("a"))

    first, repeated = (pipeline.tick().run_requests[0].run_key for _ in range(2))
    add_run(pipeline, dg.DagsterRunStatus.CANCELED)

    assert first == repeated != pipeline.tick().run_requests[0].run_key


@pytest.mark.parametrize("status", ["NOT_STARTED", "STARTING", "STARTED"])
def test_no_second_run_starts_until_the_first_has_gone_silent(pipeline, engine, monkeypatch, status):
    engine.ingest(users("a"))
    run_id = add_run(pipeline, dg.DagsterRunStatus(status))

    assert "has not finished" in pipeline.tick().skip_message

    for limit in ("SILENT_SECONDS", "STARTING_SECONDS", "FIRST_RETRY_SECONDS"):
        monkeypatch.setattr(runs, limit, -1)

    assert len(pipeline.tick().run_requests) == 1
    assert pipeline.instance.get_run_by_id(run_id).is_failure


@pytest.mark.filterwarnings("ignore")
def test_a_long_step_keeps_giving_signs_of_life(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "HEARTBEAT_SECONDS", 0.01)
    with dg.DagsterInstance.local_temp(str(tmp_path)) as instance:
        run_id = instance.add_run(dg.DagsterRun("job")).run_id
        with runs.heartbeat(instance, run_id):
            first = instance.get_run_record_by_id(run_id).update_timestamp
            deadline = time.monotonic() + 60
            while instance.get_run_record_by_id(run_id).update_timestamp == first:
                assert time.monotonic() < deadline


def test_a_run_that_failed_as_a_whole_is_not_repeated_at_once(pipeline, engine, monkeypatch):
    monkeypatch.setattr(runs, "FIRST_RETRY_SECONDS", 3600)
    engine.ingest(users("a"))
    add_run(pipeline, dg.DagsterRunStatus.FAILURE)

    assert "Trying again in" in pipeline.tick().skip_message


def test_a_failing_user_is_backed_off_and_stops_nobody(pipeline, engine, monkeypatch):
    engine.ingest(users("a", "b"))
    break_synthesis(monkeypatch, "a")

    result = pipeline.run("refresh_dirty_users")

    assert column(engine, "SELECT user_id FROM user_snapshots") == ["b"]
    assert result.success and "user 'a'" in failed_checks(result)["enrichment", "failures"].description
    assert not pipeline.tick().run_requests


def test_a_snapshot_left_unpublished_gets_a_run(pipeline, engine, store):
    engine.ingest(users("a"))
    read_snapshot(store, Scope("acme", "a"))  # as by a server that is killed before it publishes

    first = pipeline.tick()

    assert not first.run_requests and pipeline.tick(cursor=first.cursor).run_requests
    pipeline.run("refresh_dirty_users")
    assert column(engine, "SELECT user_id FROM user_snapshots") == ["a"]


def test_partitions_follow_the_store_whoever_refreshed_or_erased(pipeline, engine, memsync):
    cursor = pipeline.tick().cursor
    engine.ingest(users("a", "b"))
    engine.refresh()

    tick = pipeline.tick(cursor=cursor)

    assert not tick.run_requests
    assert pipeline.instance.get_dynamic_partitions("users") == ["acme/a", "acme/b"]
    assert pipeline.instance.get_dynamic_partitions("tenants") == ["acme"]

    assert memsync("erase", "--tenant", "acme", "--user", "a", "--confirm").returncode == 0
    pipeline.tick(cursor=tick.cursor)

    assert pipeline.instance.get_dynamic_partitions("users") == ["acme/b"]


def test_the_ui_catches_up_with_a_refresh_and_a_read_that_dagster_did_not_run(pipeline, engine, monkeypatch):
    monkeypatch.setenv("MEMSYNC_DAGSTER_REPORTED_PARTITIONS", "2")
    engine.ingest(users("a"))
    pipeline.run("refresh_on_demand")
    cursor = pipeline.tick().cursor
    engine.ingest([memory("risk", RISK, user="a"), *users("O'Brien")])
    engine.snapshot("acme", "a")
    engine.refresh()

    for _ in range(2):  # three scopes, two at a time
        tick = pipeline.tick(cursor=cursor)
        cursor = tick.cursor
        assert not tick.run_requests

    instance = pipeline.instance
    assert shown(instance, "user_snapshot", "acme/a")["version"] == 2
    assert shown(instance, "tenant_snapshot", "acme")["version"] == 2
    assert shown(instance, "user_most_recent", "acme/O%27Brien")["dagster/row_count"] == 4
    command = shown(instance, "user_snapshot", "acme/O%27Brien")["read_it_with"]
    assert shlex.split(command) == ["memsync", "show", "--tenant=acme", "--user=O'Brien"]
    assert pipeline.tick(cursor=cursor).skip_message == "No user is due."


@pytest.mark.e2e
def test_more_partitions_than_one_statement_holds_are_registered(pipeline, store):
    with store.write() as db:
        db.insert("memories", ("user_id", "text"), ((f"u{n}", "Hello") for n in range(33_000)))

    assert len(pipeline.tick().run_requests) == 1
    assert len(pipeline.instance.get_dynamic_partitions("users")) == 33_000


def test_the_daily_run_recomputes_every_tenant_even_a_clean_one(pipeline, scheduler, engine):
    engine.ingest(everyday(4))
    engine.refresh()
    [before] = column(engine, "SELECT computed_at FROM tenant_snapshots")
    engine.ingest([memory("new", tenant="globex")])

    assert len(scheduler.schedule_tick("daily_tenants").run_requests) == 1
    result = pipeline.run("recompute_all_tenants")

    assert set(reported(result, "tenant_snapshot")) == {"acme", "globex"}
    assert column(engine, "SELECT computed_at FROM tenant_snapshots WHERE tenant_id = 'acme'")[0] > before
    add_run(scheduler, dg.DagsterRunStatus.STARTED, "recompute_all_tenants")
    assert not scheduler.schedule_tick("daily_tenants").run_requests
