"""An erasure reaches the inbox and other records' quotes, and takes nothing else."""

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.search.index import read_postings
from memsync_pipeline.search.terms import term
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
    assert receipt["erased"]["excerpts"] == 7 and "excerpt_keys" not in receipt
    assert len(engine.recall("note", "acme", "bo")) == 2 and engine.recall("alone", "acme", "ana")
    engine.refresh()
    assert column(engine, "SELECT standing FROM decisions WHERE user_id = 'ana'") == ["undermined"]
    assert verify(store) == []
