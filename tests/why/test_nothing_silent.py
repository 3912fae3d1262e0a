"""What a writer sends is kept, refused or remarked on, and an answer that has changed is never served as clean."""

import json

import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.pipeline.why import explain
from memsync_pipeline.snapshots.stored import clean_snapshot
from memsync_pipeline.store.memories import forget_memories, store_memories, update_memory
from memsync_pipeline.warehouse.querying import query
from memsync_pipeline.why.archive.exporting import export_archive
from memsync_pipeline.why.archive.importing import import_archive
from memsync_pipeline.why.dream import dream_tick
from memsync_pipeline.why.explain import inspect_record
from memsync_pipeline.why.journal import store_entry
from memsync_pipeline.why.outline import outline

pytestmark = pytest.mark.first_pass

ADA = Scope("acme", "ada")
AS_ADA = ("--tenant", "acme", "--user", "ada")
ENTRY = {"id": "said", "session_id": "s", "text": "Hello", "metadata": {"a": 1}, "meta": {"intent": "Greet"}}


@pytest.mark.parametrize(
    "change",
    [
        {"meta": {"intent": "Leave"}},
        {"session_id": "t"},
        {"speaker": "tool"},
        {"metadata": {"a": 2}},
        {"topic_id": "x"},
    ],
)
def test_an_entry_sent_again_is_a_retry_only_if_nothing_would_be_lost(store, change):
    first = store_entry(store, ADA, ENTRY)
    dream_tick(store)

    assert store_entry(store, ADA, ENTRY).uuid == first.uuid
    with pytest.raises(InvalidInput, match=f"differs in {next(iter(change))},"):
        store_entry(store, ADA, ENTRY | change)


def test_a_repeated_key_is_refused_and_a_misspelt_one_is_pointed_out(memsync):
    repeated = memsync("store", "x", "--meta-json", '{"goals": ["a"], "goals": ["b"]}')
    meta = {"edges": [{"target_id": "y", "type": "contradicts"}], "evidence": [{"kind": "raw_journal"}]}
    misspelt = memsync("store", "x", "--meta-json", json.dumps(meta))

    assert (repeated.returncode, misspelt.returncode) == (1, 0)
    assert "'goals' twice" in repeated.stderr
    assert "followed: meta.context_edges[0].type. " in misspelt.stderr


def test_meta_that_plain_sql_got_wrong_is_explained(store, put, sql):
    put("plan")
    sql("UPDATE memories SET meta = :meta", meta='{"confidence": 80}')

    assert inspect_record(store, ADA, "plan", readable=True)["invalid_meta"] == '{"confidence": 80}'
    assert "ignored: meta.confidence should be" in outline(explain(store, ADA, "plan"))


def test_a_retried_batch_keeps_its_neighbours(store):
    batch = [{"id": name, "text": name} for name in "ab"]
    store_memories(store, ADA, batch, link_neighbours=True)

    first, second = store_memories(store, ADA, batch, link_neighbours=True)

    assert (first.status, second.status) == ("unchanged", "unchanged")
    assert [link["target_id"] for link in first.memory.associations] == [second.memory.uuid]


def test_importing_ones_own_archive_does_not_clear_an_undermined_decision(store, put, standings):
    put("fact")
    put("choice", decision="Go", derived_from="fact")
    update_memory(store, ADA, "fact", {"text": "Something else"})

    import_archive(store, ADA, export_archive(store, ADA).data, strategy="replace")

    assert standings() == {"choice": "undermined"}


@pytest.mark.parametrize("refreshed", [False, True])
def test_a_copy_has_the_standings_of_the_original_and_they_end_alike(refreshed, store, put, standings):
    for name in ("edited", "deleted", "replaced"):
        put(name)
        put(f"on-{name}", decision="Go", derived_from=name)
    put("further", decision="Go", evidence=[{"record_id": "on-deleted"}])
    put("theirs", user="bob", decision="Go", derived_from="deleted")
    put("supported", decision="Go")
    put("supporter", supports="supported")
    update_memory(store, ADA, "edited", {"text": "Something else"})
    forget_memories(store, ADA, ["deleted", "replaced", "supporter"])
    put("replaced", "Other words")
    put("afterwards", decision="Go", derived_from="edited")
    if refreshed:
        standings()

    archive = export_archive(store, ADA.tenant)
    import_archive(store, Scope("copy"), archive.data)

    assert standings("copy") == standings() == dict.fromkeys(standings(), "undermined") | {"afterwards": "holds"}
    assert export_archive(store, Scope("copy")).checksum == archive.checksum
    assert explain(store, Scope("copy", "ada"), "on-deleted")["because"][0]["kind"] == "deleted"
    assert explain(store, Scope("copy", "bob"), "theirs")["standing"] == "holds"
    assert len(read_snapshot(store, Scope("copy", "ada")).parsed()["risks"]) == 5
    for tenant in ("acme", "copy"):
        put("deleted", tenant=tenant)
        for name in ("on-edited", "on-replaced", "supported"):
            update_memory(
                store, Scope(tenant, "ada"), name, {"meta": {"decision": "Still", "parent_meta_ids": ["edited"]}}
            )
        assert set(standings(tenant).values()) == {"holds"}


def test_a_copy_without_the_journal_keeps_what_its_entries_did_and_invalid_meta(store, put, sql, standings):
    put("plan", decision="Go")
    put("next")
    put("heard", decision="Believe it", evidence=[{"raw_record_id": "said"}])
    put("doubt", contradicts="said")
    meta = {"edges": [{"relation": "contradicts", "target_id": "plan"}]}
    store_entry(store, ADA, {"id": "said", "session_id": "s", "text": "Not so", "meta": meta})
    sql("""UPDATE memories SET meta = '{"confidence": "quokka"}' WHERE source_id = 'next'""")
    put("then", decision="Go on", derived_from="plan")

    archive = export_archive(store, ADA).data
    import_archive(store, Scope("copy"), archive)

    assert standings("copy") == standings() == {"plan": "contested", "then": "undermined", "heard": "undermined"}
    assert b"quokka" in archive and b"quokka" in export_archive(store, Scope("copy")).data
    assert len(read_snapshot(store, Scope("copy", "ada")).parsed()["risks"]) >= 3


def test_a_plain_memory_dirties_the_owner_of_a_decision_that_it_contests(store, put):
    put("plan", decision="Go")
    put("doubt", user="bob", edges=[{"source_id": "report", "relation": "contradicts", "target_id": "plan"}])
    refresh(store)
    put("unrelated", user="bob")
    assert clean_snapshot(store, ADA) is not None

    put("report", user="bob")

    assert [risk["category"] for risk in read_snapshot(store, ADA).parsed()["risks"]] == ["contested_decision"]


def test_evidence_that_is_gone_or_empty_backs_no_assumption(store, put, sql, standings):
    put("fact")
    evidence = {"kept": {"excerpt": "It was so"}, "gone": {"record_id": "fact", "label": "Notes"}, "empty": {}}
    for name, item in evidence.items():
        put(name, assumptions=["Prices hold"], evidence=[item])

    def unbacked():
        standings()
        return sql("SELECT source_id FROM standings JOIN memories USING (memory_id) WHERE unbacked = 1 ORDER BY 1")

    assert unbacked() == [("empty",)]
    forget_memories(store, ADA, ["fact"])
    assert unbacked() == [("empty",), ("gone",)]


def test_asking_why_of_an_insight_publishes_what_it_recomputed(store, put, memsync):
    put("fact", "There are two runners")
    put("choice", "Pull requests get smoke tests only", decision="Drop the suite", derived_from="fact")
    put("doubt", "There are nine runners", contradicts="fact")
    refresh(store)
    [risk] = read_snapshot(store, ADA).parsed()["risks"]
    tree = json.loads(memsync("why", risk["id"], "--json").stdout)
    forget_memories(store, ADA, ["doubt"])

    ended, unknown = memsync("why", risk["id"]), memsync("why", risk["id"])

    assert risk["title"] == "Undermined decision: Drop the suite (basis contradicted)"
    [choice] = tree["because"]
    assert choice["because"][0]["because"][0]["source_id"] == "doubt"
    assert "has ended" in ended.stderr
    assert "current insight" in unknown.stderr
    assert query(store, "SELECT standing FROM decisions").rows() == [("holds",)]


def test_a_query_may_begin_with_a_dash_and_matches_in_the_journal_are_mentioned(store, put, memsync):
    put("flag", "Never use the force flag")
    store_entry(store, ADA, ENTRY | {"meta": {"rationale": "force"}})
    store_entry(store, ADA, {"session_id": "s", "text": "force", "secrecy_level": "secret"})

    for text in ("--force", "-the force", "- force -h"):
        found = memsync("recall", text, *AS_ADA)
        assert "Never use" in found.stdout
        assert "Journal entries that match: 1." in found.stderr
    assert "Hello" in memsync("recall-raw", "--force", *AS_ADA).stdout
    assert "is a journal entry" in memsync("forget", "said", "--confirm", *AS_ADA).stderr


def test_a_crowded_tree_still_shows_what_contests_the_record_and_not_what_else_that_contests(store, put):
    put("plan", decision="Go", source_record_ids=[f"source-{number}" for number in range(40)])
    put("other")
    put("doubt", edges=[{"relation": "contradicts", "target_id": name} for name in ("plan", "other")])

    rival = explain(store, ADA, "plan")["because"][0]

    assert (rival["relation"], rival["source_id"]) == ("contradicted_by", "doubt")
    assert (rival["because"], rival["omitted"]) == ([], 1)


def test_an_unknown_key_survives_an_archive_even_if_it_is_null(store, put):
    put("plan", reviewer=None, goals=None)
    copy = Scope("copy", "ada")

    import_archive(store, copy, export_archive(store, ADA).data)

    meta = inspect_record(store, copy, "plan")["meta"]
    assert (meta["reviewer"], meta["goals"]) == (None, [])


def test_a_nul_in_meta_does_not_reach_an_insight(store, put):
    put("plan", assumptions=["Rents\x00 are flat"])

    [doubt] = read_snapshot(store, ADA).parsed()["skepticism_points"]

    assert doubt["title"] == "Unbacked assumption: Rents\ufffd are flat"
