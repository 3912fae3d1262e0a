"""What a door cannot honour it refuses, before anything is written or deleted."""

import hashlib
import json

import pytest

from memsync_pipeline.interfaces.grpc_api import memsync_pb2 as pb
from memsync_pipeline.interfaces.grpc_api.memsync_pb2_grpc import EncodeStub, RecallStub
from memsync_pipeline.model.memory import ATTRIBUTES
from tests.serving import test_grpc, test_mcp
from tests.serving.builders import NO_SUCH_UUID, RISK, add, content, count, error, raw, tool


def test_a_key_that_a_v1_route_does_not_know_is_refused_by_name(site):
    http, note = site.http(), {"content": content("A note.")}
    memory = add(http, RISK)
    archive = http.post("/v1/lifecycle/export", json={"stores": ["working"]}).json()["archive_data"]
    replacing = {"archive_id": "a", "archive_data": archive, "strategy": "replace"}

    for method, path, body, named in [
        ("POST", "/v1/encode", note | {"meta_json": "{}"}, "meta_json"),
        ("POST", "/v1/encode/batch", {"records": [note, note | {"created_at": "2020-01-01"}]}, "records[1].created_at"),
        ("POST", "/v1/encode/raw", raw("Said.", secrecy="secret"), "secrecy"),
        ("PATCH", f"/v1/encode/{memory['uuid']}", {"text": "New words."}, "text"),
        ("POST", "/v1/recall/query", {"cue": {"temporal": {"since": "2999-01-01"}}}, "since"),
        ("POST", "/v1/lifecycle/import", replacing | {"dry_run": True}, "dry_run"),
    ]:
        response = http.request(method, path, json=body)
        assert error(response) == (400, "VALIDATION_ERROR") and named in response.json()["message"], response.text

    assert (count(site.store, "memories"), count(site.store, "journal")) == (1, 0)
    of_the_protocol = {"header": {"protocol": "cmp"}, "record_id": memory["uuid"]}
    assert http.patch(f"/v1/encode/{memory['uuid']}", json=note | of_the_protocol).status_code == 204


def test_a_tenants_key_acts_for_the_default_user_on_v1_only_if_no_other_is_named(site):
    key, note = site.key(), {"content": content("A note on the supplier.")}
    nameless, ana = site.http(None, key), site.http("ana", key)
    of_ana = add(ana, RISK)

    for response in (
        nameless.post("/v1/encode", json=note | {"end_user_id": "ben"}),
        nameless.post("/v1/encode/batch", json={"records": [note | {"user_id": "ben"}]}),
        nameless.post("/v1/encode?end_user_id=ben", json=note),
    ):
        assert error(response) == (400, "VALIDATION_ERROR")
    stored = nameless.post("/v1/encode", json=note).json()

    assert count(site.store, "memories", "user_id = 'default'") == 1
    for http, own in ((nameless, stored["memory_id"]), (ana, of_ana["id"])):
        found = http.post("/v1/recall/query", json={"cue": {"text": "supplier"}}).json()["memories"]
        assert [hit["memory_id"] for hit in found] == [own]
    assert error(nameless.get(f"/v1/introspect/record/{of_ana['uuid']}")) == (404, "RECORD_NOT_FOUND")


def test_a_dry_run_in_the_query_deletes_nothing(site):
    http = site.http()
    memory = add(http, RISK)

    for path, body, status in [
        ("/memory/forget", {"memory_ids": [memory["id"]]}, 422),
        ("/v1/lifecycle/forget", {"record_ids": [memory["uuid"]], "confirm": True}, 400),
    ]:
        response = http.request("DELETE", path, params={"dry_run": "true"}, json=body)
        assert error(response) == (status, "VALIDATION_ERROR") and "dry_run" in response.text

    assert count(site.store, "memories") == 1
    assert error(http.get("/memory/export?since=2999-01-01")) == (422, "VALIDATION_ERROR")


@pytest.mark.anyio
async def test_an_argument_that_a_tool_does_not_have_is_refused(store):
    async with test_mcp.agent(store) as client:
        stored = await tool(client, "store", content=RISK)

        assert "meta_json" in await test_mcp.refusal(client, "store", content=RISK, meta={"decision": "Wait"})
        assert "dry_run" in await test_mcp.refusal(
            client, "forget", record_ids=stored["record_id"], confirm=True, dry_run=True
        )
        assert (await tool(client, "recall", query="supplier", activation_depth=1))["memories"]
    assert count(store, "memories") == 1


def test_grpc_gives_back_what_steers_a_memory_and_survives_an_archives_odd_keys(start):
    site = start(grpc_port=0)
    encode, recall = EncodeStub(site.channel()), RecallStub(site.channel())
    encode.Store(pb.StoreRequest(text=RISK, importance=0, topic="launch", content_type="report", tags=["legal"]))
    odd = {"id": NO_SUCH_UUID, "store": "episodic", "content": content("An oddity."), "metadata_json": 3, "topic": 4}
    line = json.dumps(odd) + "\n"
    head = json.dumps({"version": "1.0", "timestamp": "2026-01-01T00:00:00Z", "record_count": 1})
    foot = json.dumps({"checksum": hashlib.sha256(line.encode()).hexdigest()})
    archive = {"archive_id": "a", "archive_data": list(f"{head}\n{line}{foot}\n".encode())}
    site.bare().post("/v1/lifecycle/import", json=archive).raise_for_status()

    record = recall.Query(pb.QueryRequest(text="supplier")).memories[0].record

    assert (record.topic, record.content_type, list(record.tags)) == ("launch", "report", ["legal"])
    assert record.HasField("importance")
    assert recall.Query(pb.QueryRequest(text="oddity")).memories[0].record.id == NO_SUCH_UUID
    # The length is refused before any record is looked at.
    too_many = pb.BatchRequest(records=[pb.StoreRequest(metadata_json="{")] * 1001)
    assert "at most 1000" in test_grpc.refusal(encode.Batch, too_many, [])[1]


def test_a_server_takes_and_normalises_every_field_that_a_file_can_give(site, engine):
    http, decomposed = site.http(), "Cafe\u0301 opens on Monday"
    fields = {name: [decomposed] if field.is_list else decomposed for name, field in ATTRIBUTES.items()}
    fields |= {"importance": 0.5, "tags": ["cafe\u0301"]}
    engine.ingest([{"id": "loaded", "text": decomposed} | fields], tenant="acme", user="ana")

    added = add(http, decomposed, client_ref="sent", **fields)
    encoded = http.post("/v1/encode", json={"content": content(decomposed)} | fields).json()

    with site.store.read() as db:
        (row,) = db.all(f"SELECT DISTINCT text, {', '.join(ATTRIBUTES)} FROM memories")
    assert row.text == row.topic == added["key_points"][0] == "Caf\u00e9 opens on Monday"
    assert add(http, decomposed)["reason"] == "duplicate"
    sent = http.get(f"/v1/introspect/record/{encoded['record_id']}").json()["content"]["blocks"][0]["data"]
    assert bytes(sent).decode() == decomposed
    refused = http.post("/v1/encode", json={"content": content("Fine"), "topic": "a" + "\u0301" * 101})
    assert refused.status_code == 400 and refused.json()["message"].startswith("topic has over 100")
