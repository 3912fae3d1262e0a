"""One user's edges against another user's records."""

import json
import sqlite3
from contextlib import closing

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import RELATIONS
from memsync_pipeline.pipeline.consistency import check_links
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.pipeline.why import explain, walk
from memsync_pipeline.store.memories import forget_memories, get_record, store_memory, update_memory
from memsync_pipeline.warehouse.querying import query
from memsync_pipeline.why.archive.exporting import export_archive
from memsync_pipeline.why.archive.importing import import_archive
from memsync_pipeline.why.journal import store_entry
from tests.operations.first_format import unpack_fixture

pytestmark = pytest.mark.first_pass

ADA, BOB = Scope("acme", "ada"), Scope("acme", "bob")


def at_risk(store, scope):
    return [risk["text"] for risk in read_snapshot(store, scope).parsed()["risks"] if "decision" in risk["category"]]


@pytest.mark.parametrize("door", ["write", "file", "sql", "journal", "archive"])
def test_an_edge_does_nothing_to_another_users_records(door, store, engine, put, sql, standings):
    names = [put("worry", "The supplier contract is at serious risk.").uuid, put("note").uuid]
    put("plan", decision="Go", assumptions=["Prices hold"], derived_from="worry", confidence=0.2)
    refresh(store)
    before = read_snapshot(store, ADA).json(), explain(store, ADA, "plan")
    edges = [{"relation": relation, "target_id": names[0]} for relation in RELATIONS]
    edges += [{"relation": relation, "source_id": names[1], "target_id": "plan"} for relation in RELATIONS]
    edges += [{"relation": relation, "source_id": "plan", "target_id": "own"} for relation in RELATIONS]
    memory = {"id": "own", "text": "Mine", "meta": {"edges": [*edges, {"relation": "supports", "target_id": "plan"}]}}

    if door == "file":
        engine.ingest([memory], tenant="acme", user="bob")
    elif door == "sql":
        values = "('acme', 'bob', 'own', 'Mine', :meta)"
        sql(
            f"INSERT INTO memories (tenant_id, user_id, source_id, text, meta) VALUES {values}",
            meta=json.dumps(memory["meta"]),
        )
    elif door == "journal":
        store_entry(store, BOB, memory | {"session_id": "s"})
    elif door == "archive":
        store_memory(store, Scope("other", "bob"), memory)
        import_archive(store, BOB, export_archive(store, Scope("other")).data)
    else:
        store_memory(store, BOB, memory)

    for _ in ("written", "deleted"):
        assert standings()["plan"] == "holds"
        assert (read_snapshot(store, ADA).json(), explain(store, ADA, "plan")) == before
        forget_memories(store, BOB, ["own"])


@pytest.mark.parametrize("relation", ["contradicts", "chose_over"])
def test_another_users_decision_can_only_be_contested_and_the_writer_is_named(relation, store, put, standings):
    put("fact")
    put("plan", "Move to the new cluster", decision="Move", derived_from="fact")
    put("next", decision="Then sell the old one", derived_from="plan")
    put("doubt", user="bob", **{relation: "plan"})
    refresh(store)

    assert (standings()["plan"], standings()["next"]) == ("contested", "holds")
    assert at_risk(store, ADA) == ["“Move to the new cluster” is contradicted by a memory of user “bob”."]
    assert query(store, "SELECT contested_by FROM decisions WHERE source_id = 'plan'").item() == "bob"

    forget_memories(store, ADA, ["fact"])
    assert (standings()["plan"], standings()["next"]) == ("undermined", "undermined")


@pytest.mark.sqlite_only
def test_an_erased_user_is_no_longer_named_for_a_contest(store, put, memsync, home):
    put("plan", decision="Move")
    put("doubt", user="zeldarine", contradicts="plan")
    refresh(store)
    store.close()

    assert memsync("erase", "--tenant", "acme", "--user", "zeldarine", "--confirm").returncode == 0

    assert [path.name for path in home.rglob("*") if path.is_file() and b"zeldarine" in path.read_bytes()] == []
    assert "zeldarine" not in str(query(store, "FROM insight_changes").rows())
    assert at_risk(store, ADA) == []


@pytest.mark.parametrize("fate", ["lives", "edited", "contested", "deleted"])
def test_no_reply_tells_whether_another_users_id_exists(fate, store, put):
    uuid = put("fact", decision="Theirs").uuid

    def replies(tenant):
        bob = Scope(tenant, "bob")
        snapshot, graph = read_snapshot(store, bob).parsed(), walk(store, bob, "probe").to_json(include_meta=True)
        exported = json.loads(export_archive(store, bob).data.splitlines()[1])
        return (
            [(step["kind"], step["relation"]) for step in explain(store, bob, "probe")["because"]],
            [one["title"] for one in snapshot["risks"] + snapshot["skepticism_points"]],
            snapshot["version"],
            [node["standing"] for node in graph["nodes"]],
            [edge["target_id"] for edge in graph["meta_edges"]],
            len(get_record(store, bob, "probe")["associations"]),
            exported["memsync"],
        )

    for tenant in ("acme", "empty"):
        edges = [{"relation": "derived_from", "target_id": "fact"}, {"relation": "supports", "target_id": uuid}]
        probe = {"id": "probe", "text": "Mine", "meta": {"decision": "Go", "assumptions": ["It is"], "edges": edges}}
        probe["associations"] = [{"target_id": uuid, "association_type": "causal", "weight": 1.0}]
        store_memory(store, Scope(tenant, "bob"), probe)
    assert replies("acme") == replies("empty")

    if fate == "edited":
        update_memory(store, ADA, "fact", {"text": "Something else"})
    elif fate == "contested":
        put("doubt", contradicts="fact")
    elif fate == "deleted":
        forget_memories(store, ADA, ["fact"])

    assert replies("acme") == replies("empty")
    assert any("“Mine” rests on" in text for text in at_risk(store, ADA.tenant)) == (fate != "lives")
    assert check_links(store, "acme") == 0


@pytest.mark.sqlite_only
def test_the_upgrade_undoes_what_an_edge_did_to_another_user(home):
    unpack_fixture(home)
    meta = json.dumps({"edges": [{"relation": "chose_over", "source_id": "b", "target_id": "a"}]})
    with closing(sqlite3.connect(home / "store.sqlite")) as old, old:
        old.executemany(
            "INSERT INTO memories (memory_id, tenant_id, user_id, source_id, text, meta) VALUES (?, 't', ?, ?, 'x', ?)",
            [(901, "ada", "a", '{"decision": "Go"}'), (902, "ada", "b", None), (903, "bob", "c", meta)],
        )
        # As the first release left them after a refresh.
        old.executescript("""
            DELETE FROM changes WHERE tenant_id = 't';
            INSERT INTO scopes (tenant_id, user_id) VALUES ('t', ''), ('t', 'ada'), ('t', 'bob');
            INSERT INTO links VALUES (903, 0, 't', 'bob', 'context_edges', 'chose_over', 'b', 'a', 902, 901, NULL);
            INSERT INTO standings
            VALUES ('t', 901, 'ada', 'provided', 1, NULL, 0, 'superseded', 'superseded', 0, 901, 901, 902, 0, 0);""")

    with Engine() as engine:
        assert engine.why("a", "t", "ada")["standing"] == "holds"
