"""What real providers do: reason at length, cut prompts, ask for patience, run out of credit, and filter."""

import json
import time
from types import SimpleNamespace

import pytest

from memsync_pipeline.errors import ModelError
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.synthesis.llm import client
from memsync_pipeline.synthesis.llm.prompts import count_tokens


def reasons_for(tokens, visible=""):
    def answer(exchange):
        limit = exchange.body["max_tokens"]
        if limit <= tokens:
            return exchange.say(visible % {"draft": exchange.answer()}, "length")
        exchange.say(
            exchange.answer(), usage={"prompt_tokens": 700, "completion_tokens": 50, "total_tokens": 750 + tokens}
        )

    return answer


def status_reasons(memsync):
    return " ".join(failure["reason"] for failure in json.loads(memsync("status", "--json").stdout)["failures"])


@pytest.mark.parametrize("visible", ["", "<think>Maybe %(draft)s"])
def test_a_model_that_reasons_gets_room_for_it_and_its_reasoning_is_counted(stub, team, visible):
    stub.usual = reasons_for(4000, visible)
    engine = team(llm_concurrency=1)

    engine.refresh()

    assert [request.body["max_tokens"] for request in stub.requests] == [3000, 15000, 15000]
    assert engine.snapshot("acme", "ana")["synthesiser"] == "llm:stub"
    assert engine.sql("SELECT sum(completion_tokens) FROM model_usage").item() == 50 + 2 * 4050


def test_a_model_that_never_stops_reasoning_is_soon_left_alone_and_status_says_why(stub, team, memsync):
    stub.usual = reasons_for(10**6)

    team(users="abcdefgh", llm_concurrency=1).refresh()

    assert len(stub.requests) == 1 + client.FAILURES_BEFORE_REST
    assert status_reasons(memsync).count("spent its whole reply on reasoning") == 9


def test_the_reasoning_effort_is_sent_unless_the_server_refuses_it(stub, team):
    stub.script = [lambda exchange: exchange.fail(400, "Unrecognized request argument: reasoning_effort")]

    assert team(llm_reasoning_effort="low").snapshot("acme", "ana")["synthesiser"] == "llm:stub"
    assert [request.body.get("reasoning_effort") for request in stub.requests] == ["low", None]
    assert "maxItems" not in json.dumps(stub.requests[1].body["response_format"]["json_schema"])


@pytest.mark.parametrize(
    ("text", "window", "calls"),
    [
        ("Shelf {} was counted at night and signed off. ", 4096, 2),
        ("Полка {} пересчитана вечером. ", 10**5, 1),
    ],
)
def test_a_prompt_that_the_server_silently_cut_is_sent_again_shorter(stub, team, caplog, text, window, calls):
    def ollama(exchange):
        sent = sum(len(message["content"]) for message in exchange.body["messages"]) // 3
        read, summary = (sent, "Read whole.") if sent <= window else (2050, "Read in part.")
        exchange.say(exchange.answer(summary=summary), usage={"prompt_tokens": read, "completion_tokens": 50})

    stub.usual = ollama
    engine = team()
    notes = [{"text": text.format(n) * 9, "content_type": "meeting_notes"} for n in range(90)]
    engine.ingest(notes, tenant="acme", user="ana")

    assert engine.snapshot("acme", "ana")["summary"] == "Read whole."
    assert count_tokens(stub.requests[0].body["messages"][1]["content"]) > 6000
    assert len(stub.requests) == calls
    assert ("OLLAMA_CONTEXT_LENGTH" in caplog.text) == (calls == 2)


@pytest.mark.parametrize(("deadline", "pauses", "writer"), [(None, [60], "llm:stub"), (30, [], "builtin")])
def test_a_batch_waits_out_a_minute_and_a_request_does_not(stub, team, store, monkeypatch, deadline, pauses, writer):
    stub.script = [lambda exchange: exchange.fail(429, "You exceeded your quota per minute.", [("retry-after", "60")])]
    slept = []
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=time.monotonic, sleep=slept.append))
    team()

    assert read_snapshot(store, Scope("acme", "ana"), deadline_seconds=deadline).parsed()["synthesiser"] == writer
    assert slept == pauses


@pytest.mark.parametrize(
    ("status", "error"),
    [(429, {"code": "insufficient_quota"}), (402, {}), (400, {"message": "Your credit balance is too low."})],
)
def test_an_empty_account_stops_the_run_with_one_error(stub, team, status, error):
    stub.usual = lambda exchange: exchange.send(status, {"error": error})

    with pytest.raises(ModelError, match="out of credit"):
        team(users="abc", llm_concurrency=1).refresh()

    assert len(stub.requests) == 1


@pytest.mark.parametrize(
    "stop",
    [lambda exchange: exchange.say("", "content_filter"), lambda e: e.send(400, {"error": {"code": "content_filter"}})],
)
def test_what_a_content_filter_stopped_is_never_sent_again(stub, team, memsync, stop):
    stub.script = [stop]
    engine = team()

    assert engine.snapshot("acme", "ana")["synthesiser"] == "builtin"
    assert engine.snapshot("acme", "ana", force=True)["synthesiser"] == "builtin"
    assert len(stub.requests) == 1
    assert "content filter" in status_reasons(memsync)

    engine.ingest([{"id": "n1", "text": "All is well.", "content_type": "meeting_notes"}], tenant="acme", user="ana")
    assert engine.snapshot("acme", "ana")["synthesiser"] == "llm:stub"
