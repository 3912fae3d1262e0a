"""PostgreSQL's triggers, like SQLite's, make a bare connection a full writer."""

import psycopg
import pytest

from tests.pipeline.builders import RISK, column, dirty, everyday

pytestmark = pytest.mark.services

INSERT = "INSERT INTO memories (tenant_id, user_id, source_id, text) VALUES ('acme', 'u1'"
ON_CONFLICT = "ON CONFLICT (tenant_id, user_id, source_id) DO"


@pytest.fixture
def bare(engine, postgres_url):
    engine.ingest(everyday(8))
    engine.refresh()
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


@pytest.mark.parametrize(
    ("statement", "live", "has_risk"),
    [
        (f"{INSERT}, 'new', '{RISK}')", 9, True),
        (f"UPDATE memories SET text = '{RISK}' WHERE source_id = 'm2'", 8, True),
        ("UPDATE memories SET importance = 0.99 WHERE source_id = 'm2'", 8, False),
        ("DELETE FROM memories WHERE source_id = 'm2'", 7, False),
        (f"{INSERT}, 'm2', '{RISK}') {ON_CONFLICT} UPDATE SET text = excluded.text", 8, True),
        ("UPDATE memories SET tenant_id = 'other' WHERE source_id = 'm2'", 7, False),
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


def test_copied_rows_count_even_with_values_that_ingest_would_refuse(engine, bare):
    with bare.cursor().copy("COPY memories (text, created_at, tags, metadata, meta) FROM STDIN") as copy:
        copy.write_row([RISK, "last spring", "a, b", "{", "["])

    assert engine.refresh().failed == 0

    assert engine.snapshot("default", "default")["risks"]


def test_a_write_that_changes_nothing_dirties_nothing(store, bare):
    bare.execute(f"{INSERT}, 'm2', 'Never stored') {ON_CONFLICT} NOTHING")
    bare.execute("UPDATE memories SET text = text")

    assert dirty(store) == set()


def test_truncate_is_refused_since_it_would_log_no_delete(bare):
    with pytest.raises(psycopg.errors.RaiseException, match="Use DELETE"):
        bare.execute("TRUNCATE memories")
