import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.records import Gate
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.search import index
from memsync_pipeline.search.ranking import search
from memsync_pipeline.search.verify import check_index
from memsync_pipeline.snapshots.freshness import due_scopes
from memsync_pipeline.store.memories import store_memories, store_memory, update_memory
from memsync_pipeline.why.journal import recall_entries, store_entries

ADA = Scope("acme", "ada")


def ids(store, query, scope=ADA, **options):
    return [hit.memory.source_id for hit in search(store, scope, query, **options).hits]


def test_a_rejected_alternative_is_found_and_named(store, put):
    put("lunch", "Why did we order the full menu")
    alternatives = [{"option": "Nightly runs"}, {"option": "Full integration suite", "reason_dropped": "Took an hour"}]
    put("smoke", "Pull requests run smoke tests", alternatives=alternatives)

    best = search(store, ADA, "Why did we drop the full integration suite").hits[0]

    assert (best.memory.source_id, best.field) == ("smoke", "meta.alternatives[1]")
    assert best.excerpt == "Full integration suite: Took an hour"


@pytest.mark.parametrize(
    ("meta", "field"),
    [
        ({"intent": "walrus"}, "meta.intent"),
        ({"rationale": "walruses", "capture_status": "inferred"}, "meta.rationale"),
        ({"trigger": "walrus"}, "meta.trigger"),
        ({"decision": "walrus"}, "meta.decision"),
        ({"goals": ["x", "walrus"]}, "meta.goals[1]"),
        ({"assumptions": ["walrus"]}, "meta.assumptions[0]"),
        ({"tags": ["big_walrus"]}, "meta.tags"),
        ({"evidence": [{"uri": "https://example.com/walrus"}]}, "meta.evidence[0]"),
        ({"edges": [{"target_id": "x", "evidence": [{"excerpt": "walrus"}]}]}, "meta.context_edges[0]"),
        ({"rationale": "walrus", "capture_status": "unavailable"}, None),
    ],
)
def test_each_field_of_provided_or_inferred_meta_is_searched(store, put, meta, field):
    put("a", **meta)

    assert [hit.field for hit in search(store, ADA, "walrus").hits] == ([field] if field else [])


def test_any_text_is_a_query_and_nothing_in_it_is_an_operator(store, put):
    put("a", "To be or not to be")
    put("b", "The cutover slipped")

    for query in ('"cutover', "NOT cutover", "-cutover*", "title:(cutover", "cutover'; --", "cutover\x00\ud800 %:x"):
        assert ids(store, query) == ["b"]
    assert ids(store, "or not") == ["a"]
    assert ids(store, "") == ids(store, "?!") == ids(store, "store") == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我们决定推迟数据库迁移", "数据库"),
        ("移行は来週に延期された", "延期"),
        ("เราเลื่อนการย้ายฐานข้อมูล", "ฐานข้อมูล"),
        ("데이터베이스를 옮겼다", "데이터베이스"),
        ("Straße zum Café", "STRASSE cafe"),
        ("हमने बैठक टाल दी", "बैठक"),
        ("Переезд отложен", "переезд"),
    ],
)
def test_other_scripts_are_searchable(store, put, text, query):
    put("a", text)
    put("b", "今天天气很好 बहुत ठीक")

    assert ids(store, query) == ["a"]


def test_plain_sql_is_seen_at_once(store, sql):
    sql("INSERT INTO memories (tenant_id, user_id, source_id, text, meta) VALUES ('acme', 'ada', 'a', 'heron', '[')")
    assert ids(store, "heron") == ["a"]
    sql("UPDATE memories SET text = 'egret'")
    assert (ids(store, "heron"), ids(store, "egret")) == ([], ["a"])
    sql("UPDATE memories SET user_id = 'bob'")
    assert (ids(store, "egret"), ids(store, "egret", Scope("acme", "bob"))) == ([], ["a"])
    sql("DELETE FROM memories")
    assert ids(store, "egret", ADA.tenant) == []


def test_a_new_summary_is_searched(store):
    block = {"modality": "text", "format": "text/plain", "data": list(b"Body")}
    store_memory(store, ADA, {"id": "a", "content": {"blocks": [block], "summary": "heron"}})
    assert ids(store, "heron") == ["a"]

    update_memory(store, ADA, "a", {"content": {"blocks": [block], "summary": "egret"}})

    assert (ids(store, "heron"), ids(store, "egret")) == ([], ["a"])


def test_others_records_change_neither_a_users_hits_nor_their_scores(store, put):
    put("mine", "heron and egret")
    before = search(store, ADA, "heron").hits
    put("bobs", "heron", user="bob")
    put("foreign", "heron", tenant="other")

    assert search(store, ADA, "heron").hits == before
    assert ids(store, "heron", ADA.tenant) == ["bobs", "mine"]


def test_a_filter_reaches_past_the_best_matches(store):
    rows = [{"id": "old", "text": "heron among many other words", "tags": ["x"]}]
    store_memories(store, ADA, rows + [{"text": f"heron {n}"} for n in range(40)])

    assert ids(store, "heron", limit=1, where=lambda memory: "x" in memory.tags) == ["old"]


def test_only_an_applications_search_for_a_user_is_a_recall(store, engine, memsync, put, sql):
    put("a", "heron")
    refresh(store)

    assert "heron" in memsync("recall", "heron", "--tenant", "acme").stdout
    assert "heron" in memsync("recall", "heron", "--tenant", "acme", "--user", "ada").stdout
    assert engine.recall("heron", "acme") == engine.recall("heron", "acme", "ada", record=False)
    engine.recall("heron please", "acme", "ada")

    assert sql("SELECT user_id, source_id, query FROM recalls") == [("ada", "a", "heron please")]
    assert due_scopes(store) == []


def test_an_index_grown_by_many_edits_ranks_as_a_fresh_one_does(store, put, sql, monkeypatch):
    monkeypatch.setattr(index, "_BLOCK_POSTINGS", 8)
    monkeypatch.setattr(index, "_FULL_SEGMENT", 40)
    choose, words = random.Random(1), [f"w{n}" for n in range(25)]
    for _ in range(150):
        name = f"m{choose.randrange(50)}"
        if choose.random() < 0.15:
            sql("DELETE FROM memories WHERE source_id = :name", name=name)
        else:
            put(name, " ".join(choose.choices(words, k=6)), goals=[" ".join(choose.choices(words, k=3))])
        index.update_index(store)

    def results():
        return [search(store, ADA, f"{word} w0", limit=50) for word in words]

    grown = results()
    assert sql("SELECT count(*) FROM search_segments")[0][0] < 20
    assert check_index(store, "acme") == 0
    sql("DELETE FROM search_blocks WHERE block = 0")
    assert check_index(store, "acme", repair=True) == 1
    assert results() == grown


def test_concurrent_writers_each_find_their_own_write_once(store, put):
    def write_and_find(number):
        put(f"m{number}", f"word{number}")
        return ids(store, f"word{number}")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(write_and_find, range(36))) == [[f"m{number}"] for number in range(36)]
    assert check_index(store, "acme") == 0


def test_the_journal_is_searched_by_text_and_reasons_behind_its_gate(store):
    entries = [
        {"id": "said", "text": "heron"},
        {"id": "reasoned", "text": "Something", "meta": {"intent": "Ask about the heron"}, "session_id": "t"},
        {"id": "secret", "text": "heron", "secrecy_level": "secret"},
        {"id": "sealed", "text": "heron", "visibility": "sealed"},
        {"id": "scratch", "text": "heron", "visibility": "private_scratch"},
    ]
    store_entries(store, ADA, [{"session_id": "s"} | entry for entry in entries])

    def found(query, scope=ADA, **options):
        results = recall_entries(store, scope, query, **options)
        assert results.candidates == len(results.hits)
        return {hit.entry.source_id: hit.field for hit in results.hits}

    assert found("heron") == {"said": "text", "reasoned": "meta.intent"}
    assert list(found(None)) == ["said", "reasoned"]
    assert list(found("heron", session_id="t")) == ["reasoned"]
    assert list(found("heron", gate=Gate(secrecy_levels=["secret"]))) == ["secret"]
    assert found("heron", gate=Gate(include_sealed=True)).keys() == {"said", "reasoned", "sealed"}
    assert found("heron", Scope("acme", "bob")) == found("heron", end="2020-01-01") == {}
    assert ids(store, "heron") == []
