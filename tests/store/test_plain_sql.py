"""Triggers, not our code, log changes: a bare connection to either database is a full writer."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.pipeline.builders import RISK, column, dirty, everyday

pytestmark = pytest.mark.first_pass
sqlite, postgresql = pytest.mark.sqlite_only, pytest.mark.services

INSERT = "INTO memories (tenant_id, user_id, source_id, text) VALUES ('acme', 'u1'"
BY_NUMBER = "REPLACE INTO memories (memory_id, tenant_id, user_id, text) VALUES (3"
ON_CONFLICT = "ON CONFLICT (tenant_id, user_id, source_id) DO"


@pytest.fixture
def bare(engine, store, home):
    engine.ingest(everyday(8))
    engine.refresh()
    if url := store.settings.database_url:
        connection = psycopg.connect(url.get_secret_value(), autocommit=True)
    else:
        connection = sqlite3.connect(home / "store.sqlite", isolation_level=None)
    with closing(connection):
        yield connection


@pytest.mark.parametrize(
    ("statement", "live", "has_risk"),
    [
        (f"INSERT {INSERT}, 'new', '{RISK}')", 9, True),
        (f"UPDATE memories SET text = '{RISK}' WHERE source_id = 'm2'", 8, True),
        ("UPDATE memories SET importance = 0.99 WHERE source_id = 'm2'", 8, False),
        ("DELETE FROM memories WHERE source_id = 'm2'", 7, False),
        (f"INSERT {INSERT}, 'm2', '{RISK}') {ON_CONFLICT} UPDATE SET text = excluded.text", 8, True),
        ("UPDATE memories SET tenant_id = 'other' WHERE source_id = 'm2'", 7, False),
        pytest.param(f"REPLACE {INSERT}, 'm2', '{RISK}')", 8, True, marks=sqlite),
        pytest.param(f"{BY_NUMBER}, 'acme', 'u1', '{RISK}')", 8, True, marks=sqlite),
        pytest.param(f"{BY_NUMBER}, 'other', 'u9', 'Taken')", 7, False, marks=sqlite),
        pytest.param("UPDATE OR REPLACE memories SET source_id = 'm2' WHERE source_id = 'm3'", 7, False, marks=sqlite),
    ],
)
def test_a_plain_write_dirties_and_reaches_the_snapshot(engine, store, bare, statement, live, has_risk):
    bare.execute(statement)
    assert dirty(store) >= {("acme", "u1"), ("acme", None)}

    engine.refresh()

    snapshot = engine.snapshot("acme", "u1")
    assert (snapshot["memory_count"], bool(snapshot["risks"])) == (live, has_risk)
    owners = "SELECT memory_id, tenant_id, source_id FROM memories ORDER BY 1"
    assert engine.sql(owners).rows() == bare.execute(owners).fetchall()
    assert (0.99 in column(engine, "SELECT importance FROM samples")) == ("0.99" in statement)
    assert dirty(store) == set()


@postgresql
def test_copied_rows_count_even_with_values_that_ingest_would_refuse(engine, bare):
    with bare.cursor().copy("COPY memories (text, created_at, tags, metadata, meta) FROM STDIN") as copy:
        copy.write_row([RISK, "last spring", "a, b", "{", "["])

    assert engine.refresh().failed == 0

    assert engine.snapshot("default", "default")["risks"]


@postgresql
def test_a_write_that_changes_nothing_dirties_nothing(store, bare):
    bare.execute(f"INSERT {INSERT}, 'm2', 'Never stored') {ON_CONFLICT} NOTHING")
    bare.execute("UPDATE memories SET text = text")

    assert dirty(store) == set()


@postgresql
def test_truncate_is_refused_since_it_would_log_no_delete(bare):
    with pytest.raises(psycopg.errors.RaiseException, match="Use DELETE"):
        bare.execute("TRUNCATE memories")


@sqlite
def test_an_ignored_insert_changes_no_snapshot(engine, bare):
    before = engine.snapshot("acme", "u1")

    bare.execute(f"INSERT OR IGNORE {INSERT}, 'm2', 'Never stored')")

    assert engine.snapshot("acme", "u1") == before


@sqlite
def test_values_that_ingest_would_refuse_do_not_stop_a_refresh(engine, bare):
    bare.execute(
        "INSERT INTO memories (text, created_at, tags, metadata, meta) VALUES (?, 'last spring', 'a, b', '{', '[')",
        [RISK],
    )

    assert engine.refresh().failed == 0

    assert "supplier" in json.dumps(engine.snapshot("default", "default")["risks"])
    assert column(engine, "SELECT count(metadata ->> 'segment') FROM memories") == [0]


@sqlite
def test_bytes_and_text_that_is_not_utf8_do_not_stop_a_refresh(engine, bare):
    bare.execute("INSERT INTO memories (text) VALUES (CAST(? AS TEXT))", ["Met at the café".encode("latin-1")])
    bare.execute("INSERT INTO memories (text, tags, metadata) VALUES (?, ?, ?)", [RISK.encode(), b'["a"]', b'{"n":1}'])

    assert engine.refresh().failed == 0

    snapshot = engine.snapshot("default", "default")
    assert snapshot["memory_count"] == 2 and snapshot["risks"]
    assert column(engine, "SELECT metadata FROM memories WHERE tags = ['a']") == ['{"n":1}']
