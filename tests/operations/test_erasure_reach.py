"""An erasure reaches the inbox and other records' quotes, and takes nothing else."""

import gzip
import json

import polars as pl
import pytest

from memsync_pipeline.ingest.inbox import load_inbox, ready_files
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.search.index import read_postings
from memsync_pipeline.search.terms import term
from memsync_pipeline.store import open_store
from memsync_pipeline.why.journal import store_entries
from tests.operations.planted import WORD, traces
from tests.operations.test_erasure import erase_now
from tests.pipeline.builders import RISK, column, day, everyday, memory

SAID = f"The {WORD} merger is off,\nand nobody may know."


def stored(store):
    with store.read() as db:
        return sorted(db.column("SELECT source_id FROM memories"))


def test_history_and_alerts_that_never_held_the_erased_stay(engine, store):
    engine.ingest([*everyday(6, user="ana"), *everyday(6, user="bo"), memory("thanks", "Thanks!", user="ana")])
    engine.refresh()
    engine.ingest([memory("risk", RISK, user="bo", created_at=day(7))])
    engine.refresh()
    engine.ingest([memory("secret", SAID, user="ana", topic=WORD, importance=1.0)])
    engine.refresh()
    versions = "SELECT version FROM snapshot_history WHERE scope = 'tenant' ORDER BY 1"
    alerts = [change for change in engine.changes() if change["kind"] == "risk" and "supplier" in change["text"]]

    erase_now(store, "acme", "ana", "thanks")
    assert column(engine, versions) == [1, 2, 3, 4]

    erase_now(store, "acme", "ana", "secret")
    assert column(engine, versions) == [1, 2, 5]
    assert len(alerts) == 2 and all(alert in engine.changes() for alert in alerts)
    assert traces(store) == set()
    assert verify(store) == []


def test_other_records_lose_their_excerpts_and_nothing_else(engine, store):
    evidence = [{"record_id": "secret", "excerpt": WORD}, {"excerpt": f"the {WORD} merger is off"}]
    own = {"record_id": "secret", "excerpt": "A note of the same id"}
    engine.ingest(
        [
            memory("secret", SAID, user="ana"),
            memory("plan", "We stay independent.", user="ana", meta={"decision": "Stay", "evidence": evidence}),
            memory("secret", own["excerpt"], user="bo"),
            memory("plan", "We hire.", user="bo", meta={"evidence": [own, evidence[1]]}),
        ]
    )
    engine.ingest([memory("plan", "We stay alone.", user="ana", meta={"decision": "Stay", "evidence": evidence})])
    store_entries(store, Scope("acme", "ana"), [{"session_id": "s", "text": "Called", "meta": {"evidence": evidence}}])
    assert len(engine.recall(WORD, "acme")) == 3

    receipt = erase_now(store, "acme", "ana", "secret")

    with store.read() as db:
        assert not len(read_postings(db, Scope("acme"), False, [term(WORD)]).postings)
    assert traces(store) == set() and engine.recall(WORD, "acme") == []
    assert receipt["erased"]["excerpts"] == 7 and "clues" not in receipt
    assert len(engine.recall("note", "acme", "bo")) == 2 and engine.recall("alone", "acme", "ana")
    engine.refresh()
    assert column(engine, "SELECT standing FROM decisions WHERE user_id = 'ana'") == ["undermined"]
    assert verify(store) == []


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


WRITERS = {
    "a.jsonl.gz": lambda path, rows: path.write_bytes(gzip.compress(lines(rows))),
    "b.csv": lambda path, rows: path.write_bytes(pl.DataFrame(rows).write_csv(line_terminator="\r\n").encode("utf-16")),
    "c.json": lambda path, rows: path.write_text(json.dumps({"memories": rows})),
    "d.parquet": lambda path, rows: pl.DataFrame(rows).write_parquet(path),
}


@pytest.mark.parametrize("is_ready", [True, False], ids=["ready", "just written"])
def test_inbox_files_lose_the_erased_rows_and_keep_the_others(is_ready, home, engine, memsync, tmp_path):
    inbox = home / "inbox"
    inbox.mkdir(exist_ok=True)
    for name, write in WRITERS.items():
        write(
            inbox / name, [memory(f"{name}1", user="bo"), memory(name, SAID, user="ana"), memory(f"{name}2", user="bo")]
        )
    quoting = memory("quoting", user="bo", meta={"evidence": [{"record_id": "own", "excerpt": WORD}]})
    (inbox / "e.jsonl").write_bytes(lines([quoting]))
    # Two rows on one line cannot be parted.
    (inbox / "f.jsonl").write_bytes(lines([memory("f", SAID, user="ana")]).strip() + lines([memory("f1", user="bo")]))
    engine.ingest([memory("own", SAID, user="ana"), quoting])
    assert memsync("export", "--tenant", "acme", "--output", tmp_path / "g.cma").returncode == 0
    (tmp_path / "g.cma").rename(inbox / "g.cma")
    (home / "memsync.toml").write_text('[[inbox_rules]]\npattern = "*.cma"\ntenant = "acme"\n')
    with open_store(inbox_settle_seconds=0 if is_ready else 3600) as store:
        receipt = erase_now(store, "acme", "ana")

        assert (receipt["erased"]["inbox_files_edited"], receipt["erased"]["inbox_files_removed"]) == (5, 2)
        assert traces(store) == set() and WORD not in (inbox / "b.csv").read_text("utf-16")
    with open_store(inbox_settle_seconds=0) as store:
        assert len(ready_files(store)) == (0 if is_ready else 5)
        load_inbox(store)
        assert stored(store) == sorted(["f1", "quoting", *(f"{name}{n}" for name in WRITERS for n in (1, 2))])
