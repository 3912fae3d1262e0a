from unittest.mock import Mock

import dagster as dg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memsync_pipeline import InvalidInput, Scope
from memsync_pipeline.assets.partitions import partition_key, scope_of
from memsync_pipeline.pipeline import partial
from tests.orchestration.pipeline import break_synthesis, failed_checks, failure_message, reported
from tests.pipeline.builders import RISK, column, dirty, everyday, forget, memory

USER = Scope("acme", "u1")
CHAIN = [f"user_{name}" for name in ("top_importance", "top_per_topic", "most_recent", "synthesis", "snapshot")]
ids = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=200)


@given(ids, st.none() | ids)
@example("../x", "a/b")
@example("a|b", "O'Brien")
@example("007", "[a, b]")
@example("a...b", "%2F")
@example("記" * 200, "🙂" * 200)
def test_any_id_becomes_a_harmless_partition_key_and_comes_back(tenant, user):
    scope = Scope(tenant, user)

    key = partition_key(scope)

    assert scope_of(key, scope.kind) == scope
    assert key.count("/") == (user is not None)
    assert not any(special in key for special in ("..", "|", ",", "[", "]", "'", '"', " ", "\n", "\\"))


@pytest.mark.parametrize("key", ["acme", "acme/a/b", "acme/O'Brien", "acme/", "acme/%FF"])
def test_a_hand_made_key_that_names_no_user_is_refused(key):
    with pytest.raises(InvalidInput):
        scope_of(key, "user")


def test_each_asset_runs_and_publishes_its_own_stage_for_its_own_partition(pipeline, engine):
    scope = Scope("../x", "a/b|O'Brien")
    engine.ingest([*everyday(8, tenant=scope.tenant_id, user=scope.user_id), *everyday(4)])

    sampled = pipeline.materialize("user_most_recent", scope=scope)

    assert reported(sampled, "user_most_recent")[partition_key(scope)]["dagster/row_count"] == 8
    assert engine.sql("SELECT DISTINCT user_id, strategy FROM samples").rows() == [(scope.user_id, "recency")]
    assert column(engine, "SELECT user_id FROM syntheses") == []

    pipeline.materialize("user_synthesis", scope=scope)

    assert set(column(engine, "SELECT user_id FROM syntheses")) == {scope.user_id}
    assert column(engine, "SELECT user_id FROM user_snapshots") == []

    [shown] = reported(pipeline.materialize("user_snapshot", scope=scope), "user_snapshot").values()

    assert engine.sql("SELECT user_id, version, watermark, confidence FROM user_snapshots").rows() == [
        (scope.user_id, 1, shown["watermark"], shown["confidence"])
    ]
    assert shown["outcome"] == "rewritten"


def test_a_write_between_two_steps_leaves_the_user_dirty(pipeline, engine, store):
    engine.ingest(everyday(8))
    pipeline.materialize("user_synthesis", scope=USER)
    engine.ingest([memory("late", RISK)])

    pipeline.materialize("user_snapshot", scope=USER)

    assert column(engine, "SELECT watermark FROM user_snapshots") == [8]
    assert USER in dirty(store)


def test_an_inline_read_between_two_steps_is_not_overwritten(pipeline, engine):
    engine.ingest(everyday(8))
    pipeline.materialize("user_synthesis", scope=USER)
    engine.ingest([memory("late", RISK)])
    newer = engine.snapshot(*USER)

    pipeline.materialize("user_snapshot", scope=USER)

    assert newer["risks"]
    assert engine.snapshot(*USER) == newer


def test_a_trivial_write_only_advances_the_snapshot(pipeline, engine):
    engine.ingest(everyday(100))
    engine.refresh()
    engine.ingest(everyday(1, start=100, importance=0.1))

    result = pipeline.materialize("user_synthesis", "user_snapshot", scope=USER)

    shown = reported(result, "user_snapshot")["acme/u1"]
    assert (shown["outcome"], shown["version"], shown["watermark"]) == ("advanced (cursors only)", 1, 101)


def test_a_snapshot_that_a_delete_changed_is_reported_as_rewritten(pipeline, engine, store):
    engine.ingest([*everyday(4), memory("risk", RISK)])
    engine.refresh()
    forget(store, "risk")

    shown = reported(pipeline.materialize("user_synthesis", "user_snapshot", scope=USER), "user_snapshot")["acme/u1"]

    assert (shown["outcome"], shown["version"], shown["risks"]) == ("rewritten", 2, 0)


def test_the_recompute_job_synthesises_a_clean_tenant_and_passes_its_checks(pipeline, engine):
    engine.ingest(everyday(8))
    engine.refresh()
    pipeline.tick()

    result = pipeline.run("recompute_tenant", Scope("acme"))

    assert reported(result, "tenant_synthesis")["acme"]["outcome"] == "synthesised"
    assert result.success and len(result.get_asset_check_evaluations()) == 8 and not failed_checks(result)


def test_one_failing_partition_does_not_stop_a_backfill(pipeline, engine, monkeypatch):
    engine.ingest([row for user in "abc" for row in everyday(4, user=user)])
    pipeline.tick()
    break_synthesis(monkeypatch, "b")
    backfill = {"dagster/asset_partition_range_start": "acme/a", "dagster/asset_partition_range_end": "acme/c"}

    result = pipeline.materialize("user_synthesis", "user_snapshot", tags=backfill)

    assert "1 of 3 partitions failed, first user 'b'" in failure_message(result)
    assert column(engine, "SELECT user_id FROM user_snapshots ORDER BY 1") == ["a", "c"]
    assert set(reported(result, "user_snapshot")) == {"acme/a", "acme/c"}


def test_a_backfill_publishes_once_and_reads_the_partitions_no_more_often_as_it_grows(pipeline, engine, monkeypatch):
    engine.ingest([row for user in range(8) for row in everyday(user + 1, user=f"u{user}")])
    pipeline.tick()

    def backfill(last):
        tags = {"dagster/asset_partition_range_start": "acme/u0", "dagster/asset_partition_range_end": last}
        reads = Mock(wraps=pipeline.instance.get_dynamic_partitions)
        monkeypatch.setattr(pipeline.instance, "get_dynamic_partitions", reads)
        monkeypatch.setattr(partial, "publish", publishes := Mock(wraps=partial.publish))
        return pipeline.materialize(*CHAIN, tags=tags), (reads.call_count, publishes.call_count)

    (_, few), (result, many) = backfill("acme/u1"), backfill("acme/u7")

    assert few == many and many[1] == 1
    assert [reported(result, "user_snapshot")[f"acme/u{n}"]["memory_count"] for n in range(8)] == [*range(1, 9)]


def test_a_mistyped_partition_fails_and_passes_no_check(pipeline, engine):
    engine.ingest(everyday(4))

    result = pipeline.materialize("user_snapshot", scope=Scope("acme", "u2"), checks=True)

    assert "no such user" in failure_message(result)
    assert not result.get_asset_materialization_events() and not result.get_asset_check_evaluations()


def test_a_snapshot_has_its_columns_and_a_data_version_that_changes_only_with_it(pipeline, engine):
    def version():
        [event] = pipeline.materialize("user_snapshot", scope=USER).get_asset_materialization_events()
        return event.materialization.tags["dagster/data_version"]

    engine.ingest(everyday(4))
    first, repeated = version(), version()
    engine.ingest([memory("risk", RISK)])

    assert first == repeated != version()
    described = pipeline.definitions.resolve_asset_graph().get(dg.AssetKey("user_snapshot")).metadata
    names = [entry.name for entry in described["dagster/column_schema"].columns]
    assert names == engine.sql("FROM user_snapshots").columns


def test_the_on_demand_job_refreshes_only_what_its_config_names(pipeline, engine):
    engine.ingest([*everyday(4), *everyday(4, tenant="acme-corp")])

    def refresh(tenant):
        return pipeline.run(
            "refresh_on_demand", config={"ops": {"refresh_and_publish": {"config": {"tenant": tenant}}}}
        )

    assert refresh("acme").success
    assert column(engine, "SELECT tenant_id FROM snapshot_history") == ["acme", "acme"]
    assert "No scope has" in failure_message(refresh("acne"))


def test_the_why_assets_publish_decisions_with_their_standing(pipeline, engine):
    meta = {"decision": "Use one replica.", "context_edges": [{"target_id": "fact", "relation": "derived_from"}]}
    engine.ingest([memory("fact", "One replica is plenty."), memory("choice", "We use one replica.", meta=meta)])

    result = pipeline.materialize("decisions", "meta_edges", "meta_coverage", checks=True)

    assert reported(result, "decisions")[None] == {"dagster/row_count": 1, "holds": 1}
    assert column(engine, "SELECT relation FROM meta_edges") == ["derived_from"]
    assert len(result.get_asset_check_evaluations()) == 3 and not failed_checks(result)
