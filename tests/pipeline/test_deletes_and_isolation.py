"""Promises 5 and 6: deleted means gone, and nothing crosses between tenants or users."""

import json

import pytest

from memsync_pipeline import RefreshResult
from memsync_pipeline.enrich import batch
from memsync_pipeline.operations.verification.warehouse import check_warehouse
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.snapshots.freshness import Selection
from memsync_pipeline.warehouse.catalog import VIEWS
from tests.pipeline.builders import RISK, column, everyday, forget, insights, memory

SECRET = "The zanzibar contract is at serious risk, and we may miss the deadline."
HISTORY = {"snapshot_history", "insight_changes"}


def views_with(engine, word):
    return {view.name for view in VIEWS if word in engine.sql(f"FROM {view.name}").write_json().lower()}


def test_a_batch_of_only_a_delete_leaves_every_current_view_at_the_next_publish(engine, store):
    engine.ingest([*everyday(12), memory("secret", SECRET), *everyday(4, tenant="other")])
    engine.refresh()
    assert views_with(engine, "zanzibar") >= {"insights", "citations", "tenant_snapshots"}

    forget(store, "secret")
    engine.refresh(tenant="other")

    assert {"snapshot_history"} <= views_with(engine, "zanzibar") <= HISTORY
    assert column(engine, "SELECT count(*) FROM samples ANTI JOIN memories USING (memory_id)") == [0]
    assert "secret" not in column(engine, "SELECT source_id FROM memories")


def test_a_read_honours_a_delete_at_once(engine, store):
    engine.ingest([*everyday(12), memory("secret", SECRET)])
    engine.refresh()

    forget(store, "secret")

    assert "zanzibar" not in json.dumps([engine.snapshot("acme"), engine.snapshot("acme", "u1")]).lower()


def test_a_failing_users_delete_still_leaves_the_tenants_snapshot(engine, store, monkeypatch):
    engine.ingest([*everyday(12), memory("secret", SECRET)])
    engine.refresh()
    engine.ingest([memory("unreadable")])
    monkeypatch.setattr(batch, "infer", lambda memories, settings: [1 / 0 for _ in memories])

    forget(store, "secret")

    assert "zanzibar" not in json.dumps(engine.snapshot("acme")).lower()


@pytest.mark.parametrize("failed_before", [False, True])
def test_a_failing_users_snapshot_leaves_the_views_after_a_delete_until_it_recovers(
    engine, store, monkeypatch, failed_before
):
    engine.ingest([*everyday(12), memory("secret", SECRET), memory("other", user="u2")])
    engine.refresh()
    engine.ingest([memory("unreadable")])

    def users():
        return sorted(engine.sql("SELECT user_id FROM user_snapshots")["user_id"])

    with monkeypatch.context() as patch:
        patch.setattr(batch, "infer", lambda memories, settings: [1 / 0 for _ in memories])
        if failed_before:
            assert engine.refresh().failed == 1 and users() == ["u1", "u2"]
        forget(store, "secret")
        refresh(store, back_off=True)

    assert users() == ["u2"] and views_with(engine, "zanzibar") <= HISTORY
    engine.refresh()
    assert users() == ["u1", "u2"] and views_with(engine, "zanzibar") <= HISTORY


def test_a_user_whose_last_memory_is_deleted_has_an_empty_snapshot(engine, store):
    engine.ingest([memory("only", SECRET)])
    engine.refresh()

    forget(store, "only")

    assert engine.refresh() == RefreshResult(rewritten=2, advanced=0, failed=0)
    snapshot = engine.snapshot("acme", "u1")
    assert (insights(snapshot), snapshot["memory_ids"], snapshot["watermark"], snapshot["version"]) == ([], [], 1, 2)
    assert views_with(engine, "zanzibar") <= HISTORY


def test_like_named_tenants_and_their_like_named_users_stay_apart(engine):
    words = {("acme", "u1"): "zanzibar", ("acme", "u2"): "kilimanjaro", ("acme-corp", "u1"): "timbuktu"}
    for (tenant, user), word in words.items():
        texts = [
            f"The {word} contract renewal is at serious risk",
            *(f"Read {word} contract page {n}" for n in range(5)),
        ]
        engine.ingest([memory(n, text, tenant=tenant, user=user) for n, text in enumerate(texts)])
    engine.refresh()

    for scope in engine.scopes():
        text = json.dumps(engine.snapshot(*scope)).lower()
        own = {word for (tenant, user), word in words.items() if scope in ((tenant, user), (tenant, None))}
        assert {word for word in words.values() if word in text} == own
    assert column(
        engine, "SELECT max(n) FROM (SELECT count(DISTINCT tenant_id) n FROM memories GROUP BY topic_id)"
    ) == [1]
    assert column(engine, "SELECT count(*) - count(DISTINCT insight_id) FROM insights") == [0]


def test_any_text_is_an_id_and_none_becomes_a_path_or_sql(engine, home):
    ids = ["../x", "a/b", "O'Brien", "007", "7", "%", ":id", "x'); DROP TABLE memories; --", "界" * 200]
    engine.ingest([memory(name, RISK, tenant=name, user=name) for name in ids])

    assert engine.refresh().rewritten == 2 * len(ids)

    for name in ids:
        snapshot = engine.snapshot(name, name)
        assert (snapshot["tenant_id"], snapshot["user_id"], snapshot["memories"][0]["source_id"]) == (name,) * 3
    assert sorted(column(engine, "SELECT user_id FROM user_snapshots")) == sorted(ids)
    assert list(home.parent.iterdir()) == [home]
    assert not [path for path in home.rglob("*") if path.name in ("x", "b", "O'Brien", "007")]


def test_the_delete_of_a_user_who_is_backing_off_reaches_the_tenants_views_at_the_next_publish(
    engine, store, monkeypatch
):
    engine.ingest([*everyday(12), memory("secret", SECRET), memory("other", user="u2")])
    engine.refresh()
    engine.ingest([memory("unreadable")])
    monkeypatch.setattr(batch, "infer", lambda memories, settings: [1 / 0 for _ in memories])
    assert engine.refresh().failed == 1

    forget(store, "secret")
    assert check_warehouse(store, repair=False) == []
    refresh(store, Selection(kind="user"), back_off=True)

    assert views_with(engine, "zanzibar") <= HISTORY
    assert engine.sql("SELECT * FROM memories WHERE source_id = 'secret'").is_empty()
    assert check_warehouse(store, repair=False) == []


def test_a_withheld_snapshot_returns_even_if_it_needs_no_rewrite(engine, store, monkeypatch):
    engine.ingest(everyday(12))
    engine.refresh()
    engine.ingest([memory("unreadable")])
    with monkeypatch.context() as patch:
        patch.setattr(batch, "infer", lambda memories, settings: [1 / 0 for _ in memories])
        assert engine.refresh().failed == 1
        forget(store, "unreadable")
        refresh(store, Selection(kind="user"), back_off=True)

    engine.refresh()

    assert engine.sql("SELECT user_id FROM user_snapshots").item() == "u1"
