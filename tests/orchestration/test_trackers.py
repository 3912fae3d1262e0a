import pytest

from memsync_pipeline.enrich.trackers import reading
from memsync_pipeline.pipeline.trackers import add_tracker
from tests.enrich.trackers.conftest import ROWS, matched
from tests.orchestration.pipeline import failure_message


@pytest.mark.first_pass
def test_a_sensor_finishes_reading_the_past_for_a_tracker(engine, store, pipeline, monkeypatch):
    monkeypatch.setattr(reading, "STEP", 2)
    engine.ingest(ROWS)
    add_tracker(store, "acme", "churn", "talks about cancelling", seconds=0)

    assert len(pipeline.tick("unread_trackers").run_requests) == 1
    result = pipeline.run("match_trackers")
    assert result.success, failure_message(result)

    assert matched(engine) == {"m0", "m1", "m2"}
    assert not pipeline.tick("unread_trackers").run_requests


@pytest.mark.first_pass
def test_the_alert_sensor_works_through_the_rules(home, pipeline, monkeypatch):
    assert "no alert rule" in pipeline.tick("alerts").skip_message
    monkeypatch.setenv("MEMSYNC_ALERTS", '{"ops": {"url": "http://127.0.0.1/unused", "secret": "key"}}')
    assert pipeline.tick("alerts").skip_message == "ops: 0 sent."
