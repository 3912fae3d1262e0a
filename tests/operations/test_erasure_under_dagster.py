import dagster as dg
import pytest

from memsync_pipeline.assets.instance import open_instance
from memsync_pipeline.operations.verification import verify
from tests.operations.planted import TENANT, USER, WORD, files_with, load, plant, traces
from tests.orchestration.services import dagster_ui, wait_for
from tests.pipeline.builders import RISK, memory


@pytest.mark.e2e
def test_a_word_that_went_through_dagster_is_in_no_file_after_erasing_beside_the_daemon(
    store, engine, memsync, home, tmp_path
):
    sources = plant(store, tmp_path)
    engine.ingest([memory("latest", f"{RISK} Blame {WORD}.", user=USER)])
    succeeded = dg.RunsFilter(job_name="refresh_dirty_users", statuses=[dg.DagsterRunStatus.SUCCESS])

    with (
        dagster_ui(tmp_path, MEMSYNC_DAGSTER_PREVIEWS="true", MEMSYNC_SENSOR_SECONDS="2"),
        open_instance(home) as instance,
    ):
        wait_for(lambda: instance.get_run_ids(succeeded), "the sensor's run")
        assert files_with(home / "dagster", WORD)

        erased = memsync("erase", "--tenant", TENANT, "--user", USER, "--confirm")

        assert erased.returncode == 0, erased.stderr
        assert traces(store) == set()
        load(store, sources)
        earlier = set(instance.get_run_ids(succeeded))
        engine.ingest([memory("afterwards", RISK, user="bo")])
        wait_for(lambda: set(instance.get_run_ids(succeeded)) - earlier, "the next run")

    assert traces(store) == set()
    assert verify(store) == []
