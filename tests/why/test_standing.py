import json
import random

import pytest

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import RELATIONS
from memsync_pipeline.pipeline.consistency import check_links
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.snapshots.stored import clean_snapshot
from memsync_pipeline.store.memories import forget_memories, store_memories, update_memory
from memsync_pipeline.warehouse.querying import query
from memsync_pipeline.why import findings, links
from memsync_pipeline.why.findings import MAX_RISKS
from memsync_pipeline.why.journal import store_entry

ADA, BOB = Scope("acme", "ada"), Scope("acme", "bob")


def found(store, scope, name="risks"):
    """The why plane's insights in the scope's snapshot."""
    categories = {"contested_decision", "undermined_decision", "decisions_at_risk"}
    categories |= {"unbacked_assumption", "low_confidence"}
    return [insight for insight in read_snapshot(store, scope).parsed()[name] if insight.get("category") in categories]


@pytest.mark.parametrize("enriched_first", [True, False])
def test_deleting_a_fact_undermines_the_whole_chain_without_quoting_it(store, put, standings, enriched_first):
    put("fact", "The build farm has two zeppelin runners")
    first = put("first", "Run the smoke tests only", decision="Smoke tests", derived_from="fact")
    second = put("second", "Release every afternoon", decision="Daily", evidence=[{"record_id": "first"}])
    if enriched_first:
        assert standings() == {"first": "holds", "second": "holds"}

    forget_memories(store, ADA, ["fact"])

    risks = {risk["memory_ids"][0]: risk for risk in found(store, ADA)}
    assert standings() == {"first": "undermined", "second": "undermined"}
    assert risks[second.memory_id]["memory_ids"] == [second.memory_id, first.memory_id]
    assert "Run the smoke tests only" in risks[second.memory_id]["text"]
    assert "deleted" in risks[first.memory_id]["text"]
    assert b"zeppelin" not in read_snapshot(store, ADA).json()


@pytest.mark.first_pass
def test_each_standing(put, standings):
    for name in ("kept", "doubted", "replaced"):
        put(name, decision=name)
        put(f"on-{name}", decision="Build on it", motivated_by=name)
    put("doubt", contradicts="doubted")
    put("new", decision="Better", chose_over="replaced", derived_from="replaced")

    assert standings() == {
        "kept": "holds",
        "on-kept": "holds",
        "doubted": "contested",
        "on-doubted": "undermined",
        "replaced": "superseded",
        "on-replaced": "undermined",
        "new": "holds",
    }


def test_an_edit_undermines_only_earlier_decisions_and_until_their_reasons_are_restated(store, put, sql, standings):
    put("fact")
    put("before", decision="a", derived_from="fact")
    update_memory(store, ADA, "fact", {"importance": 0.1})
    assert standings() == {"before": "holds"}

    sql("UPDATE memories SET text = 'Something else' WHERE source_id = 'fact'")
    put("after", decision="b", derived_from="fact")
    assert standings() == {"before": "undermined", "after": "holds"}

    put("before", decision="a", derived_from="fact", rationale="Checked again")
    assert standings() == {"before": "holds", "after": "holds"}


def test_a_deleted_supporter_undermines_although_its_edge_went_with_it(store, put, sql, standings):
    put("choice", decision="a")
    put("fact", "Secret wording", supports="choice", rationale="Secret reason")
    forget_memories(store, ADA, ["fact"])

    assert standings() == {"choice": "undermined"}
    assert "Secret" not in repr(sql("SELECT * FROM tombstones"))

    put("choice", decision="a", rationale="It stands by itself")
    assert standings() == {"choice": "holds"}


@pytest.mark.parametrize(("text", "standing"), [("Same", "holds"), ("Different", "undermined")])
def test_a_fact_that_is_stored_again_counts_as_restored_or_edited(store, put, standings, text, standing):
    put("fact", "Same")
    put("choice", decision="a", derived_from="fact")
    forget_memories(store, ADA, ["fact"])
    put("fact", text)

    assert standings() == {"choice": standing}


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("conflict", "standing"), [("REPLACE", "undermined"), ("IGNORE", "holds")])
def test_sqlites_replace_is_an_edit(put, sql, standings, conflict, standing):
    put("fact")
    put("choice", decision="a", derived_from="fact")
    sql(f"INSERT OR {conflict} INTO memories (tenant_id, user_id, source_id, text) VALUES ('acme', 'ada', 'fact', 'x')")

    assert standings() == {"choice": standing}


def test_a_target_may_arrive_later_and_an_edge_may_name_its_source(put, sql, standings):
    put("old", decision="a", edges=[{"source_id": "new", "relation": "chose_over", "target_id": "old"}])
    assert standings() == {"old": "holds"}

    sql("INSERT INTO memories (tenant_id, user_id, source_id, text) VALUES ('acme', 'ada', 'new', 'Newer')")

    assert standings() == {"old": "superseded", "new": "holds"}


def test_a_memory_typed_as_a_decision_is_one_without_meta(store, standings):
    store_memories(store, ADA, [{"id": kind, "text": kind, "content_type": kind} for kind in ("decision", "technical")])

    assert standings() == {"decision": "holds"}


def test_no_deleted_text_is_left_behind_when_there_is_more_than_a_batch(put, sql, standings, monkeypatch):
    monkeypatch.setattr(links, "MAX_LIST", 2)
    for name in "abc":
        put(name)
    sql("DELETE FROM memories")

    standings()
    assert sql("SELECT count(*) FROM dirty_flags WHERE user_id = 'ada'") == [(1,)]
    standings()

    assert sql("SELECT count(*), count(text) FROM tombstones") == [(3, 0)]


def test_a_cycle_recovers_when_its_fault_goes(store, put, standings):
    put("a", decision="a", derived_from="b")
    put("b", decision="b", derived_from="a")
    put("doubt", contradicts="a")
    assert standings() == {"a": "contested", "b": "undermined"}

    forget_memories(store, ADA, ["doubt"])

    assert standings() == {"a": "holds", "b": "holds"}


def test_an_edge_never_crosses_tenants_and_prefers_the_writers_own_record(put, standings):
    foreign = put("plan", tenant="other", decision="a")
    put("plan", decision="a")
    put("shared", decision="a")
    put("shared", user="bob", decision="b")
    put("doubt", user="bob", contradicts=foreign.uuid, chose_over="shared")

    assert standings("other") == {"plan": "holds"}
    assert standings()["plan"] == "holds"


def test_another_users_edge_dirties_the_owner_and_lends_no_words(store, put):
    decision = put("plan", "Move to the new cluster", decision="Move")
    refresh(store)
    put("doubt", "The quokka cluster is not certified", user="bob", contradicts="plan")

    assert clean_snapshot(store, ADA) is None
    [risk] = found(store, ADA)
    assert risk["memory_ids"] == [decision.memory_id]
    assert b"quokka" not in read_snapshot(store, ADA).json()
    assert "quokka" in found(store, ADA.tenant)[0]["text"]

    update_memory(store, BOB, "doubt", {"meta": {}})
    assert found(store, ADA) == []


def test_a_secret_entry_can_contest_a_decision_without_being_quoted(store, put):
    put("plan", decision="Move")
    refresh(store)
    meta = {"edges": [{"relation": "contradicts", "target_id": "plan", "rationale": "quokka"}]}
    store_entry(store, ADA, {"session_id": "s", "text": "quokka", "secrecy_level": "secret", "meta": meta})

    assert "a journal entry" in found(store, ADA)[0]["text"]
    assert b"quokka" not in read_snapshot(store, ADA).json()


@pytest.mark.first_pass
def test_every_decision_at_risk_is_cited_although_the_sample_misses_it(store, put):
    put("fact")
    meta = {"decision": "Yes", "edges": [{"relation": "caused_by", "target_id": "fact"}]}
    shared = {"topic": "work", "importance": 0, "created_at": "2020-01-01"}
    rows = [{"text": f"Pick option {n}", "meta": meta} | shared for n in range(MAX_RISKS + 3)]
    decisions = {written.memory.memory_id for written in store_memories(store, ADA, rows)}
    store_memories(store, ADA, [{"text": f"Filler {n}", "topic": "work", "importance": 1} for n in range(60)])
    forget_memories(store, ADA, ["fact"])

    assert {memory_id for risk in found(store, ADA) for memory_id in risk["memory_ids"]} == decisions


def test_older_decisions_at_risk_are_told_by_cause_and_the_rest_are_counted(store, put, monkeypatch):
    for name, bound in (("MAX_RISKS", 1), ("MAX_CAUSES", 2)):
        monkeypatch.setattr(findings, name, bound)
    fact, doubt = put("fact", "Rents are flat"), put("doubt", "Rents doubled", contradicts="fact")
    resting = [put("a", decision="a", derived_from="fact"), put("b", decision="b", derived_from="a")]
    for name in ("oldest", "older", "newest"):
        put(name, name, decision=name)
        put(f"against-{name}", contradicts=name)

    newest, older, common, rest = found(store, ADA)

    assert [newest["title"], older["title"]] == ["Contested decision: newest", "Contested decision: older"]
    assert set(common["memory_ids"]) == {memory.memory_id for memory in (fact, doubt, *resting)}
    assert common["text"].endswith("on “Rents are flat”, which is contradicted by “Rents doubled”.")
    assert rest["title"] == "1 more contested or undermined decision"


def test_unbacked_assumptions_and_low_confidence_are_skepticism_points(store, put):
    unbacked = put("a", assumptions=["Traffic stays flat"])
    unsure = put("b", confidence=0.2)
    put("c", assumptions=["Prices hold"], evidence=[{"uri": "https://example.com/prices"}], confidence=0.5)

    points = {point["memory_ids"][0]: point["text"] for point in found(store, ADA, "skepticism_points")}

    assert points.keys() == {unbacked.memory_id, unsure.memory_id}
    assert "Traffic stays flat" in points[unbacked.memory_id]
    put("backing", supports="a")
    assert len(found(store, ADA, "skepticism_points")) == 1


def test_the_views_follow_a_change_to_another_record(store, put, sql):
    put("fact")
    put("choice", decision="Go", rationale="Why not", derived_from="fact", supports="later")
    sql("INSERT INTO memories (tenant_id, user_id, text, meta) VALUES ('acme', 'ada', 'Rubbish meta', '{')")
    refresh(store)
    forget_memories(store, ADA, ["fact"])
    refresh(store)

    assert query(store, "SELECT source_id, standing, cause, decision FROM decisions").rows() == [
        ("choice", "undermined", "deleted", "Go")
    ]
    assert query(store, "SELECT source_id, relation, target_id, target_state FROM meta_edges ORDER BY ALL").rows() == [
        ("choice", "derived_from", "fact", "deleted"),
        ("choice", "supports", "later", "missing"),
    ]
    assert query(store, "SELECT memory_count, provided, unavailable, coverage FROM meta_coverage").rows() == [
        (2, 1, 1, 0.5)
    ]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.first_pass
def test_standings_equal_a_rebuild_and_do_not_depend_on_when_enrichment_ran(store, put, sql, standings, seed):
    choose = random.Random(seed)
    names, entries = [f"m{n}" for n in range(8)], {}
    for step in range(30):
        name, action = choose.choice(names), choose.choice(["write"] * 4 + ["edit", "delete", "entry"])
        user = "ada" if name < "m5" else "bob"
        edges = [{"relation": choose.choice(RELATIONS), "target_id": choose.choice([*names, "e0"])} for _ in range(2)]
        edges[1]["source_id"] = choose.choice([None, None, *names])
        for tenant in ("eager", "lazy"):
            where = f"WHERE tenant_id = '{tenant}' AND source_id = '{name}'"
            if action == "write":
                put(name, tenant=tenant, user=user, decision="Yes", edges=edges[: step % 3])
            elif action == "entry":
                entry = {"id": f"e{step % 2}", "session_id": "s", "text": "Said", "meta": json.dumps({"edges": edges})}
                store_entry(store, Scope(tenant, "ada"), entries.setdefault(entry["id"], entry))
            else:
                sql(
                    f"DELETE FROM memories {where}"
                    if action == "delete"
                    else f"UPDATE memories SET text = '{step}' {where}"
                )
        standings("eager")

    assert standings("eager") == standings("lazy")
    assert check_links(store, "eager") == check_links(store, "lazy") == 0


@pytest.mark.parametrize("damage", ["DELETE FROM links", "DELETE FROM standings", "UPDATE links SET target_node = 99"])
def test_damaged_links_and_standings_are_found_and_mended(store, put, sql, standings, damage):
    put("plan", decision="a")
    put("doubt", contradicts="plan")
    standings()
    sql(damage)

    assert check_links(store, "acme") > 0
    check_links(store, "acme", repair=True)
    assert check_links(store, "acme") == 0
    assert standings() == {"plan": "contested"}
