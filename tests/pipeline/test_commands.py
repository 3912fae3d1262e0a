"""`refresh`, `show` and `sql` keep the contract."""

import csv
import io
import json
from importlib.metadata import version

import polars as pl
import pytest

from tests.pipeline.builders import RISK, dirty, everyday, memory


@pytest.fixture(autouse=True)
def loaded(engine):
    engine.ingest([*everyday(8), memory("=1+1", f"\x1b[2J{RISK}", user="u2"), *everyday(4, tenant="other")])


def test_refresh_counts_what_it_did_within_the_named_scope(memsync, store):
    assert json.loads(memsync("refresh", "--tenant", "acme", "--user", "u1", "--json").stdout) == {
        "rewritten": 1,
        "advanced": 0,
        "failed": 0,
    }
    assert json.loads(memsync("refresh", "--tenant", "acme", "--json").stdout)["rewritten"] == 2
    assert dirty(store) == {("other", "u1"), ("other", None)}


def test_a_dry_run_writes_no_snapshot(memsync):
    assert json.loads(memsync("refresh", "--dry-run", "--json").stdout)["to_synthesise"] == 5
    assert {(row["version"], row["dirty"]) for row in json.loads(memsync("show", "--json").stdout)} == {(0, True)}


def test_show_recomputes_publishes_and_keeps_control_characters_off_the_terminal(memsync, engine):
    shown = memsync("show", "--tenant", "acme", "--user", "u2").stdout

    assert "RISKS" in shown and "supplier contract" in shown and "\x1b" not in shown
    assert engine.sql("SELECT user_id FROM user_snapshots").rows() == [("u2",)]
    assert json.loads(memsync("show", "--tenant", "acme", "--json").stdout) == engine.snapshot("acme")


@pytest.mark.parametrize("command", ["show", "refresh"])
def test_an_unknown_scope_is_an_error_that_says_what_to_do(memsync, command):
    result = memsync(command, "--tenant", "acme", "--user", "nobody")

    assert (result.returncode, result.stdout) == (1, "")
    assert "'nobody'" in result.stderr and "memsync show" in result.stderr


def test_sql_gives_the_same_rows_in_every_format_and_no_formula(memsync, tmp_path):
    memsync("refresh")
    query = "SELECT source_id, created_at, -1 AS n FROM memories WHERE user_id = 'u2'"
    row = {"source_id": "=1+1", "created_at": "2026-01-05T09:00:00Z", "n": -1}

    assert json.loads(memsync("sql", query, "--json").stdout) == [row]
    assert list(csv.DictReader(io.StringIO(memsync("sql", query, "--csv").stdout))) == [
        row | {"source_id": "'=1+1", "n": "-1"}
    ]
    assert "=1+1" in memsync("sql", query).stdout
    assert "user_snapshots" in memsync("sql", "SHOW TABLES").stdout
    memsync("sql", query, "--out", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["source_id"].to_list() == ["=1+1"]
    assert memsync("sql", query, "--out", tmp_path / "out.txt").returncode == 2


@pytest.mark.parametrize(("text", "named"), [("top_k = 0", "top_k"), ("topk = 5", "no such setting"), ("=", "TOML")])
def test_bad_settings_name_the_file_and_the_setting(memsync, home, text, named):
    (home / "memsync.toml").write_text(text)

    result = memsync("show")

    assert result.returncode == 1 and named in result.stderr and "memsync.toml" in result.stderr


def test_version_prints_that_of_the_installed_package(memsync):
    ran = memsync("--version")

    assert (ran.returncode, ran.stdout) == (0, f"{version('memsync-pipeline')}\n")


def test_a_risk_of_no_stated_kind_is_not_called_personal(engine):
    engine.ingest([memory("renewal", "The renewal is at risk.")])

    [risk] = engine.snapshot("acme", "u1")["risks"]

    assert "renewal" in risk["title"].lower() and risk["category"] != "personal"
