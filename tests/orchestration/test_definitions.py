from pathlib import Path

import dagster as dg
import pytest

import memsync_pipeline
from memsync_pipeline import Engine, InvalidInput, InvalidSettings, build_definitions
from memsync_pipeline.resources import StoreResource
from tests.orchestration.pipeline import Pipeline, default_definitions
from tests.pipeline.builders import column, everyday


def test_the_definitions_merge_with_a_teams_own_and_one_of_theirs_feeds_ours(home, tmp_path, instance):
    theirs_home = tmp_path / "elsewhere"

    @dg.asset(required_resource_keys={"store"})
    def memories(context):
        with Engine(context.resources.store) as engine:
            engine.ingest(everyday(8))

    @dg.asset(partitions_def=dg.DynamicPartitionsDefinition(name="users"))
    def user_snapshot():
        """Named like one of ours, as are their job, sensor and resources."""

    their_job = dg.define_asset_job("refresh_dirty_users", [memories])
    theirs = dg.Definitions(
        assets=[memories, user_snapshot],
        jobs=[
            their_job,
            dg.define_asset_job(
                "nightly", dg.AssetSelection.assets(["memsync", "user_snapshot"]).upstream().without_checks()
            ),
        ],
        sensors=[dg.SensorDefinition("dirty_users", job=their_job, evaluation_fn=lambda: None)],
        resources={"store": str(theirs_home), "warehouse": "theirs", "duckdb": "theirs"},
        executor=dg.multiprocess_executor,
    )
    ours = build_definitions(upstream=[memories], resources={"store": StoreResource(home=str(theirs_home))})
    merged = dg.Definitions.merge(theirs, ours, build_definitions(key_prefix=["staging", "memsync"]))
    dg.Definitions.validate_loadable(merged)
    instance.add_dynamic_partitions("memsync_users", ["acme/u1"])

    nightly = merged.resolve_job_def("nightly")
    assert nightly.execute_in_process(instance=instance, partition_key="acme/u1").success

    with Engine(theirs_home) as engine:
        assert column(engine, "SELECT memory_count FROM user_snapshots") == [8]
        engine.ingest(everyday(1, user="u2"))
    assert Pipeline(instance, merged).tick("memsync_dirty_users").run_requests
    assert instance.get_dynamic_partitions("users") == []
    assert not home.exists()


def test_every_stage_is_downstream_of_all_three_streams(home):
    graph = default_definitions().resolve_asset_graph()

    for kind in ("user", "tenant"):
        upstream = graph.get_ancestor_asset_keys(dg.AssetKey(f"{kind}_snapshot"))
        stages = {f"{kind}_{name}" for name in ("top_importance", "top_per_topic", "most_recent", "synthesis")}
        assert {key.path[0] for key in upstream} >= {"memories", "events", "recalls", *stages}
    assert {key.path[0] for key in graph.external_asset_keys} == {"memories", "events", "recalls"}


def test_the_tenant_schedule_follows_the_settings_of_the_stores_home(home, tmp_path, monkeypatch):
    (tmp_path / "memsync.toml").write_text('tenant_cron = "30 5 * * 1"\nschedule_timezone = "Europe/Oslo"')
    monkeypatch.setenv("THEIR_HOME", str(tmp_path))

    definitions = build_definitions(resources={"store": StoreResource(home=dg.EnvVar("THEIR_HOME"))})

    [schedule] = [schedule for schedule in definitions.schedules if schedule.name == "memsync_daily_tenants"]
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 5 * * 1", "Europe/Oslo")


@pytest.mark.parametrize(("setting", "value"), [("tenant_cron", "nightly"), ("schedule_timezone", "Mars/Olympus")])
def test_a_bad_schedule_names_its_setting(home, monkeypatch, setting, value):
    monkeypatch.setenv(f"MEMSYNC_{setting.upper()}", value)

    with pytest.raises(InvalidSettings, match=setting):
        build_definitions()


@pytest.mark.parametrize(
    "arguments",
    [{"key_prefix": "my-team"}, {"upstream": {"notes": "x"}}, {"resources": {"db": 1}}, {"resources": {"store": "x"}}],
)
def test_a_bad_argument_is_named(home, arguments):
    with pytest.raises(InvalidInput, match=next(iter(arguments))):
        build_definitions(**arguments)


@pytest.mark.parametrize("name", ["dagster.yaml", "workspace.yaml"])
def test_the_wheel_ships_the_checkouts_configuration(name):
    shipped = Path(memsync_pipeline.__file__).parent / "assets" / "instance" / name

    assert shipped.read_text() == (Path(__file__).parents[2] / name).read_text()
