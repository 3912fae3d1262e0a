import json
import sqlite3
import threading
from contextlib import closing

import duckdb
import pytest

from memsync_pipeline.enrich.topics.model import without_content
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations import erasure
from memsync_pipeline.operations.erasure import Subject, erase, tables
from memsync_pipeline.operations.erasure.rows import erase_rows
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.search.index import read_postings
from memsync_pipeline.search.terms import term
from memsync_pipeline.store.admin import scrubbing
from memsync_pipeline.store.keys import check_key, create_key
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from tests.operations.planted import (
    TENANT,
    USER,
    WORD,
    dumps,
    load,
    plant,
    table_names,
    tables_with,
    traces,
)
from tests.pipeline.builders import RISK, column, content, day, dirty, everyday, forget, memory
from tests.synthesis.llm.conftest import stub  # noqa: F401

TARGETS = {
    "memory": ("--user", USER, "--id", "secret", "--id", "diary"),
    "user": ("--user", USER),
    "tenant": (),
}


def slow_case(*values):
    return pytest.param(*values, marks=pytest.mark.e2e)


def erase_now(store, *ids):
    return erase(store, [Subject(*ids)], erase_previews=lambda settings: None)


def test_every_table_is_erased_or_holds_nothing_personal(store):
    """After adding a table, erase its rows in operations/erasure/ and list it in tables.py there."""
    groups = [names for group, names in vars(tables).items() if group.isupper()]

    assert sorted(table_names(store)) == sorted(name for names in groups for name in names)


@pytest.mark.parametrize("target", ["memory", "user", slow_case("tenant")])
def test_an_erased_word_is_in_no_table_and_no_file_and_stays_out(target, store, memsync, home, tmp_path):
    sources = plant(store, tmp_path)
    other_tenant = read_snapshot(store, Scope("acme-corp", USER))
    assert traces(store) >= {"memories", "revisions", "journal", "recalls", "rejected_rows", "topics", "snapshots"}
    assert traces(store) >= {"insight_changes", "syntheses", "citations-0000.parquet", "memories-0000.parquet"}

    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as analyst:
        erased = memsync("erase", "--tenant", TENANT, *TARGETS[target], "--confirm", "--json")
        assert WORD not in repr(analyst.sql("FROM snapshot_history").fetchall()).lower()

    assert erased.returncode == 0, erased.stderr
    assert traces(store) == set()
    assert verify(store) == []
    assert read_snapshot(store, Scope("acme-corp", USER)) == other_tenant
    with store.read() as db:
        for is_journal in (False, True):
            assert not len(read_postings(db, Scope(TENANT), is_journal, [term(WORD)]).postings)
        for model in db.column("SELECT model FROM topic_models WHERE tenant_id = :tenant", tenant=TENANT):
            assert bytes(model) == without_content(bytes(model))
    receipt = json.loads(erased.stdout)
    assert receipt == json.loads((home / "receipts" / f"{receipt['receipt_id']}.json").read_text())
    assert any("delete_previews" in item for item in receipt["remains"])
    assert receipt["erased"]["memories"] == {"memory": 3, "user": 9, "tenant": 16}[target]

    assert not any(result.changed for result in load(store, sources))
    refresh(store)
    assert traces(store) == set()


@pytest.mark.parametrize("user", ["quillon", None])
@pytest.mark.e2e
def test_the_id_of_an_erased_user_or_tenant_is_gone_too(user, store, engine):
    tenant = "acme" if user else "quillon"
    engine.ingest([*everyday(4, tenant=tenant, user="quillon"), *everyday(4, user="bo")])
    engine.refresh()
    engine.recall("garden", tenant, "quillon")
    engine.ingest([memory("pending", tenant=tenant, user="quillon")])
    forget(store, "m3")
    _, secret = create_key(store, Scope(tenant, user))

    erase_now(store, tenant, user)

    assert traces(store, "quillon") == set()
    assert check_key(store, secret) == check_key(store, "not a key")
    assert verify(store) == []


@pytest.mark.e2e
def test_what_survives_reads_as_if_the_erased_had_never_been_counted(store, engine, tmp_path):
    plant(store, tmp_path)
    before = engine.snapshot(TENANT)

    erase_now(store, TENANT, USER)

    after = engine.snapshot(TENANT)
    assert column(engine, "SELECT DISTINCT user_id FROM memories WHERE tenant_id = ?", TENANT) == ["bo"]
    assert (after["version"], after["watermark"]) == (before["version"] + 1, before["watermark"])
    assert {theme["user_count"] for theme in after["themes"]} == {1}
    engine.refresh(full=True)
    assert content(engine.snapshot(TENANT)) == content(after)


@pytest.mark.e2e
def test_a_decision_that_rested_on_an_erased_memory_is_undermined(store, engine, tmp_path):
    load(store, dumps(tmp_path)[:1])
    engine.refresh()
    standing = "SELECT standing FROM decisions WHERE user_id = 'bo'"
    before = column(engine, standing)

    erase_now(store, TENANT, USER)
    engine.refresh()

    assert (before, column(engine, standing)) == (["holds"], ["undermined"])


@pytest.mark.parametrize("name", ["source_id", "uuid"])
@pytest.mark.e2e
def test_a_memory_that_was_only_deleted_can_still_be_erased_from_the_history(name, store, engine):
    engine.ingest([memory("secret", f"{RISK} Blame {WORD}.", topic=WORD), *everyday(3)])
    engine.refresh()
    [named] = column(engine, f"SELECT {name} FROM memories WHERE source_id = 'secret'")
    forget(store, "secret")
    engine.refresh()
    assert "snapshots" in traces(store)

    erase_now(store, TENANT, None, named)

    assert traces(store) == set()
    assert verify(store) == []


@pytest.mark.e2e
def test_the_receipt_says_when_another_memory_has_the_same_text(store, engine):
    engine.ingest([memory("first", RISK), memory("again", RISK), *everyday(2)])
    engine.refresh()

    receipt = erase_now(store, TENANT, "u1", "first")

    assert "Memories with another id and the same text: 1." in receipt["remains"]
    assert "again" in {cited["source_id"] for cited in engine.snapshot(TENANT, "u1")["memories"]}
    assert verify(store) == []


@pytest.mark.e2e
def test_changes_that_were_still_waiting_are_neither_lost_nor_miscounted(store, engine):
    engine.ingest(everyday(4))
    engine.refresh()
    engine.ingest([memory("new", RISK), memory("m1", f"Edited to name {WORD}"), memory("other", user="u2")])
    engine.ingest(
        [{"tenant_id": TENANT, "user_id": "u1", "source_id": name, "at": day(50)} for name in ("m1", "m2")],
        kind="recalls",
    )

    erase_now(store, TENANT, "u1", "m1")

    assert traces(store) == set()
    assert verify(store) == []
    engine.refresh()
    assert sorted(column(engine, "SELECT source_id FROM memories")) == ["m0", "m2", "m3", "new", "other"]


@pytest.mark.parametrize(
    ("subject", "writes"),
    [(("u1", "secret"), "after"), slow_case(("u1",), "after"), slow_case(("u1",), "during"), slow_case((), "after")],
    ids=["memory", "user", "user, before the commit", "tenant"],
)
def test_a_refresh_that_read_before_the_erasure_stores_nothing_of_it(subject, writes, store, engine, monkeypatch):
    engine.ingest([memory("secret", f"{RISK} Blame {WORD}."), *everyday(3), *everyday(2, user="u2")])
    has_read, erased = threading.Event(), threading.Event()

    class Slow:
        concurrency = 1

        def synthesise(self, evidence):
            has_read.set()
            erased.wait()
            return open_synthesiser(store).synthesise(evidence)

    def erase_and_linger(*arguments):
        counts = erase_rows(*arguments)
        erased.set()
        slow.join(timeout=2)  # it should be stuck behind this transaction; if not, this lets it write
        return counts

    if writes == "during":
        monkeypatch.setattr(erasure, "erase_rows", erase_and_linger)
    slow = threading.Thread(target=refresh, args=(store,), kwargs={"synthesiser": Slow()})
    slow.start()
    has_read.wait()
    try:
        erase_now(store, TENANT, *subject)
    finally:
        erased.set()
        slow.join()

    assert traces(store) == set()
    assert verify(store) == []


@pytest.mark.e2e
def test_erasure_clears_the_models_answers_and_does_not_need_the_model(stub, store, engine, memsync):  # noqa: F811
    stub.usual = lambda call: call.say(call.answer(themes=[call.insight(text=f"Blame {WORD}.")]))
    engine.ingest([memory("secret", f"{RISK} Blame {WORD}."), *everyday(3)])
    engine.refresh()
    assert "model_cache" in traces(store)
    stub.usual = lambda call: call.fail(401)

    erased = memsync("erase", "--tenant", TENANT, "--id", "secret", "--confirm")

    assert erased.returncode == 0, erased.stderr
    assert "language model's provider" in erased.stdout
    assert traces(store) == set()
    assert dirty(store) == {(TENANT, "u1"), (TENANT, None)}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("finisher", [("compact",), ("verify", "--repair")], ids=["compact", "repair"])
@pytest.mark.e2e
def test_an_erasure_that_a_reader_holds_up_is_flagged_until_it_is_finished(
    finisher, store, engine, memsync, home, monkeypatch
):
    monkeypatch.setattr(scrubbing, "READER_WAIT_SECONDS", 0)
    engine.ingest([memory("secret", f"Blame {WORD}."), *everyday(3)])
    engine.refresh()

    with closing(sqlite3.connect(home / "store.sqlite")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM memories").fetchall()
        held_up = memsync("erase", "--tenant", TENANT, "--id", "secret", "--confirm")
    assert (held_up.returncode, tables_with(store, WORD)) == (1, set())
    assert "keeps a transaction open" in held_up.stderr
    assert "Unfinished erasures: 1" in memsync("status", "--check").stdout
    assert memsync("verify").returncode == 1
    assert traces(store) and not (home / "receipts").exists()

    assert memsync(*finisher).returncode == 0
    assert traces(store) == set()
    assert memsync("status", "--check").returncode == 0
    assert len(list((home / "receipts").iterdir())) == 1


@pytest.mark.sqlite_only
def test_text_that_another_writer_left_in_free_pages_is_scrubbed(store, engine, home):
    engine.ingest(everyday(2))
    with closing(sqlite3.connect(home / "store.sqlite", isolation_level=None)) as other:
        other.execute("PRAGMA secure_delete = OFF")
        other.execute(
            "INSERT INTO memories (tenant_id, source_id, text) VALUES ('acme', 'x', ?)", [f"{WORD} " * 90_000]
        )
        other.execute("DELETE FROM memories WHERE source_id = 'x'")
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        erase_now(store, TENANT, None, "x")

        assert traces(store) == set()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("--user", "u1"), 2, "Add --confirm"),
        (("--user", "u1", "--user", "typo", "--confirm"), 1, "There is no user 'typo' of tenant 'acme'"),
        (("--id", "typo", "--confirm"), 1, "There is no memory 'typo'"),
        (("--user", "", "--confirm"), 2, "0 characters"),
        (("--id", "", "--confirm"), 2, "0 characters"),
    ],
)
def test_a_slip_erases_nothing(arguments, status, message, engine, memsync):
    engine.ingest(everyday(2))

    result = memsync("erase", "--tenant", TENANT, *arguments)

    assert (result.returncode, engine.status()["memories"]) == (status, 2)
    assert message in result.stderr


def test_an_id_without_its_user_touches_no_other_users_memory(engine, memsync):
    engine.ingest([memory("shared"), memory("shared", user="u2"), memory("own"), memory("own", importance=9)])

    ambiguous = memsync("erase", "--tenant", TENANT, "--id", "own", "--id", "shared", "--confirm")
    assert (ambiguous.returncode, engine.status()["memories"]) == (1, 3)
    assert "2 users have a memory 'shared'" in ambiguous.stderr

    erased, again = (memsync("erase", "--tenant", TENANT, "--id", "own", "--confirm") for _ in range(2))
    assert (erased.returncode, again.returncode) == (0, 0)
    assert "Rejected rows: 1" in erased.stdout
    reloaded = engine.ingest([memory("own"), memory("own", user="u2")])
    assert (reloaded.skipped, reloaded.scopes) == (1, {Scope(TENANT, "u2")})


@pytest.mark.e2e
def test_erasing_again_succeeds_and_keeps_the_new_history(store, engine, memsync):
    engine.ingest([*everyday(2, user="../O'Brien%"), *everyday(2, user="u2")])
    engine.refresh()
    command = ("erase", "--tenant", TENANT, "--user", "../O'Brien%", "--confirm", "--json")
    memsync(*command)

    again = memsync(*command)

    assert not any(json.loads(again.stdout)["erased"].values())
    assert engine.scopes() == [Scope(TENANT, "u2"), Scope(TENANT)]


@pytest.mark.e2e
def test_a_tenant_goes_on_learning_topics_after_an_erasure(store, engine):
    engine.ingest(everyday(24, labelled=False))
    engine.refresh()
    erase_now(store, TENANT, "u1", "m0")

    engine.ingest([memory("new", "Added index 99 to the orders database")])
    engine.refresh()

    similar = "SELECT count(DISTINCT topic_id) FROM memories WHERE source_id IN ('m3', 'new')"
    assert column(engine, similar) == [1]
