import json
import sqlite3
from contextlib import closing

import dagster as dg
import pytest

from memsync_pipeline import Scope, build_definitions
from memsync_pipeline.resources import SynthesiserResource
from memsync_pipeline.why.journal import store_entry
from tests.orchestration.pipeline import Pipeline, failure_message, reported
from tests.pipeline.builders import column, dirty, everyday
from tests.synthesis.llm.conftest import stub  # noqa: F401


def test_the_pull_schedule_runs_only_with_a_source_and_loads_it(pipeline, scheduler, store, home):
    assert "no source" in scheduler.schedule_tick("regular_pull").skip_message
    with closing(sqlite3.connect(home / "crm.db")) as crm:
        crm.executescript("CREATE TABLE notes (id INTEGER, text TEXT); INSERT INTO notes VALUES (1, 'Call the baker')")
    (home / "memsync.toml").write_text(
        '[sources.crm]\nurl = "sqlite:///crm.db"\nquery = "SELECT * FROM notes"\ncursor = "id"'
    )

    assert scheduler.schedule_tick("regular_pull").run_requests
    assert reported(pipeline.run("pull_sources"), "sql_sources")[None]["added"] == 1


def test_the_export_schedule_runs_only_with_somewhere_to_write(pipeline, scheduler, engine, tmp_path, monkeypatch):
    assert "export_to" in scheduler.schedule_tick("daily_export").skip_message
    monkeypatch.setenv("MEMSYNC_EXPORT_TO", str(tmp_path / "tables"))
    engine.ingest([{"text": "Call the baker"}])
    engine.refresh()

    assert scheduler.schedule_tick("daily_export").run_requests
    assert reported(pipeline.run("export_tables"), "table_export")[None]["rows"]["memories"] == 1
    assert (tmp_path / "tables/latest/memories/part-0.parquet").exists()


def test_the_inbox_sensor_loads_good_files_once_and_names_a_bad_one(pipeline, store, home, monkeypatch):
    (home / "inbox").mkdir()
    (home / "inbox" / "export.jsonl").write_text("".join(json.dumps(row) + "\n" for row in everyday(4)))
    (home / "inbox" / "broken.parquet").write_text("PAR1 and then nothing")
    monkeypatch.setenv("MEMSYNC_INBOX_SETTLE_SECONDS", "3600")
    assert not pipeline.tick("inbox_files").run_requests
    monkeypatch.setenv("MEMSYNC_INBOX_SETTLE_SECONDS", "0")

    assert len(pipeline.tick("inbox_files").run_requests) == 1
    assert "broken.parquet" in failure_message(pipeline.run("load_inbox"))

    assert ("acme", "u1") in dirty(store)
    assert "No new" in pipeline.tick("inbox_files").skip_message


def test_the_scheduled_dream_tick_makes_memories_that_wake_the_sensor(pipeline, scheduler, store):
    for text in ("We compared three hosting quotes today.", "The cheapest hosting quote has no standby."):
        store_entry(store, Scope("acme", "u1"), {"session_id": "s1", "text": text})

    assert scheduler.schedule_tick("daily_dream_tick").run_requests
    assert reported(pipeline.run("run_dream_tick"), "dream_tick")[None]["raw_records_processed"] == 2
    assert pipeline.tick().run_requests


def test_compaction_merges_files_and_prunes_only_our_old_runs_in_a_shared_instance(pipeline, engine, monkeypatch):
    for start in range(3):
        engine.ingest(everyday(1, start=start))
        engine.refresh()
    ours, theirs = (
        pipeline.instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.SUCCESS)).run_id
        for job in ("refresh_dirty_users", "their_job")
    )
    monkeypatch.setenv("MEMSYNC_LOG_DAYS", "0")

    result = pipeline.materialize("compaction", "search_index")

    counts = reported(result, "compaction")[None]
    assert counts["files_after"] < counts["files_before"]
    assert reported(result, "search_index")[None]["changes"] == 3
    assert pipeline.instance.has_run(theirs) and not pipeline.instance.has_run(ours)


@pytest.mark.first_pass
def test_maintenance_prunes_our_old_reports_and_nobody_else_s(scheduler, engine, monkeypatch):
    def counts():
        return [len(instance.fetch_materializations(dg.AssetKey(name), 9).records) for name in ("user_snapshot", "own")]

    instance = scheduler.instance
    engine.ingest(everyday(2))
    engine.refresh()
    scheduler.tick()
    instance.report_runless_asset_event(dg.AssetMaterialization("own"))
    scheduler.materialize("compaction")
    assert counts() == [1, 1]

    monkeypatch.setenv("MEMSYNC_LOG_DAYS", "0")
    scheduler.materialize("compaction")
    assert counts() == [0, 1] and len(instance.all_logs("")) == 1

    scheduler.tick()
    assert counts() == [1, 1]


def test_the_synthesiser_resource_calls_the_model_with_its_own_key(stub, engine, instance, monkeypatch):  # noqa: F811
    engine.ingest(everyday(4))
    monkeypatch.setenv("TEAM_KEY", "not-a-real-key")
    resources = {"synthesiser": SynthesiserResource(api_key=dg.EnvVar("TEAM_KEY"))}

    result = Pipeline(instance, build_definitions((), resources=resources)).run("refresh_dirty_users")

    assert {request.headers["authorization"] for request in stub.requests} == {"Bearer not-a-real-key"}
    assert column(engine, "SELECT synthesiser FROM user_snapshots") == ["llm:stub"]
    assert reported(result, "user_synthesis")["acme/u1"]["prompt_tokens"] == 700 * len(stub.requests)


def test_the_daily_job_brings_in_the_recalls_of_a_user_who_only_reads(pipeline, engine):
    engine.ingest(everyday(8))
    engine.refresh()
    recalls = [{"source_id": "m1", "at": f"2026-02-{day:02}"} for day in range(1, 23)]
    engine.ingest(recalls, kind="recalls", tenant="acme", user="u1")

    assert pipeline.run("recompute_all_tenants").success

    assert "three weeks" in engine.sql("SELECT summary FROM user_snapshots").item()
