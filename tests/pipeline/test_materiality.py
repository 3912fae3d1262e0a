"""Dirty flags, watermarks, versions and history."""

import pytest

from memsync_pipeline import Engine, InvalidSettings, RefreshResult
from tests.pipeline.builders import RISK, column, day, dirty, everyday, memory, write


def trivial(*numbers):
    return [memory(f"t{n}", f"Had toast number {n} for breakfast", importance=0.1) for n in numbers]


@pytest.fixture
def settled(engine):
    engine.ingest(everyday(1000))
    engine.refresh()
    return engine.snapshot("acme", "u1")


def test_trivial_writes_move_the_watermark_and_an_important_risk_gives_a_new_version(engine, store, settled):
    engine.ingest(trivial(1, 2, 3))
    assert dirty(store) == {("acme", "u1"), ("acme", None)}

    assert engine.refresh() == RefreshResult(rewritten=0, advanced=2, failed=0)
    assert engine.snapshot("acme", "u1") == settled | {"watermark": settled["watermark"] + 3}
    assert column(engine, "SELECT watermark FROM user_snapshots") == [settled["watermark"] + 3]
    assert dirty(store) == set()

    engine.ingest([memory("risk", RISK)])
    snapshot = engine.snapshot("acme", "u1")
    assert snapshot["version"] == 2 and "supplier" in snapshot["risks"][0]["text"]
    assert column(engine, "SELECT version FROM snapshot_history WHERE user_id = 'u1' ORDER BY 1") == [1, 2]


def test_skipped_changes_add_up_until_they_matter(engine, settled):
    versions = []
    for batch in range(3):
        engine.ingest(trivial(*range(batch * 10, batch * 10 + 10)))
        versions.append(engine.snapshot("acme", "u1")["version"])

    assert versions == [1, 1, 2]


def test_a_recall_leaves_the_flag_clean_and_an_importance_change_does_not(engine, store):
    engine.ingest(everyday(8))
    engine.refresh()

    engine.ingest([{"tenant_id": "acme", "user_id": "u1", "source_id": "m1", "at": day(30)}], kind="recalls")
    assert dirty(store) == set()
    assert engine.refresh() == RefreshResult(0, 0, 0)

    write(store, "UPDATE memories SET importance = 0.01 WHERE source_id = 'm1'")
    assert dirty(store) == {("acme", "u1"), ("acme", None)}
    assert engine.snapshot("acme", "u1")["as_of"].startswith(day(30)[:10])
    assert dirty(store) == {("acme", None)}


def test_forcing_keeps_the_version_when_the_content_is_the_same(engine):
    engine.ingest(everyday(8))
    engine.refresh()

    assert engine.refresh(force=True).rewritten == 2
    assert engine.snapshot("acme", "u1")["version"] == 1


def test_other_settings_are_a_material_change(engine):
    engine.ingest(everyday(40))
    engine.refresh()

    with Engine(top_k=1, last_n=1, per_topic=1) as narrow:
        assert narrow.refresh().rewritten == 2
        assert len(narrow.snapshot("acme", "u1")["memory_ids"]) <= 6


def test_a_change_of_embedder_is_refused_until_the_topics_are_made_again(engine, store, memsync):
    engine.ingest(everyday(12, labelled=False))
    engine.refresh()
    before = set(column(engine, "SELECT topic_id FROM memories"))
    write(store, "UPDATE topic_models SET embedder = 'minilm'")
    engine.ingest([memory("new", "Pruned the garden hedge")])

    with pytest.raises(InvalidSettings, match="memsync reenrich"):
        engine.refresh()
    assert memsync("reenrich").returncode == 0

    after = column(engine, "SELECT topic_id FROM memories")
    assert len(after) == 13 and before.isdisjoint(after)
