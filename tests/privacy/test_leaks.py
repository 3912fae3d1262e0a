"""Secrets and private life stay out of everything derived."""

import json
from collections import Counter

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.interfaces.report import render_report
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.snapshots.shared import as_end_user_sees
from memsync_pipeline.why.dream import dream_tick
from memsync_pipeline.why.journal import store_entries
from tests.operations.planted import files_with, tables_with
from tests.pipeline.builders import RISK, day, everyday, insights, memory, write
from tests.synthesis.llm.conftest import stub  # noqa: F401

SECRETS = ("hunter2x", "4242 4242", "kim.lee@", "555-0132", "zk8vq2mxr4lp")
TOKEN = "Zk8vQ2mXr4LpT9wYb3NcH7dF"
VERBATIM = {"memories", "revisions", "journal", "search_segments", "search_blocks"}
WORRY = "I am worried my biopsy shows cancer."


def derived(engine, store, scope):
    snapshot = engine.snapshot(*scope)
    trees = [engine.why(insight["id"], tenant=scope.tenant_id) for insight in insights(snapshot)]
    feed = [change for change in engine.changes() if change["user_id"] == scope.user_id]
    titles = engine.sql("SELECT title FROM themes").rows() if scope.user_id is None else []
    return json.dumps([snapshot, trees, feed, titles, render_report(store, scope)], ensure_ascii=False).lower()


def test_planted_secrets_are_in_nothing_derived(engine, store, home):
    meta = {
        "decision": "Pay with 4242 4242 4242 4242 today",
        "rationale": "The password is hunter2x",
        "assumptions": [f"{'It goes on. ' * 10}and {TOKEN} works"],
    }
    given = {"tags": ["kim.lee@example.com"], "entities": [TOKEN], "key_points": ["Call (415) 555-0132"], "meta": meta}
    engine.ingest(
        [
            *everyday(4),
            memory("a", f"The deploy is failing because the token {TOKEN} expired", topic="kim.lee@example.com"),
            memory("b", "The build is broken, since the password hunter2x is refused", content_type=TOKEN, **given),
            memory("c", "Card 4242 4242 4242 4242 was declined", user="u2", metadata={"login": {"pwd": "hunter2x"}}),
        ]
    )
    store_entries(store, Scope("acme", "u1"), [{"session_id": "s", "text": f"{'So it goes. ' * 12}Use {TOKEN} now"}])
    dream_tick(store)
    engine.refresh()

    shown = derived(engine, store, Scope("acme", "u1")) + derived(engine, store, Scope("acme"))
    assert "[secret]" in shown
    for secret in SECRETS:
        assert secret not in shown
        assert tables_with(store, secret) - VERBATIM == set()
        assert files_with(home / "warehouse", secret) == set()
    with store.read() as db:
        assert db.column("SELECT source_id FROM memories WHERE text LIKE '%Zk8v%'") == ["a"]


def test_a_prompt_holds_no_secret_and_a_tenants_nothing_private(stub, engine):  # noqa: F811
    engine.ingest(
        [memory("a", f"The deploy fails with {TOKEN}", tags=["kim.lee@example.com"]), memory("w", WORRY, user="u2")]
    )
    engine.snapshot("acme")

    sent = json.dumps([request.body for request in stub.requests]).lower()
    assert "fails with [secret]" in sent
    assert not [word for word in (*SECRETS, "biopsy") if word in sent]


def test_history_from_before_masking_is_masked_before_it_is_served(engine, store, home):
    engine.ingest([*everyday(4), memory("a", "Our password is hunter2x", importance=1.0)])
    engine.refresh()
    write(
        store, "UPDATE snapshots SET content = replace(content, :new, :old)", new='"title":"', old='"title":"Hunter2x '
    )
    write(store, "UPDATE insight_changes SET title = 'Risk: hunter2x', text = 'Write to kim.lee@example.com'")
    write(store, "INSERT INTO unmasked_tenants VALUES ('acme')")
    (home / "warehouse" / "views.json").write_text('{"format": 1}')

    history = engine.sql("FROM snapshot_history").write_json()
    assert "[secret] " in history and "unter2x" not in history
    assert {(change["title"], change["text"]) for change in engine.changes()} == {
        ("Risk: [secret]", "Write to [email]")
    }


@pytest.mark.parametrize("cause", ["a second user", "an upgrade"])
def test_a_tenants_earlier_history_loses_its_private_quotes_and_the_users_keeps_them(cause, home, engine, store):
    with Engine(quote_private=cause == "an upgrade") as earlier:
        earlier.ingest([*everyday(6), *(everyday(6, user="u2") if cause == "an upgrade" else ())])
        earlier.refresh()
        earlier.ingest([memory("w", WORRY, topic="biopsy", importance=1.0)])
        earlier.refresh()

    def scopes_quoting():
        quoting = """SELECT scope FROM snapshot_history WHERE snapshot ILIKE '%biopsy%'
                     UNION ALL SELECT scope FROM insight_changes WHERE title || text ILIKE '%biopsy%'"""
        feed = [change["scope"] for change in engine.changes() if "biopsy" in json.dumps(change).lower()]
        return Counter([*engine.sql(quoting)["scope"], *feed])

    before = scopes_quoting()
    engine.ingest(everyday(6, user="u2"))
    engine.refresh()

    assert before["tenant"] >= 3
    assert scopes_quoting() == {"user": before["user"]}
    assert engine.sql("SELECT version FROM snapshot_history WHERE scope = 'tenant' ORDER BY 1").rows() == [(1,), (3,)]


def test_a_tenants_snapshot_quotes_nobodys_private_life(engine, store):
    worry = memory("w", WORRY, topic="biopsy", importance=1.0, meta={"decision": "Book the biopsy", "confidence": 0.1})
    plan = memory(
        "p", "We will hire.", user="u2", meta={"decision": "Hire", "evidence": [{"record_id": "w", "excerpt": WORRY}]}
    )
    unread = memory("f", "J'ai très peur que ma fille soit enceinte, et je ne dors plus la nuit.", user="u2")
    engine.ingest([*everyday(6), *everyday(6, user="u2"), worry, plan, unread])
    engine.refresh()

    tenant = derived(engine, store, Scope("acme"))
    assert not [word for word in ("biopsy", "cancer", "enceinte") if word in tenant]
    assert "biopsy" in derived(engine, store, Scope("acme", "u1"))
    with Engine(quote_private=True) as lifted:
        assert "biopsy" in json.dumps(lifted.snapshot("acme"))


def test_the_topics_view_takes_no_title_from_a_users_private_memories(engine):
    private = ("Started chemotherapy for my cancer", "The chemotherapy makes me sick", "My chemotherapy ends in May")
    engine.ingest([*everyday(6, user="u2"), *(memory(f"p{n}", text) for n, text in enumerate(private))])
    engine.refresh()

    assert "chemo" in engine.snapshot("acme", "u1")["themes"][0]["title"].lower()
    assert "chemo" not in engine.sql("FROM topics").write_json().lower()


def test_private_troubles_show_as_a_count_once_three_users_have_some(engine):
    counts = []
    for user in ("ana", "bo", "cy"):
        engine.ingest([*everyday(2, user=user), memory("w", WORRY, user=user)])
        snapshot = engine.snapshot("acme")
        counts.append([(risk["user_count"], risk["memory_ids"]) for risk in snapshot["risks"]])

    assert counts[1:] == [[], [(3, [])]]
    assert "3 users concern health" in snapshot["summary"] and "biopsy" not in json.dumps(snapshot)


def test_a_theme_in_an_unread_language_is_titled_in_words_that_users_share(engine):
    places = ("Quimper", "Roubaix", "Annecy", "Valence", "Limoges", "Cannes")
    text = "La livraison de ma commande est encore en retard chez nous à {}."
    engine.ingest([memory(n, text.format(place), user=f"u{n}") for n, place in enumerate(places)])

    snapshot = engine.snapshot("acme")
    assert snapshot["themes"][0]["title"].split()[0].lower() in text.lower()
    assert not [place for place in places if place in json.dumps(snapshot)]


def test_an_end_user_sees_only_what_three_share_and_nobodys_words(engine, store):
    private_words = {"ana": "Zanzibar", "bodhi": "Quokka", "cyril": "Marzipan"}
    for user, word in private_words.items():
        texts = (f"The {word} invoice export failed again today.", f"The {word} invoice export is still broken.")
        engine.ingest(
            memory(f"{word}{n}", text, user=user, content_type=word, created_at=day(n)) for n, text in enumerate(texts)
        )
    engine.ingest(memory("pair", RISK, user=user, topic="supplier") for user in ("ana", "bodhi"))

    whole = read_snapshot(store, Scope("acme"))
    shared = as_end_user_sees(store, whole).parsed()
    assert "supplier" in whole.content and shared["themes"]
    assert all(insight["user_count"] >= 3 and not insight["memory_ids"] for insight in insights(shared))
    shown = json.dumps([shared, engine.why(shared["themes"][0]["id"], tenant="acme", user="ana")]).lower()
    assert not [word for word in ("supplier", "bodhi", "cyril", *private_words.values()) if word.lower() in shown]
