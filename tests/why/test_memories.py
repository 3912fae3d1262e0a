import pytest

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.content import ContentTooLarge
from memsync_pipeline.store.memories import (
    forget_memories,
    get_memory,
    get_record,
    matching,
    store_memories,
    store_memory,
    update_memory,
)
from memsync_pipeline.why.history import memory_history
from memsync_pipeline.why.stats import record_stats

ADA = Scope("acme", "ada")
PICTURE = {"modality": "image", "format": "image/png", "data": [137, 80, 0, 255], "embedding": None}


def text_block(text):
    return {"modality": "text", "format": "text/plain", "data": list(text.encode()), "embedding": None}


def test_a_memory_answers_to_each_of_its_ids_and_only_for_its_owner(store, put):
    memory = put("fact")

    for name in (memory.memory_id, str(memory.memory_id), memory.uuid.upper(), "fact"):
        assert get_memory(store, ADA, name) == get_memory(store, ADA.tenant, name) == memory
        for stranger in (Scope("acme", "bob"), Scope("other", "ada"), Scope("other")):
            with pytest.raises(NotFound):
                update_memory(store, stranger, name, {"text": "Mine now"})
            assert forget_memories(store, stranger, [name]) == []


def test_an_id_that_names_two_memories_is_refused_not_guessed(store, put):
    first = put("a")
    put(str(first.memory_id))

    with pytest.raises(InvalidInput, match=first.uuid):
        forget_memories(store, ADA, [str(first.memory_id)])


def test_the_capture_rules(store, put):
    assert put("bare").meta["capture_status"] == "unavailable"
    assert put("why", intent="Explain").meta["trigger"] == "encode.store"

    assert update_memory(store, ADA, "why", {"text": "Reworded"}).memory.meta["intent"] == "Explain"
    replaced = update_memory(store, ADA, "why", {"meta": {"rationale": "New"}}).memory

    assert "intent" not in replaced.meta
    assert (replaced.meta["capture_status"], replaced.meta["trigger"]) == ("provided", "encode.update")
    assert replaced.version == 3


def test_a_retried_write_changes_nothing(store):
    memory = {"id": "a", "text": "Once", "tags": ["x"], "meta": {"intent": "Keep"}, "extra": {"source": "chat"}}

    statuses = [store_memory(store, ADA, memory).status for _ in range(2)]

    assert statuses == ["created", "unchanged"]
    assert get_memory(store, ADA, "a").version == 1


def test_a_batch_with_one_bad_record_stores_nothing(store):
    with pytest.raises(InvalidInput, match=r"records\[1\].meta.confidence"):
        store_memories(store, ADA, [{"text": "Good"}, {"text": "Bad", "meta": {"confidence": 2}}])

    assert record_stats(store, ADA)["total_records"] == 0


def test_blocks_come_back_as_sent_and_follow_a_plain_sql_edit(store, sql):
    content = {"blocks": [text_block("A chart"), PICTURE, text_block("of sales")], "summary": "Sales"}
    store_memory(store, ADA, {"id": "a", "content": content})

    assert get_record(store, ADA, "a")["content"] == content
    assert get_record(store, ADA, "a")["store"] == "semantic"
    sql("UPDATE memories SET text = 'Edited'")
    assert get_record(store, ADA, "a")["content"]["blocks"] == [text_block("Edited"), PICTURE]


def test_an_oversized_text_is_refused(store):
    with pytest.raises(ContentTooLarge):
        store_memory(store, ADA, {"text": "x" * (2**20 + 1)})


def test_forgetting_takes_the_union_and_drops_associations_to_the_deleted(store):
    rows = [{"id": name, "text": name, "created_at": f"2026-01-0{day}"} for day, name in enumerate("abcde", 1)]
    ids = [written.memory.memory_id for written in store_memories(store, ADA, rows, link_neighbours=True)]
    late = matching(start="2026-01-05T00:00:00Z")

    assert forget_memories(store, ADA, ["a", "unknown"], where=late, cascade=True) == [ids[0], ids[1], ids[4]]

    assert [link["target_id"] for link in get_record(store, ADA, "c")["associations"]] == [
        get_memory(store, ADA, "d").uuid
    ]


def test_history_shows_each_change_whoever_made_it_and_goes_with_the_memory(store, put, sql):
    put("a", "First")
    update_memory(store, ADA, "a", {"importance": 0.9, "extra": {"source": "chat"}})
    sql("UPDATE memories SET text = 'Second'")

    assert [revision["diff"] for revision in memory_history(store, ADA, "a")] == [
        {},
        {"importance": {"old": None, "new": 0.9}, "source": {"old": None, "new": "chat"}},
        {"text": {"old": "First", "new": "Second"}},
    ]
    forget_memories(store, ADA, ["a"])
    assert sql("SELECT * FROM revisions") == []
