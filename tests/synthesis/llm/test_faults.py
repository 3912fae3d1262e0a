import json
import logging

import pytest

from memsync_pipeline.errors import InvalidSettings, ModelError
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.settings import load_settings
from memsync_pipeline.synthesis.llm.client import FAILURES_BEFORE_REST

DRAFT = '{"themes": [], "summary": "A draft."}'


def trickle(exchange):
    exchange.send(200, b"")
    while not exchange.server.closing.wait(0.02):
        exchange.wfile.write(b" ")


FAULTS = {
    "cut off": lambda exchange: exchange.say(exchange.answer()[:-25], "length"),
    "empty": lambda exchange: exchange.say(None),
    "prose": lambda exchange: exchange.say("I cannot help with that."),
    "no insights": lambda exchange: exchange.say(exchange.answer(themes=[])),
    "no choices": lambda exchange: exchange.send(200, {"choices": []}),
    "web page": lambda exchange: exchange.send(200, b"<html>Sign in</html>"),
    "429": lambda exchange: exchange.fail(429, headers=[("retry-after", "0")]),
    "500": lambda exchange: exchange.fail(500),
    "503": lambda exchange: exchange.fail(503),
    "hung up": lambda exchange: None,
    "broke off": lambda exchange: exchange.send(200, b'{"choi', [("content-length", "999")]),
}


def waiting_for_retry(store):
    with store.read() as db:
        return db.column("SELECT user_id FROM failures WHERE provisional = 1 ORDER BY user_id")


@pytest.mark.parametrize(
    "wrapping",
    ["```json\n%s\n```", f"<think>Perhaps {DRAFT}?</think>\n%s", "Here is {the} briefing: %s Anything else?"],
)
@pytest.mark.first_pass
def test_an_answer_is_found_inside_fences_reasoning_and_remarks(stub, team, wrapping):
    stub.usual = lambda exchange: exchange.say(wrapping % exchange.answer())

    assert team().snapshot("acme", "ana")["summary"] == "The model's summary."
    assert len(stub.requests) == 1


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.first_pass
def test_a_lasting_fault_gets_bounded_retries_and_then_the_builtin_result(stub, team, store, fault):
    stub.usual = FAULTS[fault]

    snapshot = team(llm_retries=2).snapshot("acme", "ana")

    assert len(stub.requests) == 3
    assert snapshot["synthesiser"] == "builtin"
    assert snapshot["risks"]
    assert waiting_for_retry(store) == ["ana"]


def test_passing_faults_are_retried(stub, team):
    stub.script = [FAULTS["429"], FAULTS["cut off"]]

    assert team().snapshot("acme", "ana")["synthesiser"] == "llm:stub"
    assert ["cut off" in request.instructions for request in stub.requests] == [False, False, True]


@pytest.mark.parametrize(
    "fault",
    [
        lambda exchange: exchange.say(None, refusal="No."),
        lambda exchange: exchange.fail(429, headers=[("retry-after", "3600")]),
    ],
)
def test_a_refusal_or_a_long_wait_is_not_retried_in_the_same_run(stub, team, fault):
    stub.usual = fault

    assert team().snapshot("acme", "ana")["synthesiser"] == "builtin"
    assert len(stub.requests) == 1


@pytest.mark.parametrize("slow", [lambda exchange: exchange.hang(), trickle])
def test_a_server_that_never_finishes_times_out(stub, team, caplog, slow):
    stub.usual = slow

    assert team(llm_timeout_seconds=0.2, llm_retries=0).snapshot("acme", "ana")["synthesiser"] == "builtin"
    assert "did not answer in time" in caplog.text


def test_a_reader_with_a_deadline_gets_the_builtin_result(stub, team, store):
    stub.usual = lambda exchange: exchange.hang()
    team()

    stored = read_snapshot(store, Scope("acme", "ana"), deadline_seconds=0.5)

    assert stored.parsed()["synthesiser"] == "builtin"
    assert waiting_for_retry(store) == ["ana"]


def test_a_reader_who_cannot_wait_at_all_causes_no_call(stub, team, store):
    team()

    assert read_snapshot(store, Scope("acme", "ana"), deadline_seconds=0).parsed()["synthesiser"] == "builtin"
    assert stub.requests == []


def test_the_model_is_asked_again_only_after_the_back_off(stub, team, store):
    stub.script = [FAULTS["503"]]
    engine = team(llm_retries=0)
    engine.refresh("acme", "ana")
    engine.refresh("acme", "ana")
    assert engine.snapshot("acme", "ana")["synthesiser"] == "builtin"

    with store.write() as db:
        db.run("UPDATE failures SET retry_at = failed_at")
    engine.refresh("acme", "ana")

    assert engine.snapshot("acme", "ana")["synthesiser"] == "llm:stub"
    assert waiting_for_retry(store) == []


def test_a_failing_server_is_left_alone_for_the_rest_of_the_run(stub, team, store):
    stub.usual = FAULTS["503"]

    team(users="abcdefgh", llm_retries=0, llm_concurrency=1).refresh()

    assert len(stub.requests) == FAILURES_BEFORE_REST
    assert waiting_for_retry(store) == ["", *"abcdefgh"]


def test_one_failed_content_type_does_not_discard_the_others(stub, team):
    engine = team(llm_retries=0)
    engine.ingest(
        [{"text": "Our revolutionary platform is unmatched.", "content_type": "pitch_deck"}], tenant="acme", user="ana"
    )
    stub.script = [stub.usual, FAULTS["500"]]

    snapshot = engine.snapshot("acme", "ana")

    assert snapshot["synthesiser"] == "llm:stub+builtin"
    assert snapshot["themes"][0]["title"] == "Billing migration"
    assert snapshot["skepticism_points"]


def test_what_a_server_does_not_support_is_learnt_once(stub, team):
    def plain_server(exchange):
        for parameter, complaint in (
            ("temperature", "Unsupported value: 'temperature'."),
            ("max_tokens", "Use 'max_completion_tokens' instead."),
            ("response_format", "Unknown field."),
        ):
            if parameter in exchange.body:
                return exchange.fail(400, complaint)
        exchange.say(exchange.answer())

    stub.usual = plain_server
    engine = team(llm_retries=0, llm_concurrency=1)

    engine.refresh()

    formats = [request.body.get("response_format", {}).get("type") for request in stub.requests]
    assert formats == ["json_schema"] * 3 + ["json_object", None, None]
    assert engine.snapshot("acme")["synthesiser"] == "llm:stub"


def test_a_prompt_beyond_the_models_context_is_shortened(stub, team):
    engine = team()
    engine.ingest(
        [{"text": f"Invoice batch {n} was checked by finance.", "content_type": "meeting_notes"} for n in range(90)],
        tenant="acme",
        user="ana",
    )
    stub.script = [lambda exchange: exchange.fail(400, "The request exceeds the available context size.")]

    assert engine.snapshot("acme", "ana")["synthesiser"] == "llm:stub"
    assert len(stub.requests[1].ids) < len(stub.requests[0].ids) / 2


def test_a_bad_key_is_one_clear_error_and_loses_nothing(stub, team, memsync, monkeypatch):
    monkeypatch.setenv("MEMSYNC_LLM_API_KEY", "not-a-real-key")
    monkeypatch.setenv("MEMSYNC_LLM_CONCURRENCY", "2")
    working, stub.usual = stub.usual, lambda exchange: exchange.fail(401, "Incorrect API key: not-a-real-key")
    team(users="abcdefgh")

    result = memsync("refresh")

    assert result.returncode == 1
    assert result.stderr.count("refused the key") == 1
    assert "not-a-real-key" not in result.stderr
    assert stub.requests[0].headers["authorization"] == "Bearer not-a-real-key"
    assert len(stub.requests) <= 2
    stub.usual = working
    assert json.loads(memsync("refresh", "--json").stdout)["rewritten"] == 9


def test_an_unknown_model_names_the_settings_to_check(stub, team):
    stub.usual = lambda exchange: exchange.fail(404)

    with pytest.raises(ModelError, match="MEMSYNC_LLM_MODEL"):
        team().refresh()


def test_a_base_url_without_a_scheme_is_refused(home):
    with pytest.raises(InvalidSettings, match="llm_base_url"):
        load_settings(llm_base_url="localhost:8080")


def test_memory_text_stays_out_of_logs_when_the_server_repeats_it(stub, team, caplog):
    stub.usual = lambda exchange: exchange.fail(500, json.dumps(exchange.data))
    engine = team()

    with caplog.at_level(logging.DEBUG):
        engine.snapshot("acme", "ana")

    assert "HTTP 500" in caplog.text
    assert "Priya" not in caplog.text
