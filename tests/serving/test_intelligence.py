import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

from memsync_pipeline.interfaces.server import serving
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import open_store
from memsync_pipeline.store.memories import store_memory
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.warehouse.querying import query
from tests.serving.builders import RISK, add, error, eventually
from tests.synthesis.llm.conftest import stub  # noqa: F401

PATH = "/memory/intelligence"


def test_get_post_the_official_client_and_the_command_give_one_snapshot(site, memsync):
    http = site.http()
    memory = add(http, RISK)
    add(site.http("ben"), "Ben is planting tomatoes in the garden this spring.")

    snapshot = http.post(PATH).json()

    assert (snapshot["scope"], snapshot["user_id"], snapshot["watermark"]) == ("user", "ana", memory["id"])
    assert snapshot["risks"][0]["memory_ids"] == [memory["id"]]
    assert snapshot == http.get(PATH).json() == site.memorysync().intelligence()
    assert snapshot == json.loads(memsync("show", "--tenant", "acme", "--user", "ana", "--json").stdout)
    tenant = site.http(None).post(PATH, json={"scope": "tenant"}).json()
    assert (tenant["user_id"], tenant["user_count"]) == (None, 2)
    assert tenant == site.memorysync(user=None).intelligence(scope="tenant")


def test_a_user_without_memories_gets_an_empty_snapshot(site):
    http = site.http("nobody")

    response = http.get(PATH)

    snapshot = response.json()
    assert (snapshot["version"], snapshot["themes"], snapshot["risks"], snapshot["memory_ids"]) == (0, [], [], [])
    assert http.get(PATH, headers={"If-None-Match": response.headers["etag"]}).status_code == 304


def test_the_etag_holds_until_the_answer_changes(site):
    http = site.http()
    add(http, RISK)
    first = http.get(PATH)
    known = {"If-None-Match": f'"other", W/{first.headers["etag"]}'}

    http.post("/memory/query", json={"query": "supplier"}).raise_for_status()
    assert [http.request(method, PATH, headers=known).status_code for method in ("GET", "POST")] == [304, 304]
    assert site.http("ben").get(PATH, headers=known).status_code == 200
    add(http, "The office plants were watered today.", importance=0.01)
    assert http.get(PATH, headers=known).json()["watermark"] > first.json()["watermark"]


def test_force_recomputes_a_clean_snapshot_and_limit_shortens_it(site):
    http = site.http()
    for topic in ("billing", "garden", "running"):
        for number in range(3):
            add(http, f"Planned step {number} of the {topic} project with the team.", topic=topic)
    whole = http.get(PATH).json()

    assert http.get(PATH).json()["computed_at"] == whole["computed_at"]
    assert http.post(PATH, json={"force": True}).json()["computed_at"] > whole["computed_at"]
    short = site.memorysync().intelligence(limit=1)
    assert len(whole["themes"]) == 3 and short["themes"] == whole["themes"][:1]
    assert set(short["themes"][0]["memory_ids"]) <= {memory["memory_id"] for memory in short["memories"]}
    assert len(short["memories"]) < len(whole["memories"])
    assert error(http.get(PATH, params={"scope": "world"})) == (422, "VALIDATION_ERROR")


def test_many_readers_of_a_dirty_snapshot_cause_one_synthesis(site, monkeypatch):
    runs, synthesise = [], BuiltinSynthesiser.synthesise
    monkeypatch.setattr(BuiltinSynthesiser, "synthesise", lambda *given: runs.append(1) or synthesise(*given))
    http, together = site.http(), threading.Barrier(8)
    memory = add(http, RISK)

    def read(_):
        together.wait()
        return http.get(PATH).json()

    with ThreadPoolExecutor(8) as pool:
        snapshots = list(pool.map(read, range(8)))

    assert {(snapshot["version"], snapshot["watermark"]) for snapshot in snapshots} == {(1, memory["id"])}
    assert len(runs) == 1


def test_a_reader_who_arrives_during_a_recompute_still_sees_their_write(store, monkeypatch):
    ana, entered, proceed = Scope("acme", "ana"), threading.Event(), threading.Event()
    synthesise = BuiltinSynthesiser.synthesise

    def held(*given):
        entered.set()
        proceed.wait(60)
        return synthesise(*given)

    monkeypatch.setattr(BuiltinSynthesiser, "synthesise", held)
    early = store_memory(store, ana, {"text": RISK}).memory
    with Snapshots(store) as snapshots, ThreadPoolExecutor(2) as pool:
        first = pool.submit(snapshots.read, ana)
        entered.wait(60)
        late = store_memory(store, ana, {"text": "The vendor's outage blocks the release."}).memory
        second = pool.submit(snapshots.read, ana)
        eventually(second.running)
        proceed.set()

        assert (first.result().watermark, second.result().watermark) == (early.memory_id, late.memory_id)


def test_a_read_and_a_delete_reach_the_warehouse_unasked(start):
    site = start(publish_delay_seconds=0)
    http = site.http()
    memory = add(http, RISK)

    def published():
        return query(site.store, "SELECT memory_id FROM citations WHERE user_id = 'ana'").to_series().to_list()

    assert published() == []
    http.get(PATH).raise_for_status()
    assert set(eventually(published)) == {memory["id"]}
    http.request("DELETE", "/memory/forget", json={"memory_ids": [memory["id"]]}).raise_for_status()
    eventually(lambda: not published())


def test_stopping_the_server_publishes_what_is_due(start):
    site = start()
    with open_store(publish_delay_seconds=3600) as store, serving(store) as second:
        http = site.http()
        add(http, RISK)
        assert query(store, "SELECT * FROM user_snapshots").is_empty()
        http.get(second.url + PATH).raise_for_status()

    assert query(site.store, "SELECT user_id FROM user_snapshots").rows() == [("ana",)]


def test_a_model_that_never_answers_does_not_stop_repeated_dirty_reads(stub, start):  # noqa: F811
    stub.usual = lambda exchange: exchange.hang()
    # Were the deadline not kept, the call would outlast the client's patience.
    http = start(read_deadline_seconds=3, llm_timeout_seconds=3600).http()

    def write_then_read(number):
        memory = add(http, f"{RISK} Report {number}.")
        snapshot = http.get(PATH).json()
        return snapshot["synthesiser"], snapshot["watermark"] >= memory["id"], bool(snapshot["risks"])

    def four_at_once():
        assert set(pool.map(write_then_read, islice(numbers, 4))) == {("builtin", True, True)}
        return len(stub.requests) >= 2  # on a busy machine the deadline can pass before the model is even asked

    numbers = count()
    with ThreadPoolExecutor(4) as pool:
        eventually(four_at_once)


def test_a_request_for_an_end_user_gets_the_tenants_snapshot_without_others_words(site):
    for user in ("ana", "ben"):
        add(site.http(user), RISK)
    path = "/memory/intelligence?scope=tenant"

    assert "supplier" in site.http(None).get(path).text
    bound = site.http(None, site.key(user="ana"))
    for reply in (site.http("ana").get(path), site.http(None).get(f"{path}&end_user_id=ana"), bound.get(path)):
        assert reply.json()["scope"] == "tenant" and "supplier" not in reply.text
