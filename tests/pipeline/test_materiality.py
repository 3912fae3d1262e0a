"""Dirty flags, watermarks, versions and history."""

import pytest

from memsync_pipeline import Engine, InvalidSettings, RefreshResult
from tests.pipeline.builders import RISK, column, day, dirty, everyday, insights, memory, write


def trivial(*numbers):
    return [memory(f"t{n}", f"Had toast number {n} for breakfast", importance=0.1) for n in numbers]


def settle(engine, count):
    engine.ingest(everyday(count))
    engine.refresh()
    return engine.snapshot("acme", "u1")


def test_trivial_writes_move_the_watermark_and_an_important_risk_gives_a_new_version(engine, store):
    settled = settle(engine, 80)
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


@pytest.mark.first_pass
def test_skipped_changes_add_up_until_they_matter(engine):
    settle(engine, 1000)
    versions = []
    for batch in range(3):
        engine.ingest(trivial(*range(batch * 10, batch * 10 + 10)))
        versions.append(engine.snapshot("acme", "u1")["version"])

    assert versions == [1, 1, 2]


@pytest.mark.first_pass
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


@pytest.mark.first_pass
def test_forcing_keeps_the_version_when_the_content_is_the_same(engine):
    engine.ingest(everyday(8))
    engine.refresh()

    assert engine.refresh(force=True).rewritten == 2
    assert engine.snapshot("acme", "u1")["version"] == 1


@pytest.mark.first_pass
def test_other_settings_are_a_material_change(engine):
    engine.ingest(everyday(40))
    engine.refresh()

    with Engine(top_k=1, last_n=1, per_topic=1) as narrow:
        assert narrow.refresh().rewritten == 2
        sample = set(column(narrow, "SELECT memory_id FROM samples WHERE user_id = 'u1'"))
        snapshot = narrow.snapshot("acme", "u1")

    assert 4 <= len(sample) <= 1 + 1 + 4
    assert set(snapshot["memory_ids"]) == sample.union(*(insight["memory_ids"] for insight in insights(snapshot)))


@pytest.mark.first_pass
def test_a_change_of_embedder_is_refused_until_the_topics_are_made_again(engine, store, memsync):
    engine.ingest(everyday(12, labelled=False))
    engine.refresh()
    before = column(engine, "SELECT topic_id FROM memories ORDER BY memory_id")
    write(store, "UPDATE topic_models SET embedder = 'minilm'")
    engine.ingest([memory("new", "Pruned the garden hedge")])

    with pytest.raises(InvalidSettings, match="memsync reenrich"):
        engine.refresh()
    assert memsync("reenrich").returncode == 0

    after = column(engine, "SELECT topic_id FROM memories ORDER BY memory_id")
    assert len(after) == 13 and after[:12] == before
    with store.read() as db:
        assert db.column("SELECT embedder FROM topic_models") == [store.settings.embedder]
