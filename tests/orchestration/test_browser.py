import shutil

import dagster as dg
import pytest
from playwright.sync_api import expect, sync_playwright

from memsync_pipeline.assets.instance import open_instance
from tests.orchestration.services import dagster_ui, wait_for
from tests.pipeline.builders import column, everyday, memory

pytestmark = [pytest.mark.e2e, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")]

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
MARKUP = (
    "Zanzibar <b>tag</b> **bold** ![image](/x.png) | [link](/y) http://shop.invalid www.shop.invalid a@shop.invalid"
)


def materialize(page, url, kind, key):
    page.goto(f"{url}/locations/memsync/jobs/recompute_{kind}")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_text("Select a partition or create one").click()
    page.get_by_text(key, exact=True).first.click()
    page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name="Launch 1 run").click()


def open_preview(page, url, asset, key):
    page.goto(f"{url}/assets/{asset}?view=partitions")
    page.get_by_text(key, exact=True).first.click()
    row = page.get_by_role("row").filter(has_text="memory_preview").first
    # Dagster shows a short preview in place, and a long one in a dialog.
    if "[Show Markdown]" not in row.inner_text():
        return row
    row.get_by_text("[Show Markdown]").click()
    return page.get_by_role("dialog")


def test_a_user_and_a_tenant_are_materialized_from_the_browser_and_their_text_stays_text(engine, home, tmp_path):
    engine.ingest([*everyday(8, user="O'Brien"), memory("markup", MARKUP, user="O'Brien")])
    engine.refresh()
    [before] = column(engine, "SELECT max(computed_at) FROM snapshot_history")
    partitions = {"user": "acme/O%27Brien", "tenant": "acme"}

    with (
        dagster_ui(tmp_path, MEMSYNC_DAGSTER_PREVIEWS="true") as (url, _),
        open_instance(home) as instance,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[LOOPBACK_ONLY]).new_page()
        page.set_default_timeout(120_000)
        wait_for(
            lambda: instance.get_latest_materialization_event(dg.AssetKey("enrichment")), "the sensor's first tick"
        )

        for kind, key in partitions.items():
            materialize(page, url, kind, key)
            finished = dg.RunsFilter(job_name=f"recompute_{kind}", statuses=FINISHED)
            [run] = wait_for(lambda finished=finished: instance.get_runs(finished), "the run")

            assert run.is_success
            assert column(engine, f"SELECT computed_at FROM {kind}_snapshots")[0] > before
            expect(open_preview(page, url, f"{kind}_snapshot", key)).to_contain_text("Themes")
            cell = open_preview(page, url, f"{kind}_most_recent", key).get_by_role("cell").filter(has_text="Zanzibar")
            cell = cell.last  # the innermost
            assert cell.inner_text().replace("\u2060", "") == MARKUP.replace("a@shop.invalid", "[email]")
            assert cell.locator("*").count() == 0
