"""The three bounded samples, and promise 3: what a refresh reads does not grow with the history."""

import pytest

from memsync_pipeline import Engine, Scope
from memsync_pipeline.enrich.risks import passages, relations
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.store import open_store
from tests.pipeline.builders import RISK, column, counted_steps, day, everyday, memory

pytestmark = pytest.mark.first_pass


def sampled(engine, scope, strategy):
    return column(
        engine,
        "SELECT source_id FROM samples s JOIN memories USING (memory_id) "
        "WHERE scope = ? AND strategy = ? ORDER BY rank",
        scope,
        strategy,
    )


def test_each_strategy_takes_its_own_rows_and_ties_go_to_the_higher_id(home):
    with Engine(top_k=2, last_n=1) as engine:
        engine.ingest([memory("quiet", topic="billing", importance=0.1, created_at=day(9))])
        engine.ingest([memory(n, topic="migration", importance=0.9) for n in range(1, 9)])
        engine.refresh()

        assert sampled(engine, "user", "importance") == ["8", "7"]
        assert sorted(sampled(engine, "user", "topic")) == ["6", "7", "8", "quiet"]
        assert sampled(engine, "user", "recency") == ["quiet"]


def test_a_heavy_user_does_not_crowd_the_others_out_of_the_tenants_sample(home):
    with Engine(top_k=4, last_n=4) as engine:
        engine.ingest([memory(f"light{n}", user=f"light{n}", topic="plans", importance=0.2) for n in (1, 2)])
        engine.ingest([memory(n, topic="plans", importance=0.9, created_at=day(n)) for n in range(1, 30)])
        engine.refresh()

        assert sampled(engine, "tenant", "importance") == ["29", "light2", "light1", "28"]
        assert sampled(engine, "tenant", "recency") == ["29", "light2", "light1", "28"]
        assert sampled(engine, "tenant", "topic") == ["29", "light2", "light1"]


def test_theme_counts_are_of_all_memories_not_of_the_sample(engine):
    engine.ingest(everyday(600))

    snapshot = engine.snapshot("acme", "u1")

    assert len(snapshot["memory_ids"]) <= 50 + 50 + 4 * (3 + 5)  # each theme also cites five typical ones
    assert [theme["memory_count"] for theme in snapshot["themes"]] == [150] * 4


@pytest.mark.sqlite_only
@pytest.mark.parametrize("longer", [3_000, pytest.param(12_000, marks=pytest.mark.e2e)])
def test_the_work_of_a_refresh_does_not_grow_with_the_history(home, monkeypatch, longer):
    for module in (passages, relations):
        monkeypatch.setattr(module, "WINDOW", 200)  # so that the short history fills it too

    def steps_to_refresh(size):
        with Engine(home / str(size)) as engine:
            engine.ingest(everyday(size))
            recalls = ({"source_id": f"m{n % 300}", "at": day(n % 300)} for n in range(size))
            engine.ingest(recalls, kind="recalls", tenant="acme", user="u1")
            engine.refresh()
            engine.ingest([memory("risk", RISK, topic="billing"), memory("m5", "Reworded", topic="garden")])
        with open_store(home / str(size)) as store:
            steps = counted_steps(store)
            assert read_snapshot(store, Scope("acme", "u1")).version == 2
            assert read_snapshot(store, Scope("acme")).version == 2
        return len(steps)

    assert steps_to_refresh(longer) < 1.15 * steps_to_refresh(600)
