"""Promise 7, and the views of the contract."""

import subprocess
import sys

import duckdb
import pytest

from memsync_pipeline import Engine, InvalidInput
from memsync_pipeline.warehouse.catalog import VIEWS
from tests.pipeline.builders import RISK, column, everyday, memory

CONTRACT = """user_snapshots tenant_snapshots snapshot_history insights citations insight_changes samples syntheses
    memories topics topic_activity decisions meta_edges meta_coverage"""

ANALYST = """
import duckdb, sys
db = duckdb.connect(sys.argv[1])
print(flush=True)
seen = 0
while seen < 7:
    seen, *others = db.sql('''SELECT (SELECT version FROM user_snapshots), (SELECT max(version) FROM insights),
        (SELECT count(*) - 7 FROM memories), (SELECT max(version) FROM snapshot_history)''').fetchall()[0]
    assert others == [seen] * 3, (seen, others)
"""


@pytest.mark.first_pass
def test_an_analyst_with_the_file_open_sees_each_publish_whole_and_blocks_none(engine, home):
    engine.ingest(everyday(8))
    engine.refresh()
    with subprocess.Popen(
        [sys.executable, "-c", ANALYST, home / "warehouse.duckdb"], stdout=subprocess.PIPE
    ) as analyst:
        try:
            analyst.stdout.readline()
            for n in range(6):
                engine.ingest([memory(f"risk{n}", f"{RISK} Case {n}.")])
                engine.refresh()

            assert column(engine, "SELECT version FROM user_snapshots") == [7]
            assert analyst.wait(timeout=120) == 0
        finally:
            analyst.kill()


def test_a_transaction_keeps_seeing_the_publish_that_it_began_with(engine, home):
    engine.ingest(everyday(8))
    engine.refresh()
    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as analyst:
        analyst.execute("BEGIN")
        count = "SELECT count(*) FROM memories"
        assert analyst.sql(count).fetchall() == [(8,)]
        engine.ingest([memory("new", RISK)])
        engine.refresh()

        assert analyst.sql(count).fetchall() == [(8,)]
        analyst.execute("COMMIT")
        assert analyst.sql(count).fetchall() == [(9,)]


def test_every_view_matches_its_schema_and_every_column_has_a_comment(engine, home):
    engine.ingest([*everyday(40, tags=["a"], metadata={"segment": "smb"}), memory("risk", RISK, user="u2")])
    engine.refresh()

    for view in VIEWS:
        view.schema.validate(engine.sql(f"FROM {view.name}"))
    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as analyst:
        columns = analyst.sql(
            "SELECT table_name, column_name, comment FROM duckdb_columns() WHERE NOT internal"
        ).fetchall()
    assert {view for view, name, _ in columns if name == "tenant_id"} >= set(CONTRACT.split())
    assert all(comment for _, _, comment in columns)
    assert column(engine, "SELECT count(*) FROM memories WHERE (metadata ->> 'segment') = 'smb'") == [40]
    assert engine.sql("SELECT scope, sum(memory_count)::INT FROM topic_activity GROUP BY 1 ORDER BY 1").rows() == [
        ("tenant", 41),
        ("user", 41),
    ]


def test_any_command_repairs_the_views_after_the_folder_moves(home, memsync, monkeypatch):
    with Engine() as engine:
        engine.ingest(everyday(8))
        engine.refresh()
    moved = home.rename(home.with_name("O'Brien's [old] {data} *"))
    monkeypatch.setenv("MEMSYNC_HOME", str(moved))

    assert memsync("show").returncode == 0

    with duckdb.connect(moved / "warehouse.duckdb", read_only=True) as analyst:
        assert analyst.sql("SELECT count(*) FROM memories").fetchall() == [(8,)]


def test_a_lost_warehouse_is_published_again_from_the_store(engine, home):
    engine.ingest(everyday(8))
    engine.refresh()

    (home / "warehouse").rename(home / "lost")

    assert column(engine, "SELECT memory_count FROM user_snapshots") == [8]


@pytest.mark.services
def test_a_second_home_on_the_same_database_does_not_take_this_ones_publishes(engine, tmp_path, postgres_url):
    engine.ingest(everyday(8))
    engine.refresh()
    with Engine(tmp_path / "stray") as stray:
        stray.ingest([memory("new", RISK)])
        stray.refresh()

    engine.refresh()

    assert column(engine, "SELECT memory_count FROM user_snapshots") == [9]


def test_a_pivot_is_a_query(engine):
    engine.ingest(everyday(8))
    engine.refresh()

    assert engine.sql("PIVOT memories ON user_id USING count(*) GROUP BY tenant_id").rows() == [("acme", 8)]


@pytest.mark.parametrize(
    ("query", "message"),
    [("FROM snapshots", "user_snapshots"), ("DROP VIEW insights", "read-only"), ("SELEC 1", "syntax error")],
)
def test_a_bad_query_is_explained(engine, query, message):
    with pytest.raises(InvalidInput, match=message):
        engine.sql(query)
