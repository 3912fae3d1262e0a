import json
import re

import pytest
from mcp import Client

from memsync_pipeline.interfaces.mcp_server import build_server
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.model.scope import Scope
from tests.pipeline.builders import RISK, memory
from tests.serving.builders import error, tool

ROWS = [
    memory("risk", RISK, user="bob", metadata={"plan": "pro", "bobs_key": 1}),
    memory("own", "I prefer meetings in the morning.", user="ana", metadata={"plan": "pro"}),
    memory("far", "The warehouse roof leaks and the stock may be ruined.", tenant="other"),
]


def test_a_tenants_key_gets_every_answer_and_an_end_user_nothing_of_another(site, engine):
    engine.ingest(ROWS)
    engine.refresh()
    tenant = site.http(user=None)

    assert tenant.get("/v1/users?at_risk=true").json()["users"][0]["user_id"] == "bob"
    assert tenant.get("/v1/users?limit=1").json()["more"]
    (risk,) = tenant.get("/v1/slice?scope=tenant&where=plan=pro&from=2026-01-01").json()["risks"]
    assert "supplier" in tenant.get(f"/v1/why/{risk['id']}").text
    assert tenant.get("/v1/compare?scope=tenant&by=plan").json()["groups"][0]["user_count"] == 2
    assert "supplier" in tenant.get("/v1/brief?scope=tenant").text
    feed = tenant.get("/v1/changes?kind=risk").json()
    assert {(one["tenant_id"], one["user_id"]) for one in feed["changes"]} == {("acme", "bob"), ("acme", None)}
    assert tenant.get(f"/v1/changes?kind=risk&after={feed['cursor']}").json()["changes"] == []

    for ana in (site.http("ana"), site.http(None, site.key(user="ana"))):
        for path in ("/v1/users", "/v1/slice?scope=tenant&where=plan=pro", "/v1/compare?scope=tenant&by=plan"):
            assert error(ana.get(path))[0] == 403
        assert ana.get("/metrics").status_code == 403
        assert ana.get("/v1/slice?where=plan=pro").json()["memory_count"] == 1
        assert "morning" in ana.get("/v1/brief").text
        paths = ("brief?scope=tenant", "changes", f"why/{risk['id']}", "why/risk", "slice?where=x=1", "compare?by=x")
        told = "".join(ana.get(f"/v1/{path}").text for path in paths)
        assert "supplier" not in told and "bob" not in told


def test_the_tenants_feed_and_why_tree_hold_no_private_life_or_secret(site, engine):
    worry = memory("worry", "I was diagnosed with cancer and I am scared.", user="ana")
    engine.ingest([*ROWS, worry, memory("login", "The staging password is hunter2x", user="bob")])
    engine.refresh()
    tenant, page, told = site.http(user=None), {"cursor": 0, "more": True}, []

    while page["more"]:
        page = tenant.get(f"/v1/changes?limit=1&after={page['cursor']}").json()
        told += page["changes"]

    assert "bob" in {change["user_id"] for change in told}
    assert "cancer" not in json.dumps(told) + tenant.get("/v1/why/worry").text
    assert "[secret]" in tenant.get("/v1/why/login").text
    assert all("cancer" in site.http("ana").get(path).text for path in ("/v1/changes", "/v1/why/worry"))


@pytest.mark.first_pass
def test_metrics_need_a_key_and_hold_only_numbers(site, engine):
    engine.ingest(ROWS)
    engine.refresh()
    engine.ingest([memory("late", user="ana")])

    lines = [line for line in site.http(user=None).get("/metrics").text.splitlines() if not line.startswith("#")]

    assert all(re.fullmatch(r'memsync_\w+(\{check="[a-z_]+"\})? [0-9.]+', line) for line in lines)
    assert {"memsync_memories 2", "memsync_dirty_users 1"} <= set(lines)
    assert site.bare().get("/metrics").status_code == 401


@pytest.mark.anyio
async def test_an_agent_reads_its_brief_as_a_resource_and_only_the_tenants_agent_sees_users(store, engine):
    engine.ingest(ROWS)
    with Snapshots(store) as snapshots:
        async with Client(build_server(snapshots, Scope("acme", "ana"))) as ana:
            (resource,) = (await ana.list_resources()).resources
            assert (await ana.read_resource(resource.uri)).contents[0].text == engine.brief("acme", "ana")
            assert (await tool(ana, "slice", where=["plan=pro"]))["memory_count"] == 1
            for name, arguments in (("users", {}), ("compare", {"by": "plan", "scope": "tenant"})):
                assert (await ana.call_tool(name, arguments)).is_error
        async with Client(build_server(snapshots, Scope("acme"))) as operator:
            assert "supplier" in json.dumps(await tool(operator, "users"))
            engine.ingest([memory("again", RISK, user="cy")])
            await tool(operator, "track", name="supply", question="trouble with a supplier")
            first = await tool(operator, "tracker_matches", name="supply", limit=1)
            second = await tool(operator, "tracker_matches", name="supply", after=first["next"])
            assert [match["user_id"] for match in first["matches"] + second["matches"]] == ["cy", "bob"]
