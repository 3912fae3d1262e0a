"""What is told from one memory alone, and what is said when it could not be read."""

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.pipeline import reader
from tests.pipeline.builders import RISK, column, memory


@pytest.mark.parametrize(
    ("text", "fields", "signals"),
    [
        ("If this happens again I am closing my account and going to another bank.", {}, {"risk", "leaving"}),
        ("Was diagnosed with diabetes and is scared.", {}, {"risk", "private"}),
        ("Met the landlord.", {"key_points": ["We may be evicted next month"]}, {"risk"}),
        ("Thanks, have a good day!", {}, {"boilerplate"}),
    ],
)
def test_signals_are_published_with_a_severity(engine, text, fields, signals):
    engine.ingest([memory(1, text, **fields)])
    engine.refresh()

    [(found, severity)] = engine.sql("SELECT signals, severity FROM memories").rows()

    assert signals <= set(found)
    assert (severity > 0) == ("risk" in signals)


def test_an_assistants_turn_and_an_entitys_name_are_not_the_users_risks(engine):
    engine.ingest(
        [
            memory("said", RISK, role="user"),
            memory("answered", RISK + " Act now.", role="assistant"),
            memory("heading", "Total outage and data loss: reviewed weekly", entities=["Total outage and data loss"]),
        ]
    )
    engine.refresh()

    assert column(engine, "SELECT source_id FROM memories WHERE risk_id IS NOT NULL") == ["said"]


def test_a_risk_deep_in_a_long_text_is_found(engine):
    engine.ingest([memory(1, "The agenda lists the seating plan. " * 80 + RISK)])

    [risk] = engine.snapshot("acme", "u1")["risks"]

    assert RISK.rstrip(".") in risk["text"]


def test_a_long_account_of_a_trouble_is_read_to_its_fix(engine):
    trouble = (
        "The checkout service went down for every customer in Europe and Asia on Tuesday morning, because the "
        "certificate on the main load balancer had expired and nobody on the team had noticed it."
    )
    fixed = f"{trouble} The checkout service is fixed now and works again."
    engine.ingest([memory(1, trouble), memory(2, fixed, user="u2")])
    engine.refresh()

    assert column(engine, "SELECT user_id FROM memories WHERE risk_id IS NOT NULL") == ["u1"]


def test_one_memory_in_another_language_is_counted_as_not_assessed(engine):
    texts = ("Lives in Malmö", "Uses vim", "Ich habe gestern meine Arbeit verloren und kann die Miete nicht zahlen.")
    engine.ingest([memory(number, text) for number, text in enumerate(texts)])

    assert engine.snapshot("acme", "u1")["not_assessed"]["risks"].startswith("1 of 3 memories was not assessed")


def test_near_copies_count_once_but_another_figure_is_another_memory(engine):
    texts = ("Backup ran in 1.5 s", "the backup ran in 1.5 s!", "[2026-01-02 03:04:05] Backup ran in 1.5 s.")
    engine.ingest([memory(number, text) for number, text in enumerate((*texts, "Backup ran in 15 s"))])

    assert engine.snapshot("acme", "u1")["memory_count"] == 2


def test_without_the_base_model_the_first_pass_stands_in_and_a_later_refresh_catches_up(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with Engine(model_folder=tmp_path / "empty") as engine:
        engine.ingest([memory(1, RISK), memory(2, "Likes tea.")])
        engine.refresh()
        assert "first pass" in engine.snapshot("acme", "u1")["not_assessed"]["risks"]
        assert (engine.status()["reader"], engine.status()["first_pass_memories"]) == ("missing", 2)

    with Engine() as engine:
        engine.refresh()
        caught_up = engine.snapshot("acme", "u1")
        assert caught_up["risks"] and "risks" not in caught_up["not_assessed"]
        assert (engine.status()["reader"], engine.status()["first_pass_memories"]) == ("ready", 0)

    with Engine(reader=False) as engine:
        assert engine.refresh().rewritten == 0, "what the reader found is kept"


def test_a_read_never_fetches_the_base_model(home, tmp_path, monkeypatch):
    fetched = []
    monkeypatch.setattr(reader, "pull_base_model", fetched.append)
    with Engine(model_folder=tmp_path / "empty") as engine:
        engine.ingest([memory(1, RISK)])
        engine.snapshot("acme", "u1")
        assert fetched == []

        engine.refresh()
        assert fetched == [tmp_path / "empty"]
