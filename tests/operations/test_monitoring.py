import json
import logging
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest

from memsync_pipeline.model import times
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.logs import configure_logging
from memsync_pipeline.pipeline.refresh import refresh, refresh_scopes
from memsync_pipeline.settings import load_settings
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from tests.pipeline.builders import everyday, memory, write


def ago(**length):
    return times.to_stored(times.now() - timedelta(**length))


@pytest.fixture
def failing_checks(memsync):
    def run(*arguments):
        result = memsync("status", "--check", "--json", *arguments)
        checks = [problem["check"] for problem in json.loads(result.stdout)["problems"]]
        assert result.returncode == int(bool(checks))
        return checks

    return run


def test_status_counts_what_is_stored_dirty_and_rejected(engine, memsync):
    engine.ingest([*everyday(2), *everyday(1, user="u2"), *everyday(1, tenant="acme-corp"), memory("x", importance=9)])
    engine.refresh("acme", "u1")

    report = json.loads(memsync("status", "--json").stdout)

    expected = {"memories": 4, "tenants": 2, "users": 3, "dirty_users": 2, "dirty_tenants": 2, "rejected_rows": 1}
    assert {name: report[name] for name in expected} == expected
    assert "Dirty users        2" in memsync("status").stdout


def test_an_old_dirty_flag_fails_the_check_and_tenants_can_have_their_own_limit(store, engine, memsync, failing_checks):
    engine.ingest(everyday(2))
    write(store, "UPDATE changes SET logged_at = :then", then=ago(hours=2))

    assert failing_checks("--max-lag", "1h") == ["user_lag", "tenant_lag"]
    assert (failing_checks(), failing_checks("--max-lag", "2h30m")) == (["user_lag"], [])
    assert memsync("status").returncode == 0
    engine.refresh("acme", "u1")
    assert failing_checks("--max-lag", "1h") == ["tenant_lag"]
    assert failing_checks("--max-lag", "1h", "--max-tenant-lag", "26h") == failing_checks() == []
    write(store, "UPDATE scopes SET dirty_since = :then WHERE user_id = ''", then=ago(hours=27))
    assert failing_checks() == ["tenant_lag"]


def test_a_failing_scope_fails_the_check_until_it_recovers(store, engine, memsync, failing_checks):
    class Broken:
        concurrency = 1

        def synthesise(self, evidence):
            raise ValueError(evidence.memories[0].text)

    engine.ingest([memory("m", "A private sentence.")])
    refresh(store, synthesiser=Broken())

    assert failing_checks() == ["failures"]
    assert "private" not in memsync("status").stdout
    engine.refresh()
    assert failing_checks() == []


def test_a_snapshot_that_never_reached_the_warehouse_fails_the_check(store, engine, failing_checks):
    engine.ingest(everyday(2))
    refresh_scopes(store, [Scope("acme", "u1")], open_synthesiser(store))
    write(store, "UPDATE snapshots SET computed_at = :then", then=ago(hours=2))

    assert failing_checks() == ["publishing"]
    engine.refresh()
    assert failing_checks() == []


def test_a_source_that_is_unpulled_quiet_or_broken_fails_the_check(store, home, memsync, failing_checks):
    with closing(sqlite3.connect(home / "notes.db")) as source:
        source.executescript("CREATE TABLE notes (id, text); INSERT INTO notes VALUES (1, 'Planted roses')")
    (home / "memsync.toml").write_text(
        '[sources.notes]\nurl = "sqlite:///notes.db"\nquery = "SELECT * FROM notes"\ncursor = "id"\nquiet_hours = 6\n'
    )
    assert failing_checks() == ["sources"]
    memsync("pull")
    assert failing_checks() == []

    write(store, "UPDATE source_cursors SET delivered_at = :then", then=ago(hours=7))
    assert failing_checks() == ["sources"]
    assert "has delivered nothing since" in memsync("status").stdout
    (home / "notes.db").unlink()
    memsync("pull")
    assert "failed its last pull" in memsync("status").stdout


@pytest.mark.parametrize("lag", ["soon", "5", "-1h", ""])
def test_a_lag_without_a_known_unit_is_bad_usage(lag, memsync):
    assert memsync("status", "--check", f"--max-lag={lag}").returncode == 2


@pytest.mark.e2e
def test_status_loads_no_heavy_library(store):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "memsync_pipeline", "status"], capture_output=True, text=True
    )

    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert ran.returncode == 0 and "sqlalchemy" in imported
    assert not imported & {"dagster", "duckdb", "openai", "pandera", "polars"}


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_a_log_entry_is_one_line_without_an_errors_message(log_format, home, capsys):
    configure_logging(load_settings(log_format=log_format))
    try:
        raise ValueError("A private sentence.")
    except ValueError:
        logging.getLogger("memsync_pipeline.test").exception("Failed for %s", "u1\nERROR forged", extra={"rows": 3})

    [line] = capsys.readouterr().err.splitlines()
    assert "ValueError" in line and "private" not in line
    if log_format == "json":
        assert json.loads(line).items() >= {"level": "error", "rows": 3, "logger": "memsync_pipeline.test"}.items()
