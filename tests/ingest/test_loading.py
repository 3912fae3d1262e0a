import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.loading import IngestOptions, ingest_file, ingest_rows
from memsync_pipeline.ingest.normalize import validation
from memsync_pipeline.model.digests import digest
from memsync_pipeline.operations.erasure.loading import erase_loading_traces, record_erasure

MARCH, APRIL, MAY = (f"2026-0{month}-01T00:00:00Z" for month in (3, 4, 5))
CHANGES = "SELECT count(*) FROM changes"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(validation, "BATCH_ROWS", 2)


def memories(*ids, **more):
    return [{"id": name, "text": f"about {name}", **more} for name in ids]


def test_memories_get_their_ids_in_file_order(load, query):
    result = load(memories("z", "a", "m", "b", "y"))

    assert result.added == 5
    assert query("SELECT source_id FROM memories ORDER BY memory_id") == ["z", "a", "m", "b", "y"]


@pytest.mark.parametrize(
    "rows",
    [
        memories("a", "b", "c"),
        [{"text": "no id"}, {"text": "no id", "created_at": MAY}],
        [*memories("a", "b", "c", "d"), {"id": "a", "text": "a later version, two chunks on"}],
        [{"source_id": "a", "type": "updated", "at": MAY}] * 3,
        [{"source_id": "a", "at": MAY, "query": "when?"}] * 3,
    ],
    ids=["memories", "without ids", "an id twice", "events", "recalls"],
)
def test_loading_a_file_again_changes_nothing(load, query, rows):
    assert load(rows).added
    before = query(CHANGES)

    assert load(rows).changed == 0
    assert query(CHANGES) == before


def test_the_last_row_of_an_id_counts(load, texts):
    result = load([*memories("a", "b", "c"), {"id": "a", "text": "newer"}])

    assert texts() == ["about b", "about c", "newer"]
    assert (result.added, result.skipped) == (3, 1)


def test_equal_recalls_each_count_and_a_longer_export_adds_only_the_rest(load, query):
    recall = {"source_id": "a", "at": MAY}

    first, second = load([recall] * 3), load([recall] * 4)

    assert (first.kind, first.added, second.added) == ("recalls", 3, 1)
    assert query("SELECT count(*) FROM recalls") == [4]


def test_a_changed_row_is_an_edit_of_the_same_memory(load, query):
    load(memories("a", "b"))
    (memory_id,) = query("SELECT memory_id FROM memories WHERE source_id = 'a'")

    result = load([*memories("a", importance=0.9), *memories("b")])

    assert (result.edited, result.unchanged) == (1, 1)
    edited = query("SELECT memory_id, importance, version FROM memories WHERE updated_at IS NOT NULL")
    assert edited == [(memory_id, 0.9, 2)]


def test_an_old_file_undoes_no_edit_or_delete_made_since(load, store, texts):
    load(memories("a", "b"))
    with store.write() as db:
        db.run("UPDATE memories SET text = 'corrected' WHERE source_id = 'a'")
        db.run("DELETE FROM memories WHERE source_id = 'b'")

    assert load(memories("a", "b")).changed == 0
    assert texts() == ["corrected"]


def test_one_id_in_two_tenants_or_users_is_two_memories(load, query):
    owners = [("acme", "u1"), ("acme-corp", "u1"), ("../x", "O'Brien"), ("acme", "007"), ("acme", "7")]

    result = load([{"id": "a/b", "tenant_id": tenant, "user_id": user, "text": "x"} for tenant, user in owners])

    assert query("SELECT tenant_id, user_id FROM memories ORDER BY memory_id") == owners
    assert result.tenants == ["../x", "acme", "acme-corp"]


def test_flags_own_only_the_rows_that_name_no_owner(load, query):
    result = load([{"text": "a"}, {"text": "b", "tenant_id": "other"}], tenant="acme")

    assert query("SELECT tenant_id FROM memories ORDER BY memory_id") == ["acme", "other"]
    assert any("2 rows named no user and went to user 'default'" in note for note in result.notes)


@pytest.mark.parametrize("events_first", [False, True])
def test_a_deleted_event_deletes_whichever_file_comes_first(load, query, texts, events_first):
    rows = [*memories("old", "kept", created_at=MARCH), *memories("undated"), *memories("reborn", created_at=MAY)]
    events = [{"source_id": name, "type": "deleted", "at": APRIL} for name in ("old", "undated", "reborn")]

    for content in [events, rows] * 2 if events_first else [rows, events] * 2:
        load(content)

    assert texts() == ["about kept", "about reborn"]
    assert query("SELECT count(*) FROM events WHERE type = 'deleted'") == [3]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"id": "x", "text": ', "not valid JSON"),
        ("[1, 2]", "not a JSON object"),
        ('{"id": "x", "text": "  "}', "text is missing"),
        ('{"text": {"a": 1}}', "text is a dict"),
        ('{"text": "a\\u0000b"}', "NUL"),
        ('{"text": "x", "importance": 7}', "--importance-scale"),
        ('{"text": "x", "importance": true}', "importance is not a number"),
        ('{"text": "x", "created_at": "yesterday"}', "created_at is not a date"),
        ('{"text": "x", "metadata": [1]}', "metadata is not an object"),
        ('{"text": "x", "meta": {"context_edges": [{"target_id": "a", "relation": "likes"}]}}', "relation"),
        (json.dumps({"text": "x", "user_id": "u" * 201}), "user_id is longer than 200"),
        (json.dumps({"text": "x" * 1_000_001}), "text is longer than 1,000,000"),
        (json.dumps({"text": "x" * 9_000_000}), "longer than 4 MiB"),
        ('{"text": "x", "metadata": ' + "[" * 100_000 + "}", "not valid JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_is_kept_aside_and_the_rest_load(load, query, texts, line, reason):
    result = load(f'{{"text": "before"}}\n\n{line}\n{{"text": "after"}}\n')

    ((file, number, stored_reason, raw),) = query("SELECT file, line, reason, raw FROM rejected_rows")
    assert (file, number, result.rejected) == (result.file, 3, 1)
    assert reason in stored_reason
    assert raw[:6] == line[:6]
    assert texts() == ["after", "before"]


def test_rejections_are_not_repeated_and_end_with_the_correction(load, query):
    bad = [*memories("a", "b", "c", importance="high"), *memories("d")]
    load(bad)
    load(bad)
    assert query("SELECT source_id FROM rejected_rows ORDER BY line") == ["a", "b", "c"]

    load(memories("a"), "corrections.jsonl")
    assert query("SELECT source_id FROM rejected_rows ORDER BY line") == ["b", "c"]

    load(memories("a", "b", "d"))
    assert query("SELECT source_id FROM rejected_rows") == []


def test_one_call_with_python_rows_keeps_the_rejections_of_another(store, query):
    for name in ("a", "b", "a"):
        assert ingest_rows(store, iter([*memories(name, importance=-1), *memories("ok")])).rejected == 1

    assert sorted(query("SELECT source_id FROM rejected_rows")) == ["a", "b"]


def test_only_a_complete_dump_deletes_and_only_among_its_own_users_and_rows(load, store, texts):
    load([*memories("a", "b", "c", "d", user_id="ana"), *memories("e", user_id="ben")])
    with store.write() as db:
        db.run("INSERT INTO memories (user_id, text) VALUES ('ana', 'written directly')")
    dump = [*memories("a", "b", user_id="ana"), *memories("c", user_id="ana", importance="rejected, but there")]

    assert load(dump).deleted == 0
    assert load(dump, complete=True).deleted == 1
    assert texts() == ["about a", "about b", "about c", "about e", "written directly"]
    assert load(memories("d", user_id="ana")).added == 1


def test_deleting_most_of_a_user_needs_confirming(load, texts):
    load(memories("a", "b", "c"))

    with pytest.raises(InvalidInput, match=r"lacks 2 of the 3 memories.*--confirm-deletes"):
        load(memories("a", "new"), complete=True)
    assert texts() == ["about a", "about b", "about c"]

    assert load(memories("a", "new"), complete=True, confirm_deletes=True).deleted == 2


def test_an_unreadable_row_holds_back_the_deletes(load):
    load(memories("a", "b", "c"))

    result = load('{"id": "a", "text": "about a"}\n{"id": "b", "text": "about b"}\n{"te\n', complete=True)

    assert (result.deleted, result.rejected) == (0, 1)


@pytest.mark.parametrize(
    ("erased", "left"),
    [(("acme",), []), (("acme", "ana"), ["about c"]), (("acme", None, "a"), ["about b", "about c"])],
)
def test_an_old_export_does_not_bring_back_what_was_erased(load, store, texts, erased, left):
    rows = [*memories("a", "b", user_id="ana"), *memories("c", user_id="ben")]
    with store.write() as db:
        record_erasure(db, *erased)

    result = load(rows, tenant="acme")

    assert texts() == left
    assert any("--restore-erased" in note for note in result.notes)
    assert load(rows, tenant="acme", restore_erased=True).added == 3 - len(left)


def test_an_erased_user_leaves_no_rejected_row_even_a_broken_one(load, store, query):
    content = (
        '{"tenant_id": "acme", "user_id": "ana", "text": "a secret\n'
        '{"tenant_id": "acme", "user_id": "ana", "text": "another", "importance": -1}\n'
        '{"tenant_id": "acme", "user_id": "ben", "text": "cut\n'
    )
    load(content)
    with store.write() as db:
        record_erasure(db, "acme", "ana")
        assert erase_loading_traces(db, "acme", "ana") == 2

    load(content)

    assert query("SELECT user_id FROM rejected_rows") == ["ben"]


def test_concurrent_loads_of_one_file_store_each_row_once(store, save, query):
    files = [
        save([*memories(*"abcdefgh"), {"text": ""}], "memories.jsonl"),
        save([{"source_id": name, "at": MAY} for name in "aabbccdd"], "recalls.jsonl"),
    ]

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda path: ingest_file(store, path, IngestOptions()), files * 3))

    assert sum(result.added for result in results) == 16
    tables = ("memories", "recalls", "rejected_rows")
    assert [query(f"SELECT count(*) FROM {table}")[0] for table in tables] == [8, 8, 1]


def test_derived_ids_are_the_same_in_every_release(load, query):
    load([{"text": "Prefers tea", "created_at": MAY, "importance": 0.5, "tags": ["a"]}])

    assert query("SELECT source_id FROM memories") == ["ec5e59a01436089cc36f4f1acd40adcf"]
    assert digest(("acme", "ana", None)).hex() == "4c8eb0bda66292d169ad2236effb217c"
