import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client

from memsync_pipeline.ingest.loading import ingest_rows
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.interfaces.mcp_server import build_server
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.warehouse.querying import query
from tests.enrich.trackers.conftest import ROWS
from tests.serving.builders import RISK, count, tool


@asynccontextmanager
async def agent(store, tenant="acme", user="ana"):
    with Snapshots(store) as snapshots:
        async with Client(build_server(snapshots, Scope(tenant, user))) as client:
            yield client


async def refusal(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error
    return result.content[0].text


@pytest.mark.anyio
async def test_an_agent_stores_a_decision_and_learns_why_it_no_longer_holds(store):
    async with agent(store) as client:
        fact = await tool(client, "store", content="The vendor offers a nightly export.", emotion="trust")
        meta = {"decision": "Migrate at night", "edges": [{"target_id": fact["record_id"], "relation": "DerivedFrom"}]}
        records = [
            {"content": "We migrate at night.", "meta_json": json.dumps(meta)},
            {"content": '{"looks": "like JSON"}'},
        ]
        decision, _ = (await tool(client, "batch_store", records_json=json.dumps(records)))["results"]
        await tool(client, "update", record_id=decision["record_id"], content="We migrate the ledger at night.")

        (hit,) = (await tool(client, "recall", query="ledger", stores="episodic, semantic", limit=10**9))["memories"]
        assert (hit["record_id"], hit["text"]) == (decision["record_id"], "We migrate the ledger at night.")
        assert (await tool(client, "recall", query="vendor"))["memories"][0]["emotion"] == "trust"
        assert "nightly export" in await tool(client, "why", id=decision["record_id"])
        assert "confirm" in await refusal(client, "forget", record_ids=fact["record_id"], confirm=False)
        assert await tool(client, "forget", record_ids=fact["record_id"], confirm=True) == {"records_deleted": 1}

        (risk,) = (await tool(client, "intelligence", limit=1))["risks"]
        reasoning = await tool(client, "why", id=risk["id"])
        assert "[undermined]" in reasoning and "nightly export" not in reasoning
        assert (await tool(client, "inspect", record_id=risk["memory_ids"][0]))["meta"]["decision"] == meta["decision"]
    assert query(store, "SELECT user_id FROM user_snapshots").rows() == [("ana",)]


@pytest.mark.anyio
async def test_calls_written_for_cerememory_work(store):
    async with agent(store, user="ben") as client:
        await tool(client, "store", content="Not ana's.")
    async with agent(store) as client:
        await tool(client, "store", content="The launch went well.", emotion="happy")
        await tool(client, "batch_store", records_json=[{"content": "The invoice was wrong.", "emotion": " Angry"}])

        listed = (await tool(client, "recall"))["memories"]

        assert [(hit["text"], hit["emotion"]) for hit in listed] == [
            ("The invoice was wrong.", "anger"),
            ("The launch went well.", "joy"),
        ]
        assert (await tool(client, "recall", query=" ", limit=1))["memories"] == listed[:1]
        stats = await tool(client, "stats")
        assert (stats["total_records"], stats["total_recall_count"]) == (2, 0)
        assert "joy, trust" in await refusal(client, "store", content="Hm.", emotion="bored")


@pytest.mark.anyio
async def test_the_journal_is_written_gated_and_dreamed(store):
    async with agent(store) as client:
        await tool(
            client, "store_raw", content="The cutover is on Tuesday.", session_id="s1", meta_json={"intent": "Plan"}
        )
        secret = {"content": "The cutover password is swordfish.", "session_id": "s1", "secrecy_level": "secret"}
        await tool(client, "batch_store_raw", records_json=[secret])

        (entry,) = (await tool(client, "recall_raw", query="cutover"))["records"]
        assert (entry["text"], entry["meta"]["intent"]) == ("The cutover is on Tuesday.", "Plan")
        assert (await tool(client, "recall_raw", secrecy_levels="public,secret"))["total_candidates"] == 2
        assert (await tool(client, "dream_tick"))["episodic_summaries_created"] == 1


@pytest.mark.anyio
async def test_bad_input_and_other_users_records_are_tool_errors(store):
    async with agent(store, user="ben") as client:
        bens = await tool(client, "store", content=RISK)
        (insight, *_) = (await tool(client, "intelligence"))["risks"]

    async with agent(store) as client:
        assert "meta.confidence" in await refusal(client, "store", content=RISK, meta_json='{"confidence": 2}')
        assert "meta_json is not JSON" in await refusal(client, "store", content=RISK, meta_json="{")
        assert "records_json[1]" in await refusal(
            client, "batch_store", records_json='[{"content": "a"}, {"txt": "b"}]'
        )
        assert "supplier" not in str(await tool(client, "intelligence", scope="tenant")).lower()
        for name, arguments in [("inspect", {}), ("update", {"content": "Mine now."})]:
            assert "There is no" in await refusal(client, name, record_id=bens["record_id"], **arguments)
        assert "There is no" in await refusal(client, "why", id=insight["id"])
        assert await tool(client, "forget", record_ids=bens["record_id"], confirm=True) == {"records_deleted": 0}
    assert count(store, "memories") == 1

    async with agent(store, user=None) as client:
        (risk,) = (await tool(client, "intelligence", scope="tenant"))["risks"]
        assert "supplier" in await tool(client, "why", id=risk["id"])


@pytest.mark.e2e
@pytest.mark.parametrize("ending", ["stdin closes", "terminated"])
def test_stdout_holds_only_protocol_and_the_end_publishes(store, ending):
    command = [sys.executable, "-m", "memsync_pipeline", "mcp", "--tenant", "acme", "--user", "ana"]
    settings = {"MEMSYNC_LOG_LEVEL": "debug", "MEMSYNC_PUBLISH_DELAY_SECONDS": "3600"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, env=os.environ | settings) as server:

        def send(method, params, **identity):
            print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | identity), file=server.stdin)
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"] if identity else None

        send("initialize", hello, id=1)
        send("notifications/initialized", {})
        assert len(send("tools/list", {}, id=2)["tools"]) == 18
        send("tools/call", {"name": "store", "arguments": {"content": RISK}}, id=3)
        assert "supplier" in send("tools/call", {"name": "intelligence"}, id=4)["content"][0]["text"]
        server.terminate() if ending == "terminated" else server.stdin.close()

        assert (server.stdout.read(), server.wait(60)) == ("", 0)
    assert count(store, "outbox") == 0


@pytest.mark.anyio
async def test_a_tenants_agent_manages_trackers_and_a_users_agent_reads_only_its_own_matches(store):
    ingest_rows(store, ROWS, IngestOptions())
    async with agent(store, user=None) as staff, agent(store, user="u1") as user:
        new = {"name": "churn", "question": "talks about cancelling", "examples": ["Please close my account."]}
        assert (await tool(staff, "track", **new))["memory_count"] == 3
        assert [one["name"] for one in await tool(staff, "trackers")] == ["churn"]

        own = await tool(user, "trackers", name="churn")
        assert {match["user_id"] for match in own["quotes"] + own["borderline"] + own["users"]} == {"u1"}
        offered = {one.name for one in (await user.list_tools()).tools}
        assert offered.isdisjoint({"track", "mark_match", "untrack", "alerts", "users"})

        assert (await tool(staff, "mark_match", name="churn", memory="m1", right=False))["memory_count"] < 3
        assert (await tool(staff, "alerts"))["alerts"] == []
        assert not (await staff.call_tool("untrack", {"name": "churn"})).is_error
        assert "no tracker" in await refusal(staff, "trackers", name="churn")
