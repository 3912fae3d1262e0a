"""Promises 1 and 2: insights are grounded, and an incremental refresh equals a rebuild."""

import random

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.enrich.recount import check_facts, recount
from tests.pipeline.builders import RISK, SUBJECTS, content, day, everyday, forget, insights, memory, write

OWNERS = [("acme", "u1"), ("acme", "u2"), ("acme", "u3"), ("acme-corp", "u1")]
TEXTS = [*(text for texts in SUBJECTS.values() for text in texts), RISK, "We will triple revenue by 2030.", "Thanks!"]


def random_write(rng, engine, store):
    tenant, user = rng.choice(OWNERS)
    key = {"tenant_id": tenant, "user_id": user, "source_id": f"m{rng.randrange(14)}"}
    where = "WHERE tenant_id = :tenant_id AND user_id = :user_id AND source_id = :source_id"
    # Few ids, texts and days, so that edits, duplicates and ties are common.
    text, at = rng.choice(TEXTS).format(n=rng.randrange(2)), day(rng.randrange(8) * 9)
    action = rng.choices(["add", "reword", "weigh", "delete", "recall", "event", "move"], [10, 2, 2, 3, 4, 2, 1])[0]
    if action == "add":
        given = {
            "created_at": rng.choice([at, at, None]),
            "importance": rng.choice([None, 0.2, 0.9]),
            "topic": rng.choice([None, None, "plans"]),
            "content_type": rng.choice([None, "pitch_deck"]),
        }
        engine.ingest([memory(key["source_id"], text, tenant=tenant, user=user, **given)])
    elif action == "reword":
        write(store, f"UPDATE memories SET text = :text {where}", text=text, **key)
    elif action == "weigh":
        write(store, f"UPDATE memories SET importance = :value {where}", value=rng.choice([0.1, 0.9]), **key)
    elif action == "delete":
        write(store, f"DELETE FROM memories {where}", **key)
    elif action == "recall":
        engine.ingest([key | {"at": at}] * rng.randint(1, 3), kind="recalls")
    elif action == "event":
        engine.ingest([key | {"at": at, "type": rng.choice(["updated", "deduplicated", "deleted"])}], kind="events")
    else:
        moved = f"moved{rng.random()}"
        write(
            store, f"UPDATE memories SET tenant_id = 'acme', user_id = 'u2', source_id = :to {where}", to=moved, **key
        )


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(n, marks=pytest.mark.first_pass) for n in (0, 3, 4, 5))])
def test_an_incremental_refresh_equals_a_rebuild_and_cites_only_its_own_live_memories(store, seed):
    rng = random.Random(seed)
    with Engine(top_k=4, last_n=3, per_topic=2, max_topics=3) as engine:
        for _ in range(6):
            for _ in range(rng.choice([1, 8, 45])):
                random_write(rng, engine, store)
            if rng.random() < 0.5:
                engine.refresh()
            else:
                engine.snapshot(*rng.choice(OWNERS))
        assert engine.refresh(force=True).failed == 0
        scopes = engine.scopes()
        incremental = {scope: engine.snapshot(*scope) for scope in scopes}
        users = [scope for scope in scopes if scope.user_id]
        assert check_facts(store, users, repair=False) == []
        for tenant in ("acme", "acme-corp"):
            assert recount(store, tenant, [user for user in users if user.tenant_id == tenant], repair=False) == []

        for table in ("daily_totals", "topic_totals", "leaders", "activity", "activity_days"):
            write(store, f"DELETE FROM {table}")
        engine.refresh(full=True)

        with store.read() as db:
            owners = {row[0]: tuple(row[1:]) for row in db.all("SELECT memory_id, tenant_id, user_id FROM memories")}
        assert any(map(insights, incremental.values()))
        for scope, snapshot in incremental.items():
            assert content(engine.snapshot(*scope)) == content(snapshot)
            for insight in insights(snapshot):
                assert insight["memory_ids"]
                assert set(insight["memory_ids"]) <= {cited["memory_id"] for cited in snapshot["memories"]}
            for tenant, user in map(owners.__getitem__, snapshot["memory_ids"]):
                assert tenant == scope.tenant_id and scope.user_id in (None, user)


@pytest.mark.first_pass
def test_how_rows_are_split_into_batches_does_not_change_the_counts(engine):
    engine.ingest(everyday(40, tenant="whole"))
    for start in range(0, 40, 10):
        engine.ingest(everyday(10, start=start, tenant="split"))
        engine.refresh(force=True)

    whole, split = (engine.snapshot(tenant, "u1") for tenant in ("whole", "split"))

    def themes(snapshot):
        return sorted((t["title"], t["memory_count"], t["first_seen"], t["last_seen"]) for t in snapshot["themes"])

    assert themes(whole) == themes(split)
    assert [theme["memory_count"] for theme in whole["themes"]] == [10] * 4


def test_equal_texts_count_once_while_any_copy_lives(engine, store):
    engine.ingest([memory(name, RISK) for name in "abc"] + [memory("a", RISK, user="u2")])
    engine.refresh()
    with store.read() as db:
        assert db.column("SELECT source_id FROM events WHERE type = 'deduplicated' ORDER BY 1") == ["b", "c"]
    assert engine.sql("SELECT copies FROM memories ORDER BY memory_id")["copies"].to_list() == [3, 0, 0, 1]
    assert engine.snapshot("acme")["memory_count"] == 2

    forget(store, "a")

    snapshot = engine.snapshot("acme", "u1")
    assert snapshot["memory_count"] == 1
    assert [cited["source_id"] for cited in snapshot["memories"]] == ["b"]


def test_a_full_refresh_finds_an_edit_whose_change_was_never_logged(engine, store):
    engine.ingest(everyday(8))
    engine.refresh()
    write(store, "UPDATE memories SET text = :text WHERE source_id = 'm3'", text=RISK)
    write(store, "DELETE FROM changes WHERE op = 'update'")

    engine.refresh(full=True)

    assert engine.snapshot("acme", "u1")["risks"]
