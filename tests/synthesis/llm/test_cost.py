import json
import threading

from memsync_pipeline.synthesis.llm.prompts import count_tokens

PITCH = {"id": "p", "text": "Our platform schedules dental visits.", "content_type": "pitch_deck", "importance": 0.9}


def cached_answers(store):
    with store.read() as db:
        return db.column("SELECT answer FROM model_cache")


def test_a_key_alone_sends_nothing(stub, team, monkeypatch):
    monkeypatch.delenv("MEMSYNC_LLM_MODEL")
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")

    assert team().snapshot("acme", "ana")["synthesiser"] == "builtin"
    assert stub.requests == []


def test_naming_a_model_rewrites_clean_snapshots(stub, team):
    team(llm_model=None).refresh()

    assert team().refresh().rewritten == 2
    assert len(stub.requests) == 2


def test_only_the_content_type_that_changed_is_asked_again(stub, team, store):
    engine = team()
    engine.ingest([PITCH], tenant="acme", user="ana")
    engine.snapshot("acme", "ana")
    assert ["sceptical investor" in request.instructions for request in stub.requests] == [False, True]

    engine.snapshot("acme", "ana", force=True)
    assert len(stub.requests) == 2

    engine.ingest(
        [PITCH | {"id": "q", "text": "The billing migration is our next product."}], tenant="acme", user="ana"
    )
    engine.snapshot("acme", "ana")
    assert ["sceptical investor" in request.instructions for request in stub.requests[2:]] == [True]
    assert len(cached_answers(store)) == 2
    usage = engine.sql(
        "SELECT sum(calls), sum(cached_groups), sum(prompt_tokens), sum(completion_tokens) FROM model_usage"
    )
    assert usage.row(0) == (3, 3, 2100, 150)


def test_an_immaterial_change_costs_no_call(stub, team):
    engine = team(material_share=1)
    engine.snapshot("acme", "ana")

    engine.ingest([{"text": "Had toast for breakfast."}], tenant="acme", user="ana")

    assert engine.snapshot("acme", "ana")["version"] == 1
    assert len(stub.requests) == 1


def test_a_run_stops_calling_at_its_budget_and_the_next_run_goes_on(stub, team, store):
    engine = team(users="abcdefgh", llm_run_tokens=4000, llm_reply_tokens=100)

    assert engine.refresh().rewritten == 9

    first_run = len(stub.requests)
    assert 0 < first_run * 750 <= 4000
    with store.write() as db:
        assert db.run("UPDATE failures SET retry_at = failed_at").rowcount == 9 - first_run
    engine.refresh()
    assert len(stub.requests) > first_run


def test_calls_run_side_by_side_up_to_the_limit(stub, team):
    together, lock = threading.Barrier(3, timeout=30), threading.Lock()
    in_flight, seen = set(), []

    def wait_for_two_more(exchange):
        with lock:
            in_flight.add(exchange)
            seen.append(len(in_flight))
        together.wait()
        with lock:
            in_flight.remove(exchange)
        exchange.say(exchange.answer())

    stub.usual = wait_for_two_more

    team(users="abcdefgh", llm_concurrency=3).refresh()

    assert (len(seen), max(seen)) == (9, 3)


def test_a_dry_run_foretells_the_calls_and_makes_none(stub, team, memsync):
    team(users="ab")

    estimate = json.loads(memsync("refresh", "--dry-run", "--json").stdout)
    assert stub.requests == []

    memsync("refresh")
    sent = sum(count_tokens(message["content"]) for request in stub.requests for message in request.body["messages"])
    assert estimate["calls"] == len(stub.requests) == 3
    assert sent <= estimate["prompt_tokens"] <= 1.1 * sent


def test_a_large_sample_is_cut_to_the_prompt_budget_and_keeps_its_risk(stub, team):
    engine = team(llm_prompt_tokens=2500)
    long_notes = [{"text": f"Shelf {n} was counted. " * 300, "content_type": "meeting_notes"} for n in range(60)]
    engine.ingest(long_notes, tenant="acme", user="ana")

    engine.snapshot("acme", "ana")

    [request] = stub.requests
    assert sum(count_tokens(message["content"]) for message in request.body["messages"]) <= 2500
    assert any("blocked on" in memory["text"] for memory in request.data["memories"])


def test_a_deleted_memory_leaves_the_summary_and_the_cache_even_if_no_insight_cites_it(stub, team, store):
    def summarise_all(exchange):
        summary = " ".join(memory["text"] for memory in exchange.data["memories"])
        exchange.say(exchange.answer(themes=[exchange.insight(memory_ids=exchange.ids[:1])], summary=summary))

    stub.usual = summarise_all
    engine = team(material_share=1)
    assert "Priya" in engine.snapshot("acme", "ana")["summary"]

    with store.write() as db:
        db.run("DELETE FROM memories WHERE source_id = 'n2'")

    assert "Priya" not in engine.snapshot("acme", "ana")["summary"]
    assert {"Priya" in answer for answer in cached_answers(store)} == {False}


def test_an_answer_is_not_cached_if_its_memory_went_while_the_model_wrote(stub, team, store):
    def delete_then_answer(exchange):
        with store.write() as db:
            db.run("DELETE FROM memories WHERE source_id = 'n2'")
        exchange.say(exchange.answer(summary="Priya reviewed it."))

    stub.script = [delete_then_answer]

    team().refresh("acme", "ana")

    assert stub.script == []
    assert not any("Priya" in answer for answer in cached_answers(store))
