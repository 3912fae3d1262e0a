import dagster as dg
import pytest

from memsync_pipeline.assets.instance import open_instance
from tests.orchestration.pipeline import Pipeline


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as ephemeral:
        yield ephemeral


@pytest.fixture(scope="session")
def stored_instance(tmp_path_factory):
    with open_instance(tmp_path_factory.mktemp("schedules")) as stored:
        yield stored


@pytest.fixture
def scheduler(home, stored_instance):
    yield Pipeline(stored_instance)
    stored_instance.run_storage.wipe()


@pytest.fixture
def pipeline(home, instance):
    return Pipeline(instance)
