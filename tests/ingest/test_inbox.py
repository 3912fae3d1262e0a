import json
import os
import sys
import time

import pytest

from memsync_pipeline.ingest.inbox import load_inbox, ready_files
from memsync_pipeline.ingest.normalize import validation
from memsync_pipeline.store import open_store

TEA = '{"id": "a", "text": "Prefers tea"}\n'


@pytest.fixture
def drop(save, home):
    """Put a file in the inbox as if it had been written `age` seconds ago."""

    def write(content, name="export.jsonl", age=100):
        path = save(content, f"{home.name}/inbox/{name}")
        os.utime(path, (time.time() - age,) * 2)
        return path

    return write


def test_each_version_of_a_file_is_loaded_once_oldest_first(store, drop, texts):
    assert ready_files(store) == []
    drop(TEA.replace("tea", "coffee"), "a-newer.jsonl")
    drop(TEA, "b-older.jsonl", age=200)

    assert load_inbox(store).counts["edited"] == 1
    assert (texts(), ready_files(store)) == (["Prefers coffee"], [])

    drop(TEA.replace("tea", "water"), "a-newer.jsonl", age=50)
    load_inbox(store)
    assert texts() == ["Prefers water"]


@pytest.mark.parametrize(("name", "age"), [("a.jsonl", 0), ("a.jsonl.part", 100), (".a.jsonl", 100), ("_tmp/a", 100)])
def test_a_fresh_or_temporary_file_waits(store, drop, name, age):
    drop(TEA, name, age)

    assert ready_files(store) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_a_file_waits_for_a_writer_that_has_stalled(store, drop):
    path = drop(TEA)

    with path.open("a"):
        assert ready_files(store) == []
    assert [file.path for file in ready_files(store)] == [path]


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("a.jsonl", TEA + '{"id": "b", "text": "Prefers May"}\n'),
        ("a.json", f'[{TEA}, {{"id": "b", "text": "Prefers May"}}]'),
        ("a.csv", "text,id\nPrefers tea,a\nPrefers May,b\n"),
        ("quoted.csv", 'id,text\na,Prefers tea\nb,"Prefers May"\n'),
    ],
)
def test_a_file_that_ends_inside_a_row_loads_only_once_it_is_whole(store, drop, texts, query, name, whole):
    drop(whole[:-6], name)

    assert len(load_inbox(store).errors) == 1
    assert (texts(), ready_files(store), query("SELECT line FROM rejected_rows")) == ([], [], [0])

    drop(whole, name)
    load_inbox(store)
    assert (texts(), query("SELECT line FROM rejected_rows")) == (["Prefers May", "Prefers tea"], [])


def test_a_file_that_grows_while_it_is_read_is_left_for_later(store, drop, texts, monkeypatch):
    path = drop([{"text": f"Fact {number}"} for number in range(30)])
    validate = validation.failures

    def validate_as_the_writer_resumes(*arguments):
        os.utime(path)
        return validate(*arguments)

    monkeypatch.setattr(validation, "BATCH_ROWS", 25)
    monkeypatch.setattr(validation, "failures", validate_as_the_writer_resumes)

    batch = load_inbox(store)

    assert (batch.results, batch.errors, texts()) == ([], [], [])


def test_a_failed_file_stops_no_other_and_is_retried_when_its_rule_changes(store, drop, query):
    drop("who,my secret\nana,Prefers tea\n", "acme/odd.csv", age=200)
    drop(TEA)

    batch = load_inbox(store)

    assert batch.counts["added"] == 1
    assert "no text column" in batch.errors[0]
    assert "secret" not in batch.errors[0]
    rule = {"pattern": "acme/*", "tenant": "acme", "map": {"text": "my secret"}}
    with open_store(inbox_rules=[rule]) as corrected:
        assert len(load_inbox(corrected).results) == 1
    assert query("SELECT tenant_id FROM memories ORDER BY memory_id") == ["default", "acme"]


def test_pull_loads_the_inbox(memsync, drop):
    drop(TEA)

    assert json.loads(memsync("pull", "--json").stdout)["added"] == 1
    assert "Nothing to pull" in memsync("pull").stderr


def test_files_alike_in_name_size_and_time_are_each_loaded(store, drop, texts):
    for tenant in ("east", "west"):
        os.utime(drop([{"tenant": tenant, "text": tenant}], f"{tenant}/may/export.jsonl"), (1e9, 1e9))
        load_inbox(store)

    assert texts() == ["east", "west"]


@pytest.mark.parametrize(
    ("later", "left"),
    [
        ("text\nPrefers May\n", ["Prefers May"]),
        ("text\nPrefers M\nRows\n", ["Prefers M", "Rows"]),
        ("text\nAnother export\n", ["Another export", "Prefers M"]),
    ],
)
def test_a_last_row_goes_only_if_it_turns_out_to_have_been_half_written(store, drop, texts, later, left):
    drop("text\nPrefers M", "a.csv")
    load_inbox(store)

    drop(later, "a.csv")
    load_inbox(store)

    assert texts() == left
