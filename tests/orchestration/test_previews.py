import dagster as dg
import pytest
from markdown_it import MarkdownIt

from memsync_pipeline import Scope
from memsync_pipeline.assets.instance import history, open_instance
from memsync_pipeline.assets.previews import DEMO_TENANTS, PREVIEW, PREVIEWS_TAG
from memsync_pipeline.pipeline import stages
from tests.orchestration.pipeline import Pipeline, break_synthesis, failure_message, files_with, reported, shown
from tests.pipeline.builders import everyday, memory

SECRET = "The zanzibar contract is at serious risk, and we may miss the zanzibar deadline."


@pytest.fixture
def stored_pipeline(store, home):
    """With Dagster's storage in files, as under `memsync ui`."""
    with open_instance(home) as instance:
        yield Pipeline(instance)


def test_no_text_reaches_dagster_by_default_even_when_errors_quote_it(stored_pipeline, engine, home, monkeypatch):
    engine.ingest([memory("a", SECRET, topic="zanzibar"), memory("b", SECRET, user="broken")])
    break_synthesis(monkeypatch, "broken")

    def fail(*_):
        try:
            raise KeyError(SECRET)
        except KeyError as cause:
            raise RuntimeError(SECRET) from cause

    refreshed = stored_pipeline.run("refresh_on_demand")
    monkeypatch.setattr(stages, "sample", fail)
    crashed = stored_pipeline.materialize("user_most_recent", scope=Scope("acme", "u1"))

    assert "zanzibar" in engine.snapshot("acme", "u1")["summary"]
    assert "1 failed" in failure_message(refreshed)
    assert stored_pipeline.instance.get_materialized_partitions(dg.AssetKey("user_snapshot")) == {"acme/u1"}
    assert "RuntimeError at test_previews.py" in failure_message(crashed)
    assert files_with("zanzibar", home / "dagster") == []


@pytest.mark.e2e
def test_erasing_removes_previews_from_dagsters_files_and_keeps_other_runs(
    stored_pipeline, engine, home, memsync, monkeypatch
):
    engine.ingest([memory("a", SECRET), *everyday(4, user="u2")])
    plain_run = stored_pipeline.materialize("search_index")
    monkeypatch.setenv("MEMSYNC_DAGSTER_PREVIEWS", "true")
    result = stored_pipeline.run("recompute_all_tenants")
    assert "zanzibar" in reported(result, "tenant_snapshot")["acme"][PREVIEW]
    assert "zanzibar" in reported(result, "tenant_most_recent")["acme"][PREVIEW]
    assert files_with("zanzibar", home / "dagster")

    assert memsync("erase", "--tenant", "acme", "--user", "u1", "--confirm").returncode == 0

    assert files_with("zanzibar", home / "dagster") == []
    assert stored_pipeline.instance.get_run_ids() == [plain_run.run_id]


def test_a_demo_home_previews_its_fictional_tenants_alone_and_again_after_an_erasure(pipeline, engine, home):
    engine.ingest([*everyday(4), memory("a", SECRET, tenant="real")])
    (home / DEMO_TENANTS).write_text("acme")
    instance = pipeline.instance

    assert "zanzibar" not in repr(pipeline.run("refresh_on_demand").all_events).lower()
    assert PREVIEW in shown(instance, "user_snapshot", "acme/u1")
    cursor = pipeline.tick().cursor
    history.delete_previews(instance)

    assert shown(instance, "user_snapshot", "acme/u1") is None
    assert pipeline.tick(cursor=cursor).run_requests and pipeline.run("refresh_dirty_users").success
    assert PREVIEW in shown(instance, "user_snapshot", "acme/u1")
    assert PREVIEW in shown(instance, "tenant_most_recent", "acme")
    assert shown(instance, "user_snapshot", "real/u1")["version"] == 1
    assert not pipeline.tick().run_requests


def test_a_tenants_sample_preview_quotes_no_secret_and_nobodys_private_life(pipeline, engine, monkeypatch):
    private = memory("a", "I was diagnosed with diabetes last week, and I am worried about my health.")
    engine.ingest([private, memory("b", "Send the minutes to kim@example.com."), *everyday(4, user="u2")])
    monkeypatch.setenv("MEMSYNC_DAGSTER_PREVIEWS", "true")

    result = pipeline.materialize("tenant_most_recent", scope=Scope("acme"))

    preview = reported(result, "tenant_most_recent")["acme"][PREVIEW]
    assert "minutes" in preview and "kim" not in preview and "diabetes" not in preview


def test_previews_are_not_called_deleted_while_a_run_may_write_more(pipeline, monkeypatch):
    monkeypatch.setattr(history, "WAIT_SECONDS", 0)
    pipeline.instance.add_run(dg.DagsterRun("job", tags={PREVIEWS_TAG: "true"}, status=dg.DagsterRunStatus.STARTED))

    assert "may still write previews" in failure_message(pipeline.run("delete_previews"))


def test_a_tenant_that_quotes_nobody_has_no_sample_preview(pipeline, engine, monkeypatch):
    engine.ingest([memory("a", SECRET), *everyday(4, user="u2")])
    monkeypatch.setenv("MEMSYNC_DAGSTER_PREVIEWS", "true")
    monkeypatch.setenv("MEMSYNC_MIN_USERS", "2")

    result = pipeline.run("recompute_all_tenants")

    assert PREVIEW in reported(result, "tenant_snapshot")["acme"]
    assert "zanzibar" not in repr(result.all_events).lower()


def test_markup_in_a_memory_is_previewed_as_text(pipeline, engine, monkeypatch):
    text = "**bold** | `code` <b>tag</b> ![image](x.png) [link](y) &amp; \\\n# heading"
    engine.ingest([memory("a", text)])
    monkeypatch.setenv("MEMSYNC_DAGSTER_PREVIEWS", "true")

    result = pipeline.materialize("user_most_recent", scope=Scope("acme", "u1"))

    tokens = MarkdownIt("js-default", {"html": True}).parse(reported(result, "user_most_recent")["acme/u1"][PREVIEW])
    last_cell = [token for token in tokens if token.type == "inline"][-1]
    assert [(part.type, part.content) for part in last_cell.children] == [("text", text.replace("\n", " "))]
