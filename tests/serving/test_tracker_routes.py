from memsync_pipeline.ingest.loading import ingest_rows
from memsync_pipeline.ingest.options import IngestOptions
from tests.enrich.trackers.conftest import ROWS


def test_a_tenant_manages_trackers_and_an_end_user_sees_only_their_own_matches(site):
    ingest_rows(site.store, ROWS, IngestOptions())
    staff, user, stranger = site.http(None), site.http(None, site.key(user="u1")), site.http(None, site.key("globex"))
    new = {"name": "churn", "question": "talks about cancelling", "examples": ["Please close my account."]}
    assert staff.post("/v1/trackers", json=new).json()["memory_count"] == 3

    own = user.get("/v1/trackers/churn").json()
    assert (own["memory_count"], own["examples"]) == (1, [])
    assert {match["user_id"] for match in own["quotes"] + own["borderline"] + own["users"]} == {"u1"}
    assert [match["source_id"] for match in user.get("/v1/trackers/churn/matches").json()["matches"]] == ["m1"]
    verdict = {"memory": "m1", "right": False}
    refused = (
        user.post("/v1/trackers", json=new),
        user.post("/v1/trackers/churn/verdicts", json=verdict),
        user.delete("/v1/trackers/churn"),
        user.get("/v1/alerts"),
    )
    assert {response.status_code for response in refused} == {403}
    assert stranger.get("/v1/trackers/churn").status_code == 404

    assert staff.post("/v1/trackers/churn/verdicts", json=verdict).json()["memory_count"] < 3
    assert staff.get("/v1/alerts").json()["alerts"] == []
    assert staff.delete("/v1/trackers/churn").status_code == 204
    assert staff.get("/v1/trackers").json() == []
