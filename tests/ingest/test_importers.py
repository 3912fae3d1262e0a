"""Files under fixtures/ were written by the real stores; see generate.py there."""

import json

import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.why.archive.exporting import export_archive

BY_USER = "SELECT user_id, text FROM memories"
MEM0_AFTER = [
    ("ana", "Cutover is on 22 May"),
    ("ana", "The rehearsal went well"),
    ("ana", "Worries that the sync window is too short"),
    ("ben", "Prefers tea at the café"),
    ("default", "Always confirm before booking"),
]
LANGGRAPH_AFTER = [
    ("ana", "Cutover is on 22 May"),
    ("ana", "Prefers short test runs"),
    ("ana", "Works from Lisbon"),
    ("ana", "favourite tools: Polars, DuckDB; name: Ana"),
    ("anabel", "Runs the support desk"),
]
MCP_AFTER = ["Ana works at Fernwood", "Ana: Leads the migration", "Ana: Moved to Porto", "Fernwood sells garden tools"]


def hosted(*rows, **envelope):
    return json.dumps({"count": len(rows), "next": None, "previous": None, "results": rows} | envelope)


def test_a_newer_mem0_listing_applies_only_the_differences(load, query, fixtures):
    assert load(fixtures / "mem0_before.json").format == "Mem0 listing, JSON"

    newer = load(fixtures / "mem0_after.json")
    complete = load(fixtures / "mem0_after.json", complete=True)

    assert (newer.added, newer.edited, newer.deleted, newer.unchanged) == (1, 1, 0, 3)
    assert (complete.changed, complete.deleted) == (1, 1)
    assert sorted(query(BY_USER)) == MEM0_AFTER


def test_importance_can_be_mapped_from_a_stores_metadata(load, query, fixtures):
    load(fixtures / "mem0_before.json", map={"importance": "metadata.priority"})

    assert query("SELECT text, importance FROM memories WHERE importance > 0") == [("Cutover is on 15 May", 0.9)]


def test_mem0_history_brings_a_listing_up_to_date(load, query, fixtures, database):
    load(fixtures / "mem0_before.json", tenant="acme")
    load(fixtures / "mem0_before.json", tenant="other")
    history = database("mem0_history")

    result = load(history, tenant="acme")

    assert (result.edited, result.deleted, result.skipped) == (1, 1, 1)
    assert load(history, tenant="acme").changed == 0
    assert load(fixtures / "mem0_after.json", tenant="acme").counts["unchanged"] == 4
    assert sorted(query(f"{BY_USER} WHERE tenant_id = 'acme'")) == MEM0_AFTER
    assert query("SELECT count(*) FROM events WHERE tenant_id = 'other'") == [0]


def test_old_mem0_history_does_not_undo_a_newer_listing(load, texts, fixtures, database):
    load((fixtures / "mem0_after.json").read_text(encoding="utf-8").replace("22 May", "29 May"), "newest.json")

    assert load(database("mem0_history")).edited == 0
    assert "Cutover is on 29 May" in texts()


@pytest.mark.sqlite_only
def test_one_users_history_loads_alone_and_its_deleted_text_is_not_copied(load, texts, database, home):
    history = database("mem0_history")
    assert "pass --user" in load(history).notes[0]

    load(history, user="ana")

    assert texts() == sorted(text for _, text in MEM0_AFTER)
    assert not [path for path in home.rglob("*") if path.is_file() and b"door code" in path.read_bytes()]


def test_hosted_mem0_supersession_becomes_an_edge_and_derived_or_expired_rows_are_left_out(load, query, texts):
    result = load(
        hosted(
            {"id": "51aa", "memory": "Lives in Porto", "user_id": "ana", "categories": ["home"], "replaced_by": "77bc"},
            {"id": "77bc", "memory": "Lives in Braga", "user_id": "ana", "synthesized": False},
            {"id": "90de", "memory": "Moves often", "user_id": "ana", "synthesized": True},
            {"id": "12ff", "memory": "Is on leave", "user_id": "ana", "expiration_date": "2020-01-31"},
        ),
        "hosted.json",
    )

    assert (texts(), result.skipped) == (["Lives in Braga", "Lives in Porto"], 2)
    ((tags, meta),) = query("SELECT tags, meta FROM memories WHERE source_id = '51aa'")
    (edge,) = json.loads(meta)["context_edges"]
    assert (tags, edge["source_id"], edge["relation"], edge["target_id"]) == ('["home"]', "77bc", "chose_over", "51aa")


def test_a_file_that_merely_resembles_mem0_keeps_its_owners_and_fields(load, query):
    load("id,memory,categories,userId,importance\n1,Prefers tea,food,ana,0.4\n", "a.csv")

    assert query("SELECT user_id, importance, tags FROM memories") == [("ana", 0.4, '["food"]')]


def test_a_listing_that_looks_capped_is_pointed_out(load):
    rows = [{"id": str(number), "memory": f"Fact {number}", "user_id": "ana"} for number in range(20)]

    assert "exactly 20 rows" in load(hosted(*rows), "a.json").notes[0]
    assert not any("exactly" in note for note in load(hosted(*rows[1:]), "a.json").notes)
    with pytest.raises(InvalidInput, match="`next` page"):
        load(hosted(*rows[5:], next="?page=2"), "a.json", complete=True)


def test_all_pages_of_a_listing_in_one_file_are_complete(load):
    first, second = ({"id": name, "memory": name} for name in "ab")
    pages = [hosted(first, next="?page=2"), hosted(second)]

    assert load("\n".join(pages), complete=True).added == 2
    assert load(f"[{','.join(pages)}]", "pages.json", complete=True).unchanged == 2


def test_json_of_no_known_format_is_refused_as_such(load):
    with pytest.raises(InvalidInput, match="no format that is known"):
        load(json.dumps({"full_name": "Ana", "home": "Porto"}), "export.json")


@pytest.mark.parametrize("newer", ["listing", "database"])
def test_a_langgraph_overwrite_is_an_edit_only_if_the_value_changed(load, query, fixtures, database, newer):
    load(fixtures / "langgraph_before.json")
    first_times = set(query("SELECT source_id, created_at FROM memories"))

    path = fixtures / "langgraph_after.json" if newer == "listing" else database("langgraph_store")
    result = load(path, complete=True)

    assert (result.added, result.edited, result.deleted, result.unchanged) == (0, 1, 1, 4)
    assert sorted(query(BY_USER)) == LANGGRAPH_AFTER
    assert set(query("SELECT source_id, created_at FROM memories")) < first_times


def test_a_langgraph_user_tenant_and_text_can_be_anywhere(load, query):
    item = {"namespace": ["acme", "notes", "ana"], "key": "k", "value": {"jot": {"line": "Prefers tea"}}}
    paths = {"tenant_id": "namespace.0", "text": "value.jot.line"}

    load(json.dumps({"items": [item]}), "items.json", user_segment=3, map=paths)

    assert query("SELECT tenant_id, user_id, text FROM memories") == [("acme", "ana", "Prefers tea")]


@pytest.mark.parametrize("newer", ["mcp_after.jsonl", "mcp_read_graph.json"])
def test_mcp_observations_are_dated_only_when_a_later_import_first_sees_them(load, query, texts, fixtures, newer):
    load(fixtures / "mcp_before.jsonl", user="ana")

    result = load(fixtures / newer, user="ana", complete=True)

    assert (result.added, result.edited, result.deleted) == (1, 0, 1)
    assert texts() == MCP_AFTER
    assert query("SELECT text FROM memories WHERE created_at IS NOT NULL") == ["Ana: Moved to Porto"]


def test_a_damaged_mcp_line_is_set_aside(load, query, fixtures):
    result = load('{"type":"entity","name":"Bo\n' + (fixtures / "mcp_after.jsonl").read_text(), "memory.json")

    assert (result.added, query("SELECT line FROM rejected_rows")) == (4, [1])


def test_a_memorysync_export_keeps_its_user_and_ignores_drifting_scores(load, query):
    def export(score):
        live = {"id": 7, "text": "Plans a May cutover", "importance": 0.8, "score": score, "source": "chat"}
        gone = {"id": 8, "text": "Forgotten", "retention_status": "soft_deleted"}
        memories = [live | {"metadata": {"content_type": "decision"}}, gone]
        return json.dumps({"generated_at": "2026-04-02T09:00:00+00:00", "memories": memories, "user_id": 42})

    assert load(export(0.1), "export.json").format == "MemorySync export, JSON"
    assert load(export(0.9), "export.json").changed == 0
    assert query("SELECT user_id, source_id, importance, content_type FROM memories") == [("42", "7", 0.8, "decision")]


def test_memorysyncs_csv_and_json_lines_are_the_same_memories(load):
    row = {"id": "m_42", "text": "Prefers tea", "source": "chat", "created_at": "2026-04-02T09:00:00+00:00"}

    assert load(f"{','.join(row)}\n{','.join(row.values())}\n", "a.csv").format == "MemorySync export, CSV"
    assert load([row | {"score": 0.4, "tags": [], "metadata": {}}]).unchanged == 1


def test_a_cma_archive_is_known_by_its_content(load, store, query):
    load([{"id": "a", "text": "Chose Postgres", "meta": {"rationale": "We know it"}}], tenant="old", user="ana")
    plain, encrypted = (export_archive(store, Scope("old", "ana"), key=key).data for key in (None, "secret"))

    first, again = (load(plain, "backup.jsonl", tenant="new") for _ in range(2))

    assert (first.format, first.added, first.tenants, again.changed) == ("CMA archive", 1, ["new"], 0)
    assert "We know it" in query("SELECT meta FROM memories WHERE tenant_id = 'new' AND user_id = 'ana'")[0]
    with pytest.raises(InvalidInput, match="encrypted"):
        load(encrypted, "backup.cma")


def test_a_complete_listing_of_exactly_a_cap_deletes_nothing_unasked(load):
    rows = [{"id": str(number), "memory": f"Fact {number}", "user_id": "ana"} for number in range(25)]
    load(hosted(*rows), "a.json")

    with pytest.raises(InvalidInput, match=r"exactly 20 rows.*--confirm-deletes"):
        load(hosted(*rows[:20]), "a.json", complete=True)
    assert load(hosted(*rows[:20]), "a.json", complete=True, confirm_deletes=True).deleted == 5


@pytest.mark.parametrize(
    ("namespace", "is_clear"),
    [
        ("{}.memories", True),
        ("shop.{}", True),
        ("users.{}.notes", True),
        ("{}.pets", False),
        ("memories.acme.{}", False),
    ],
)
def test_a_langgraph_user_is_found_or_asked_for(load, query, namespace, is_clear):
    items = [{"prefix": namespace.format(user), "key": "k", "value": {"text": "Rows"}} for user in ("ivo", "eva")]

    if is_clear:
        load(items)
    else:
        with pytest.raises(InvalidInput, match="--user-segment"):
            load(items)

    assert query("SELECT user_id FROM memories ORDER BY memory_id") == ["ivo", "eva"] * is_clear


def test_the_files_of_the_mcp_servers_forks_load_whole(load, query):
    mark = {"type": "_aim", "source": "a fork"}
    entity = {"name": "Ivo", "entityType": "person", "observations": [{"text": "Rows", "timestamp": "2026-05-04"}]}
    relation = {"from_entity": "Ivo", "to_entity": "Eva", "relationType": "coaches", "createdAt": 1777896000}

    result = load(f"{json.dumps(mark)}\n{json.dumps(entity)}{json.dumps(relation)}")

    stored = query("SELECT text, substr(created_at, 1, 10) FROM memories ORDER BY memory_id")
    assert (stored, result.rejected) == ([("Ivo: Rows", "2026-05-04"), ("Ivo coaches Eva", "2026-05-04")], 0)


@pytest.mark.parametrize("key", ["facts", "entity_edges", "edges"])
def test_only_a_graphs_current_facts_load_whichever_client_wrote_it(load, query, key):
    node = {"uuid": "n", "name": "Ivo", "summary": "A rower", "labels": ["Entity"]}
    ended = {"uuid": "1", "fact": "Ivo rows for Ghent", "validAt": "2024-05-04", "invalidAt": "2025-05-04"}
    current = {"uuid": "2", "fact": "Ivo rows for Liège", "validAt": "2025-05-04"}

    result = load(json.dumps({"message": "Found them", key: [node, ended, current]}), "graph.json")

    assert query("SELECT text, substr(created_at, 1, 10) FROM memories") == [(current["fact"], "2025-05-04")]
    assert (result.rejected, result.journaled) == (0, 1)


def test_a_langgraph_users_folder_is_not_taken_for_another_user(load):
    with pytest.raises(InvalidInput, match="--user-segment"):
        load([{"prefix": f"ivo.{folder}", "key": "k", "value": {"text": "Rows"}} for folder in ("notes", "boats")])
