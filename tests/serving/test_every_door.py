import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from memsync_pipeline.interfaces.grpc_api import memsync_pb2 as pb
from memsync_pipeline.interfaces.grpc_api.memsync_pb2_grpc import EncodeStub, RecallStub
from tests.serving.builders import NO_SUCH_UUID, add, content, tool

META = {
    "schema_version": 1,
    "capture_status": "provided",
    "intent": "Shorten the build",
    "rationale": "Le délai était trop long",
    "trigger": "review",
    "goals": ["fast feedback"],
    "evidence": [
        {
            "record_id": None,
            "raw_record_id": NO_SUCH_UUID,
            "label": "log",
            "excerpt": "",
            "uri": None,
            "confidence": 0.0,
        }
    ],
    "assumptions": ["smoke tests suffice"],
    "alternatives": [{"option": "full suite", "reason": "slow", "chosen": False}],
    "decision": "Run smoke tests",
    "confidence": 0.8,
    "source_record_ids": ["note-1"],
    "parent_meta_ids": [],
    "context_edges": [
        {
            "source_id": None,
            "target_id": NO_SUCH_UUID,
            "relation": "chose_over",
            "rationale": "cheaper",
            "evidence": [],
            "confidence": None,
            "created_at": None,
        }
    ],
    "tags": ["ci"],
    "captured_at": "2026-01-31T09:30:00.123456789Z",
    "reviewer": {"team": 7},
}
TYPED_META = pb.MetaMemory(
    schema_version=1,
    capture_status=pb.CAPTURE_STATUS_PROVIDED,
    **{name: META[name] for name in ("intent", "rationale", "trigger", "goals", "assumptions", "decision")},
    **{name: META[name] for name in ("confidence", "source_record_ids", "tags", "captured_at")},
    evidence=[pb.Evidence(raw_record_id=NO_SUCH_UUID, label="log", excerpt="", confidence=0)],
    alternatives=[pb.Alternative(option="full suite", reason="slow")],
    context_edges=[pb.MetaEdge(target_id=NO_SUCH_UUID, relation=pb.RELATION_CHOSE_OVER, rationale="cheaper")],
    extra_json='{"reviewer":{"team":7}}',
)


@pytest.mark.first_pass
@pytest.mark.anyio
async def test_meta_written_through_each_door_is_read_through_each_of_the_others(start, memsync):
    site = start(grpc_port=0)
    key, scope = site.key(user="ana"), ["--tenant", "acme", "--user", "ana"]
    http, metadata = site.http(key=key), [("x-api-key", key)]
    encode, recall = EncodeStub(site.channel()), RecallStub(site.channel())
    launch = StdioServerParameters(
        command=sys.executable, args=["-m", "memsync_pipeline", "mcp", *scope], env={**os.environ}
    )

    async with Client(launch) as agent:
        add(http, "Written by memorysync", meta=META)
        http.post("/v1/encode", json={"content": content("Written by cerememory"), "meta": META}).raise_for_status()
        encode.Store(pb.StoreRequest(text="Written by grpc", meta=TYPED_META), metadata=metadata)
        await tool(agent, "store", content="Written by mcp", meta_json=json.dumps(META))
        assert memsync("store", "Written by terminal", "--meta-json", json.dumps(META), *scope).returncode == 0

        for door in ("memorysync", "cerememory", "grpc", "mcp", "terminal"):
            (memory,) = http.post("/memory/query", json={"query": door}).json()["memories"]
            (hit,) = recall.Query(pb.QueryRequest(text=door), metadata=metadata).memories
            assert memory["meta"] == META, door
            assert hit.record.meta == TYPED_META, door
            assert http.get(f"/v1/introspect/record/{memory['uuid']}").json()["meta"] == META, door
            assert (await tool(agent, "inspect", record_id=memory["uuid"]))["meta"] == META, door
            assert json.loads(memsync("inspect", memory["uuid"], "--json", *scope).stdout)["meta"] == META, door
