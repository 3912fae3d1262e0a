import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from memsync_pipeline.assets.instance import open_instance
from tests.orchestration.pipeline import files_with
from tests.orchestration.services import dagster_ui, descendants, graphql, is_running, wait_for
from tests.pipeline.builders import column, everyday, memory

SECRET = "The zanzibar contract is at serious risk, and we may miss the launch deadline."
STATES = """{ repositoriesOrError { ... on RepositoryConnection { nodes {
    sensors { state: sensorState { status } } schedules { state: scheduleState { status } } } } } }"""


def statuses(url):
    [repository] = graphql(url, STATES)["repositoriesOrError"]["nodes"]
    return [entry["state"]["status"] for entry in repository["sensors"] + repository["schedules"]]


@pytest.mark.e2e
def test_the_sensors_run_publishes_to_an_analyst_and_a_killed_run_is_taken_over(engine, store, home, tmp_path):
    engine.ingest(everyday(8))
    engine.refresh()

    def runs():
        return [run.status for run in instance.get_runs(dg.RunsFilter(job_name="refresh_dirty_users"), ascending=True)]

    def step_start():
        for run_id in instance.get_run_ids(dg.RunsFilter(job_name="refresh_dirty_users")):
            return instance.all_logs(run_id, dg.DagsterEventType.STEP_START)

    with (
        duckdb.connect(home / "warehouse.duckdb") as analyst,
        (tmp_path / "log").open("w") as log,
        dagster_ui(tmp_path, stderr=log, MEMSYNC_SENSOR_SECONDS="2", MEMSYNC_LOG_FORMAT="json") as (url, ui),
        open_instance(home) as instance,
    ):
        assert set(statuses(url)) == {"RUNNING"}
        with store.lock("tenant", "acme"):  # holds the first run in mid-step
            engine.ingest([memory("new", SECRET)])
            worker = wait_for(step_start, "the sensor's run")[0].dagster_event.pid
            assert runs() == [dg.DagsterRunStatus.STARTED] and worker in descendants(ui.pid)
            os.kill(worker, signal.SIGKILL)

        wait_for(lambda: dg.DagsterRunStatus.SUCCESS in runs(), "the next run")

        assert runs() == [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.SUCCESS]
        [(version, summary)] = analyst.sql("SELECT version, summary FROM user_snapshots").fetchall()
        assert version == 2 and "zanzibar" in summary
        assert instance.get_materialized_partitions(dg.AssetKey("user_snapshot")) == {"acme/u1"}
        assert not instance.telemetry_enabled
        children = descendants(ui.pid)

    assert ui.returncode == 0 and not any(map(is_running, children))
    assert files_with("zanzibar", home / "dagster") == []
    logged = str([json.loads(line) for line in (tmp_path / "log").read_text().splitlines()])
    assert "Published: 1 rewritten" in logged and "zanzibar" not in logged


@pytest.mark.e2e
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(home, tmp_path, ending):
    with dagster_ui(tmp_path) as (_, ui):
        children = descendants(ui.pid)
        ui.send_signal(ending)

        assert len(children) > 3
        wait_for(lambda: not any(map(is_running, children)), "the children to end")


@pytest.mark.e2e
def test_dagster_dev_loads_the_checkouts_workspace(home, tmp_path):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(Path(__file__).parents[2] / name, tmp_path)

    with dagster_ui(tmp_path, [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"]) as (url, _):
        assert set(statuses(url)) == {"RUNNING"}


@pytest.mark.e2e
def test_under_dg_dev_the_daily_schedules_own_tick_recomputes_a_clean_tenant(engine, home, monkeypatch):
    engine.ingest(everyday(8))
    engine.refresh()
    [before] = column(engine, "SELECT computed_at FROM tenant_snapshots")
    monkeypatch.setenv("DAGSTER_HOME", str(home / "dagster"))
    checkout, command = Path(__file__).parents[2], Path(sys.executable).with_name("dg")
    scheduled = dg.RunsFilter(tags={"dagster/schedule_name": "daily_tenants"})

    with open_instance(home) as instance:
        subprocess.run([command, "check", "defs"], cwd=checkout, check=True)
        with dagster_ui(checkout, [command, "dev"], MEMSYNC_TENANT_CRON="* * * * *"):
            runs = wait_for(lambda: [run for run in instance.get_runs(scheduled) if run.is_finished], "the tick's run")

    assert (runs[-1].job_name, runs[-1].is_success) == ("recompute_all_tenants", True)
    assert column(engine, "SELECT computed_at FROM tenant_snapshots")[0] > before


def test_a_port_in_use_is_reported_before_anything_starts(memsync):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = memsync("ui", "--port", taken.getsockname()[1])

    assert result.returncode == 1 and "Choose another --host or --port" in result.stderr
