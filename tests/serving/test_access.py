import json
import re

import pytest

from memsync_pipeline.interfaces.http.guard import PUBLIC_PATHS
from memsync_pipeline.pipeline.trackers import add_tracker
from tests.serving.builders import RISK, add, content, count, error, raw

SECRET = "zanzibar"


def test_a_key_works_until_the_command_revokes_it_and_the_server_stays_shut(site, memsync):
    created = memsync("keys", "create", "--tenant", "acme", "--user", "ana", "--name", "bot")
    (key,) = created.stdout.split()
    http = site.bare({"Authorization": f"Bearer {key}"})
    assert add(http, RISK)["end_user_id"] == "ana"

    (listed,) = json.loads(memsync("keys", "list", "--json").stdout)
    with site.store.read() as db:
        assert key[-40:] not in repr(db.all("SELECT * FROM api_keys")) + memsync("keys", "list").stdout
    assert memsync("keys", "revoke", listed["key_id"]).returncode == 0

    assert error(http.get("/memory/intelligence")) == (401, "UNAUTHORIZED")
    assert error(site.bare().get("/memory/intelligence")) == (401, "UNAUTHORIZED")
    assert memsync("keys", "revoke", "0123456789ab").returncode == 1


def test_erasing_a_user_or_tenant_ends_their_keys(site, memsync):
    of_ana, of_tenant = site.http(key=site.key(user="ana")), site.http("ben")
    add(of_ana, RISK)
    add(of_tenant, RISK)

    assert memsync("erase", "--tenant", "acme", "--user", "ana", "--confirm").returncode == 0
    assert [http.get("/memory/export").status_code for http in (of_ana, of_tenant)] == [401, 200]
    assert memsync("erase", "--tenant", "acme", "--confirm").returncode == 0
    assert [http.get("/memory/export").status_code for http in (of_tenant, site.bare())] == [401, 401]


def test_the_key_decides_the_tenant_and_a_bound_key_the_user(site):
    bound = site.key(user="ana")

    http = site.http("Zoë/../%2F")
    http.headers["X-Tenant-ID"] = "globex"
    add(http, RISK, tenant_id="globex", user_id="gus")

    with site.store.read() as db:
        assert db.all("SELECT tenant_id, user_id FROM memories") == [("acme", "Zoë/../%2F")]
    assert error(site.http(None).get("/memory/export")) == (400, "MISSING_END_USER_ID")
    assert error(site.http("ben", bound).get("/memory/export")) == (403, "FORBIDDEN")
    ana = site.http(None, bound)
    assert error(ana.post("/memory/add", json={"text": RISK, "end_user_id": "ben"})) == (403, "FORBIDDEN")
    assert error(ana.get("/memory/intelligence?end_user_id=ben")) == (403, "FORBIDDEN")
    assert error(ana.get("/memory/intelligence?scope=tenant&end_user_id=ben")) == (403, "FORBIDDEN")
    twice = [("X-End-User-ID", "ana"), ("X-End-User-ID", "ben")]
    assert site.http(None).get("/memory/export", headers=twice).status_code == 422


def test_without_keys_only_programs_on_this_machine_are_answered(site):
    http = site.bare()
    assert add(http, RISK)["end_user_id"] == "default"
    assert site.memorysync("default", key="the client insists on one").intelligence()["risks"]
    assert http.get("/memory/export", headers={"Origin": site.url, "Sec-Fetch-Site": "same-origin"}).is_success
    assert http.get("/memory/export", headers={"Host": "localhost:8420"}).is_success

    for headers in (
        {"Host": "pages.example"},
        {"Host": "127.0.0.1.pages.example"},
        {"Origin": "https://pages.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "192.0.2.7"},
    ):
        assert error(http.post("/memory/add", json={"text": "Planted by a page."}, headers=headers)) == (
            403,
            "FORBIDDEN",
        )
        assert error(http.get("/v1/introspect/stats", headers=headers)) == (403, "FORBIDDEN")
    assert http.get("/health", headers={"Host": "pages.example"}).status_code == 403
    assert count(site.store, "memories") == 1
    assert site.http().get("/memory/export", headers={"Host": "memory.example"}).is_success
    assert http.get("/health", headers={"Host": "memory.example"}).is_success


def test_without_keys_the_server_will_not_listen_beyond_loopback(memsync):
    result = memsync("serve", "--host", "0.0.0.0", "--port", "0")

    assert result.returncode == 1 and "memsync keys create" in result.stderr


def attempts(memory, own_id, archive):
    """For each route, a request aimed at `memory` as far as the route allows, and the status that it must get."""
    number, uuid = memory["id"], memory["uuid"]
    relation = {"to_memory_id": number, "relationship_type": "contradiction"}
    edge = {"context_edges": [{"target_id": uuid, "relation": "supports"}]}
    link = {"target_id": uuid, "association_type": "semantic", "weight": 1}
    replacing = {"archive_id": "a", "archive_data": archive, "strategy": "replace"}
    return [
        ("GET", "/memory/{memory_id}", number, None, 404),
        ("PATCH", "/memory/{memory_id}", number, {"importance": 0.1}, 404),
        ("GET", "/memory/{memory_id}/history", number, None, 404),
        ("POST", "/memory/{memory_id}/feedback", number, {"signal": "negative"}, 404),
        ("POST", "/memory/{memory_id}/relations", number, relation | {"to_memory_id": own_id}, 404),
        ("POST", "/memory/{memory_id}/relations", own_id, relation, 404),
        ("POST", "/memory/add", None, {"text": "Same reference.", "client_ref": memory["source_id"]}, 200),
        ("POST", "/memory/bulk-add", None, {"items": [{"text": "Same UUID.", "client_ref": uuid}]}, 200),
        ("POST", "/memory/batch-update", None, {"items": [{"memory_id": number, "importance": 0.1}]}, 207),
        ("POST", "/v1/encode", None, {"content": content("Linked."), "meta": edge, "associations": [link]}, 200),
        ("POST", "/v1/encode/batch", None, {"records": [{"content": content("Linked too."), "meta": edge}]}, 200),
        ("POST", "/v1/encode/raw", None, raw("Said.", meta=edge), 200),
        ("POST", "/v1/encode/raw/batch", None, {"records": [raw("Said too.")]}, 200),
        ("POST", "/memory/query", None, {"query": SECRET}, 200),
        ("POST", "/memory/retrieve", None, {"query": SECRET}, 200),
        ("GET", "/memory/export", None, None, 200),
        ("GET", "/memory/intelligence", None, None, 200),
        ("POST", "/memory/intelligence", None, {"force": True}, 200),
        ("GET", "/v1/introspect/record/{record_id}", memory["other_uuid"], None, 404),
        ("PATCH", "/v1/encode/{record_id}", memory["other_uuid"], {"content": content("Overwritten.")}, 404),
        ("POST", "/v1/recall/query", None, {"cue": {"text": SECRET}}, 200),
        ("POST", "/v1/recall/query", None, {"cue": {"temporal": {"start": "2001-01-01"}}}, 200),
        ("POST", "/v1/recall/raw", None, {"session_id": "s1"}, 200),
        ("POST", "/v1/recall/graph", None, {"center_id": memory["other_uuid"], "include_meta": True}, 200),
        ("POST", "/v1/recall/graph", None, {"include_meta": True}, 200),
        ("POST", "/v1/lifecycle/dream-tick", None, {}, 200),
        ("POST", "/v1/lifecycle/export", None, {"include_raw_journal": True}, 200),
        ("GET", "/v1/introspect/stats", None, None, 200),
        ("GET", "/v1/why/{id}", memory["other_uuid"], None, 404),
        *(("GET", f"/v1/{name}", None, None, 200) for name in ("slice", "brief", "changes", "trackers")),
        ("GET", "/v1/compare", None, None, 200),
        *(("GET", path, None, None, 403) for path in ("/v1/users", "/v1/alerts", "/v1/corrections", "/metrics")),
        ("GET", "/v1/trackers/{name}", "deals", None, 200),
        ("GET", "/v1/trackers/{name}/matches", "deals", None, 200),
        ("POST", "/v1/trackers", None, {"name": "mine", "question": SECRET}, 403),
        ("POST", "/v1/trackers/{name}/verdicts", "deals", {"memory": number, "right": False}, 403),
        ("DELETE", "/v1/trackers/{name}", "deals", None, 403),
        ("POST", "/v1/themes/{theme_id}/rename", 1, {"title": "Mine"}, 403),
        ("POST", "/v1/themes/{theme_id}/hide", 1, None, 403),
        ("POST", "/v1/themes/merge", None, {"theme_ids": [1, 2]}, 403),
        ("POST", "/v1/insights/{insight_id}/dismiss", "0" * 20, None, 403),
        ("DELETE", "/v1/corrections/{correction_id}", 1, None, 403),
        ("DELETE", "/memory/forget", None, {"memory_ids": [number]}, 200),
        ("DELETE", "/v1/lifecycle/forget", None, {"confirm": True, "record_ids": [uuid], "cascade": True}, 200),
        ("DELETE", "/memory/forget", None, {"filters": {"tier": "hot"}}, 200),
        ("DELETE", "/v1/lifecycle/forget", None, {"confirm": True, "store": "episodic"}, 200),
        ("POST", "/v1/lifecycle/import", None, replacing, 200),
    ]


@pytest.mark.parametrize(
    "tenant, user, bound", [("globex", "ana", False), ("acme", "ben", True), ("acme", "ben", False)]
)
def test_no_route_shows_or_changes_the_records_of_another_tenant_or_user(site, store, tenant, user, bound):
    ana, other = site.http(), site.http(None if bound else user, site.key(tenant, user if bound else None))
    memory = add(ana, f"The {SECRET} contract is at serious risk.", client_ref="deal", meta={"intent": SECRET})
    memory["other_uuid"] = add(ana, f"Flights to {SECRET} are booked.")["uuid"]
    ana.post("/v1/encode/raw", json=raw(f"We spoke of {SECRET}.")).raise_for_status()
    archive = other.post("/v1/lifecycle/export", json={}).json()["archive_data"]
    own_id = add(other, "A note of my own.")["id"]
    for owner in {"acme", tenant}:
        add_tracker(store, owner, "deals", "a contract at risk")

    def state():
        exported = ana.post("/v1/lifecycle/export", json={"include_raw_journal": True}).json()
        return exported["checksum"], ana.get("/v1/introspect/stats").json()

    before, tried = state(), set()
    for method, route, name, body, status in attempts(memory, own_id, archive):
        path = re.sub(r"\{\w+\}", str(name), route) + "?by=content_type" * route.endswith("compare")
        response = other.request(method, path, json=body)
        assert response.status_code == status, (route, response.text)
        shown = bytes(response.json()["archive_data"]).decode() if '"archive_data"' in response.text else response.text
        assert SECRET not in shown and ",".join(map(str, SECRET.encode())) not in shown, route
        assert error(site.bare().request(method, path, json=body)) == (401, "UNAUTHORIZED")
        tried.add((method.lower(), route))

    assert state() == before
    routes = site.bare().get("/openapi.json").json()["paths"]
    assert tried == {(method, path) for path in routes.keys() - PUBLIC_PATHS for method in routes[path]}


@pytest.mark.parametrize("path", ["/health", "/readiness"])
def test_a_monitor_may_ask_with_head_and_without_a_key(site, path):
    site.key()

    response = site.bare().head(path)

    assert (response.status_code, response.content) == (200, b"")
