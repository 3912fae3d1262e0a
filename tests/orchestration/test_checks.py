import subprocess
import sys

import polars as pl
import pytest

from memsync_pipeline import Scope
from memsync_pipeline.operations import erasure
from memsync_pipeline.operations.monitoring import CHECKS
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.store.failures import record_failure
from tests.orchestration.pipeline import failed_checks
from tests.pipeline.builders import RISK, everyday, memory

META = {"decision": "Plant early.", "context_edges": [{"target_id": "m1", "relation": "derived_from"}]}


def damage(home, table, *changes):
    for path in (home / "warehouse").glob(f"publishes/*/{table}-*.parquet"):
        pl.read_parquet(path).with_columns(*changes).write_parquet(path)


@pytest.mark.e2e
def test_each_schema_check_fails_on_bad_rows_without_showing_them(pipeline, engine, home):
    engine.ingest([*everyday(8), memory("choice", meta=META)])
    engine.track("plants", "planting tomato seedlings", "acme")
    engine.refresh()
    damage(home, "tracker_matches", pl.lit(None, pl.Float64).alias("score"))
    damage(home, "samples", pl.lit(7.0).alias("importance"))
    damage(home, "syntheses", pl.lit(-1, pl.Int64).alias("memory_count"))
    damage(home, "insights", pl.lit("zanzibar").alias("kind"))
    damage(home, "decisions", pl.lit("zanzibar").alias("standing"))
    damage(home, "meta_edges", pl.lit("zanzibar").alias("relation"))
    damage(home, "memories", pl.lit(None, pl.String).alias("user_id"))

    result = pipeline.run("check_warehouse")

    schema_checks = [check for check in result.get_asset_check_evaluations() if check.check_name == "schema"]
    assert len(schema_checks) == 14 and not any(check.passed for check in schema_checks)
    assert "`insights.kind` fails" in failed_checks(result)["user_snapshot", "schema"].description
    assert "zanzibar" not in repr(result.all_events)


@pytest.mark.parametrize(
    ("table", "change", "failing"),
    [
        ("memories", pl.lit("someone-else").alias("user_id"), {"user"}),
        ("memories", pl.lit("globex").alias("tenant_id"), {"user", "tenant"}),
        ("memories", pl.col("memory_id") + 1000, {"user", "tenant"}),
        ("citations", pl.col("memory_id") + 1000, {"user", "tenant"}),
        ("insights", pl.col("memory_ids").list.head(0), {"user", "tenant"}),
    ],
)
def test_the_citation_check_fails_for_foreign_deleted_or_missing_memories(
    pipeline, engine, home, table, change, failing
):
    engine.ingest([*everyday(8), memory("risk", RISK)])
    engine.refresh()
    damage(home, table, change)

    result = pipeline.check(("user_snapshot", "citations"), ("tenant_snapshot", "citations"))

    assert set(failed_checks(result)) == {(f"{kind}_snapshot", "citations") for kind in failing}


def test_a_tenant_that_withholds_its_citations_passes(pipeline, engine, monkeypatch):
    engine.ingest([*everyday(8), *everyday(8, user="u2")])
    monkeypatch.setenv("MEMSYNC_MIN_USERS", "2")

    result = pipeline.run("recompute_all_tenants")

    assert engine.sql("SELECT DISTINCT len(memory_ids) FROM insights WHERE scope = 'tenant'").item() == 0
    assert result.success and not failed_checks(result)


def test_missed_minimums_warn_about_that_partition_only_while_an_analyst_holds_the_warehouse(pipeline, engine, home):
    engine.ingest([memory("deck", "We sell chairs.", content_type="pitch_deck"), *everyday(4, user="u2")])
    engine.refresh()
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, home / "warehouse.duckdb"]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        assert analyst.stdout.readline()
        deck, other = (
            pipeline.materialize("user_synthesis", scope=Scope("acme", user), checks=True) for user in ("u1", "u2")
        )

    [warning] = failed_checks(deck).values()
    assert (warning.check_name, warning.severity.value) == ("profile_minimums", "WARN")
    assert deck.success and other.success and not failed_checks(other)


def test_freshness_checks_say_what_status_says(pipeline, engine, store, memsync, monkeypatch):
    engine.ingest([*everyday(4), *everyday(4, user="u2"), *everyday(4, user="u3"), memory(1, tenant="globex")])

    assert not failed_checks(pipeline.run("check_freshness"))

    monkeypatch.setattr(erasure, "scrub_store", lambda _: sys.exit("killed"))
    memsync("erase", "--tenant", "globex", "--confirm")
    read_snapshot(store, Scope("acme", "u2"))
    with store.write() as db:
        record_failure(db, Scope("acme", "u3"), "Synthesis failed")
    monkeypatch.setenv("MEMSYNC_MAX_LAG_MINUTES", "0")
    monkeypatch.setenv("MEMSYNC_MAX_TENANT_LAG_HOURS", "0")
    monkeypatch.setenv("MEMSYNC_SOURCES", '{"crm": {"url": "sqlite:///crm.db", "query": "SELECT 1", "cursor": "id"}}')

    failed = {name: check for (_, name), check in failed_checks(pipeline.run("check_freshness")).items()}

    status = memsync("status", "--check")
    assert set(failed) == set(CHECKS) and status.returncode == 1
    assert failed["sources"].description in status.stdout + status.stderr
