import hashlib
import json
from datetime import timedelta

import duckdb
import pytest

from memsync_pipeline import Engine
from memsync_pipeline.model import times
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.pipeline.partial import compact
from memsync_pipeline.warehouse.layout import Layout
from tests.operations.planted import WORD, tables_with
from tests.pipeline.builders import RISK, column, content, day, everyday, forget, memory, write

VERSIONS = "SELECT version FROM snapshot_history WHERE tenant_id = 'acme' AND user_id = 'u1' ORDER BY version"


def add_versions(engine, numbers):
    for n in numbers:
        engine.ingest([memory(f"r{n}", f"{RISK} Case {n}.", topic="supplier", created_at=day(n % 300))])
        engine.refresh()


def files(home):
    return sorted(home.glob("warehouse/**/*.parquet"))


@pytest.mark.e2e
def test_compaction_changes_no_view_and_does_nothing_the_second_time(store, engine, home):
    add_versions(engine, range(4))
    forget(store, "r0")
    engine.refresh()
    views = column(engine, "SELECT view_name FROM duckdb_views() WHERE NOT internal")

    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as analyst:
        before = [analyst.sql(f"FROM {view} ORDER BY ALL").pl().rows() for view in views]
        counts = compact(store)
        assert [analyst.sql(f"FROM {view} ORDER BY ALL").pl().rows() for view in views] == before

    assert counts["files_after"] < counts["files_before"]
    compacted = files(home)
    compact(store)
    assert files(home) == compacted


@pytest.mark.e2e
def test_retention_keeps_a_version_for_its_days_after_it_was_replaced(store, engine, memsync, monkeypatch):
    add_versions(engine, range(4))
    long_ago = times.to_stored(times.now() - timedelta(days=91))
    write(store, "UPDATE snapshots SET computed_at = :then WHERE version <= 2", then=long_ago)

    memsync("compact")
    assert column(engine, VERSIONS) == [2, 3, 4]
    monkeypatch.setenv("MEMSYNC_HISTORY_VERSIONS", "2")
    memsync("compact")
    assert column(engine, VERSIONS) == [3, 4]
    assert 1 in column(engine, "SELECT version FROM insight_changes")


def test_nothing_of_a_deleted_memory_outlasts_retention(store, engine, memsync, monkeypatch):
    engine.ingest(
        [memory("secret", f"{RISK} Blame {WORD}.", topic=WORD), memory("bad", WORD, importance=9), *everyday(3)]
    )
    engine.recall(WORD, "acme", "u1")
    engine.refresh()
    forget(store, "secret")
    engine.refresh()
    current = engine.snapshot("acme", "u1")
    assert tables_with(store, WORD) >= {"snapshots", "topics", "recalls", "rejected_rows"}
    for setting in ("HISTORY_DAYS", "INSIGHT_CHANGE_DAYS", "REJECTED_DAYS"):
        monkeypatch.setenv(f"MEMSYNC_{setting}", "0")

    counts = json.loads(memsync("compact", "--json").stdout)

    assert tables_with(store, WORD) == set()
    assert counts["insight_changes_dropped"] and engine.sql("FROM insight_changes").is_empty()
    assert (column(engine, VERSIONS), verify(store)) == ([current["version"]], [])
    engine.refresh(full=True)
    assert content(engine.snapshot("acme", "u1")) == content(current)


def test_rejected_rows_do_not_expire_unasked(store, engine):
    engine.ingest([memory("bad", importance=9)])
    write(store, "UPDATE rejected_rows SET rejected_at = :then", then=day(-4000))

    assert (compact(store)["rejected_rows_dropped"], engine.status()["rejected_rows"]) == (0, 1)


def test_the_recalls_of_an_idle_user_leave_the_change_log_and_dirty_nothing(store, engine):
    engine.ingest(everyday(4))
    engine.refresh()
    hits = engine.recall("garden", "acme", "u1")

    assert compact(store)["recalls_applied"] == len(hits) > 0
    report = engine.status()
    assert (report["pending_changes"], report["dirty_users"], report["recalls"]) == (0, 0, len(hits))


@pytest.mark.e2e
def test_merging_the_newer_publishes_leaves_the_large_one_and_shows_nobody_an_older_state(store, home):
    with Engine(max_publishes=3) as engine:
        # Metadata that does not compress makes the first publish much larger than those that follow.
        noise = [{"noise": hashlib.shake_128(bytes([n])).hexdigest(30_000)} for n in range(40)]
        engine.ingest([memory(f"big{n}", tenant="other", topic="noise", metadata=noise[n]) for n in range(40)])
        add_versions(engine, range(1))
        [large] = Layout(home).folders()
        forget(store, "r0")
        add_versions(engine, range(1, 3))
        with duckdb.connect(home / "warehouse.duckdb", read_only=True) as analyst:
            assert analyst.execute("BEGIN").execute(VERSIONS).fetchall() == [(1,), (2,), (3,)]

            add_versions(engine, [3])

            with pytest.raises(duckdb.Error, match="Run the query again"):
                analyst.execute(VERSIONS).fetchall()
            assert len(analyst.execute("ROLLBACK").execute(VERSIONS).fetchall()) == 4
        assert Layout(home).folders()[:-1] == [large]
        assert column(engine, "SELECT source_id FROM memories WHERE tenant_id = 'acme' ORDER BY 1") == [
            "r1",
            "r2",
            "r3",
        ]
    assert verify(store) == []


@pytest.mark.e2e
def test_many_refreshes_never_leave_twice_the_files_of_ten(store, engine, home):
    """Enough for ten merges or more. benchmarks/compaction.py goes on to 1,000."""
    counts = []
    for n in range(200):
        text = f"{RISK} Case {n}."
        write(
            store,
            "INSERT INTO memories (user_id, text, topic) VALUES (:user, :text, 'a')",
            user=f"u{n % 50}",
            text=text,
        )
        assert engine.refresh(user=f"u{n % 50}").rewritten == 1
        counts.append(len(files(home)))

    assert max(counts) <= 2 * counts[9]
    assert column(engine, "SELECT count(*) FROM memories") == [200]
    assert (engine.status()["pending_changes"], verify(store)) == (0, [])
