import json

import pytest

from memsync_pipeline.errors import NotFound
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.why import explain, walk
from memsync_pipeline.store.memories import forget_memories, store_memories
from memsync_pipeline.why.journal import store_entry
from memsync_pipeline.why.outline import outline

pytestmark = pytest.mark.first_pass

ADA = Scope("acme", "ada")


def reached(graph):
    return [record.source_id for record in graph.records.values()]


def test_a_walk_follows_edges_both_ways_and_round_a_cycle_to_its_depth(store, put):
    for name, following in zip("abcde", "bcdea", strict=True):
        put(name, derived_from=following)

    assert reached(walk(store, ADA, "a", depth=0)) == ["a"]
    assert reached(walk(store, ADA, "a", depth=1)) == ["a", "b", "e"]
    assert reached(walk(store, ADA, "a", depth=32)) == ["a", "b", "e", "c", "d"]
    assert walk(store, ADA, "a", depth=32, limit_nodes=4).truncated
    assert not walk(store, ADA, "a", depth=32, limit_nodes=5).truncated


def test_meta_comes_only_when_asked_and_relations_are_never_association_types(store, put):
    target = put("fact")
    meta = {"edges": [{"relation": "supports", "target_id": "fact"}, {"target_id": "later"}]}
    first, second = store_memories(store, ADA, [{"text": "a"}, {"text": "b", "meta": meta}], link_neighbours=True)

    graph = walk(store, ADA, first.memory.uuid)
    plain, full = graph.to_json(), graph.to_json(include_meta=True)

    assert [edge["edge_type"] for edge in plain["edges"]] == ["sequential", "sequential"]
    assert (plain["total_nodes"], plain["meta_edges"], "meta" in plain["nodes"][0]) == (3, [], False)
    assert [(edge["source_id"], edge["target_id"]) for edge in full["meta_edges"]] == [
        (second.memory.uuid, target.uuid),
        (second.memory.uuid, "later"),
    ]
    assert len(walk(store, ADA, first.memory.uuid, edge_types=["sequential"]).records) == 2


def test_a_user_sees_nothing_of_another_users_record_or_a_secret_entry(store, put):
    put("plan", decision="Go", derived_from="shared-fact", evidence=[{"raw_record_id": "aside"}])
    fact = put("shared-fact", "quokka", user="bob")
    put("quokka", "quokka", user="bob", edges=[{"relation": "contradicts", "target_id": "plan", "rationale": "quokka"}])
    entry = {"id": "aside", "session_id": "s", "text": "quokka", "visibility": "sealed", "meta": {"intent": "quokka"}}
    store_entry(store, ADA, entry)

    tree = explain(store, ADA, "plan")
    shown = json.dumps([tree, walk(store, ADA, "plan").to_json(include_meta=True)]) + walk(store, ADA).to_mermaid()

    assert "quokka" not in shown and fact.uuid not in shown
    assert [step["kind"] for step in tree["because"]] == ["missing", "entry", "private"]
    assert set(reached(walk(store, ADA.tenant, "plan"))) == {"plan", "shared-fact", "quokka", "aside"}
    insight = read_snapshot(store, ADA).parsed()["risks"][0]["id"]
    for name in (insight, "plan"):
        with pytest.raises(NotFound):
            explain(store, Scope("acme", "bob"), name)


def test_the_tree_reads_as_the_chain_of_reasoning(store, put):
    put("runners", "CI has two runners")
    put("smoke", "Run smoke tests", alternatives=[{"option": "Full suite", "reason": "slow"}], derived_from="runners")
    put("daily", "Release daily", decision="Daily", caused_by="smoke", motivated_by="survey")
    put("praise", "Users like it", supports="daily", derived_from="daily")
    forget_memories(store, ADA, ["runners"])

    assert outline(explain(store, ADA, "daily")).splitlines() == [
        "memory 3 (daily) [undermined]: Release daily",
        "├─ decision: Daily",
        "├─ caused by: memory 2 (smoke) [undermined]: Run smoke tests",
        "│  ├─ rejected: Full suite (slow)",
        "│  └─ derived from: runners [deleted]",
        "├─ motivated by: survey [not stored]",
        "└─ supported by: memory 4 (praise) [undermined]: Users like it",
        "   └─ derived from: memory 3 (daily) [undermined]: Release daily (shown elsewhere)",
    ]


def test_stored_text_is_never_mermaid_syntax(store, put):
    put("a", '"]\nclick n0 call <b>x</b> `%%{init}')

    [_, node] = walk(store, ADA, "a").to_mermaid().splitlines()

    assert not set(node.removeprefix('    n0["').removesuffix('"]')) & set('"[]<>`%{}')
