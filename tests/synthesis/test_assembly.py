"""What holds for any evidence and any draft, whoever wrote it."""

import os
import pickle
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memsync_pipeline.model.evidence import Evidence, Findings
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS
from memsync_pipeline.pipeline.stages import gather_evidence
from memsync_pipeline.snapshots.freshness import all_scopes
from memsync_pipeline.synthesis.assembly import assemble
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.synthesis.drafts import Draft, Point
from memsync_pipeline.synthesis.profiles import load_profiles
from memsync_pipeline.synthesis.routing import route

TEXTS = (
    "The launch is scheduled for 12 April.",
    "The launch moved to 3 May.",
    "The vendor contract is overdue and could delay the launch.",
    "We will reach $50M in revenue by 2027.",
    "Our ARR is $2.4M.",
    "Our ARR is $1.8M.",
    "We chose Postgres for the ledger.",
    "We chose SQLite for the ledger.",
    "Thank you very much.",
)


@pytest.fixture
def evidence(scenario, store):
    """The tenant's, with memories in the order of TEXTS."""
    for number, text in enumerate(TEXTS):
        source_id = scenario.note(text, user=f"u{number // 6}", content_type="meeting_notes")
        scenario.recall(source_id, 10 + number, user=f"u{number // 6}")
    scenario.snapshot(None)
    gathered = gather_evidence(store, all_scopes(store), "force").evidence.values()
    return next(evidence for evidence in gathered if evidence.scope.kind == "tenant")


def assert_grounded(content, evidence):
    texts = {memory.memory_id: " ".join(memory.text.split()) for memory in evidence.memories}
    excerpts = {memory["memory_id"]: memory["excerpt"] for memory in content["memories"]}
    for insight in (insight for name in INSIGHT_LISTS.values() for insight in content[name]):
        assert insight["title"] and insight["memory_ids"]
        assert set(insight["memory_ids"]) <= excerpts.keys() <= set(content["memory_ids"]) <= texts.keys()
        assert [item["memory_id"] for item in insight["meta"]["evidence"]] == insight["memory_ids"]
        assert insight["meta"]["capture_status"] == "inferred" and insight["meta"]["rationale"]
    assert all(excerpt.strip("…") in texts[key] for key, excerpt in excerpts.items())


def finding(name, memories, users=1):
    return {
        "id": name,
        "title": f"Undermined decision: {name}",
        "text": f"“{name}” rests on a deleted memory.",
        "memory_ids": [memory.memory_id for memory in memories],
        "confidence": 0.9,
        "topic_id": None,
        "memory_count": len(memories),
        "user_count": users,
        "first_seen": None,
        "last_seen": None,
    }


def test_a_scope_with_no_memories_has_an_empty_snapshot(store):
    content = BuiltinSynthesiser(store.settings).synthesise(Evidence(Scope("t", "u"), None, [], {}, {}))["content"]

    assert content["themes"] == content["risks"] == content["memory_ids"] == []
    assert (content["confidence"], content["low_confidence"]) == (0, True)


PIECES = (
    *TEXTS,
    *("is now", "no longer", "from", "to", "$", "5 bn", "1e9", "99999 May", "2025-13-45", "Friday", "the", "Sam's"),
    *("risk", "resolved", "ing", "陶芸の", "ทำ", "İ", "\n", ".", "…", "{}", "²", "٣", " " * 900, "x" * 900),
)


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    texts=st.lists(
        st.lists(st.sampled_from(PIECES) | st.text(max_size=5), min_size=1, max_size=6).map(" ".join).filter(str.strip),
        min_size=len(TEXTS),
        max_size=len(TEXTS),
    ),
    content_type=st.sampled_from(("pitch_deck", "quarterly_report", "meeting_notes", "conversation")),
    dated=st.booleans(),
)
def test_any_text_gives_grounded_insights_with_verbatim_excerpts(engine, store, texts, content_type, dated):
    tenant = f"t{len(engine.scopes())}"
    rows = [
        {"text": text, "content_type": content_type, "created_at": "2025-03-01" if dated else None} for text in texts
    ]
    engine.ingest(rows, tenant=tenant, user="u1")

    snapshot = engine.snapshot(tenant, "u1")

    for evidence in gather_evidence(store, [Scope(tenant, "u1")], "force").evidence.values():
        assert_grounded(snapshot, evidence)


def test_the_same_evidence_gives_the_same_snapshot_in_any_process(evidence, store):
    code = (
        "import pickle, sys\n"
        "from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser\n"
        "settings, evidence = pickle.load(sys.stdin.buffer)\n"
        "print(ascii(BuiltinSynthesiser(settings).synthesise(evidence)))"
    )
    here = ascii(BuiltinSynthesiser(store.settings).synthesise(evidence))

    elsewhere = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps((store.settings, evidence)),
        env=os.environ | {"PYTHONHASHSEED": "7"},
        capture_output=True,
        check=True,
    )

    assert elsewhere.stdout.decode().strip() == here


def test_citations_of_unknown_and_boilerplate_memories_are_dropped(evidence, home):
    real, thanks = evidence.memories[0].memory_id, evidence.memories[-1].memory_id
    [group] = route(evidence, load_profiles(home))
    points = [
        Point("risk", (title,), title, "Text.", cited, 0.5, "By hand.")
        for title, cited in {"Invented": [999], "Polite": [thanks], "Real": [999, real]}.items()
    ]

    content = assemble(evidence, [Draft(group, points)], min_users=1, synthesiser="test")["content"]

    assert [(risk["title"], risk["memory_ids"]) for risk in content["risks"]] == [("Real", [real])]


def test_findings_come_first_and_a_superseded_memory_gives_way(evidence, store):
    old, new = evidence.memories[6:8]
    evidence.findings = Findings([("risk", finding("ledger", [old]))], replaced_by={old.memory_id: new.memory_id})

    content = BuiltinSynthesiser(store.settings).synthesise(evidence)["content"]

    assert_grounded(content, evidence)
    assert content["risks"][0]["id"] == "ledger" and len(content["risks"]) == 2
    assert "rests on a deleted memory" in content["summary"]
    assert "“We chose SQLite for the ledger”" in content["summary"]


def test_min_users_withholds_findings_and_every_id_of_the_synthesis(evidence, store):
    first, last = evidence.memories[0], evidence.memories[6]
    evidence.findings = Findings(
        [("risk", finding("narrow", [first])), ("risk", finding("wide", [first, last], users=2))]
    )

    synthesis = BuiltinSynthesiser(store.settings.model_copy(update={"min_users": 2})).synthesise(evidence)

    [risk] = synthesis["content"]["risks"]
    assert (risk["id"], risk["memory_ids"]) == ("wide", [])
    assert "wide" not in risk["title"] + risk["text"]
    shown = str({key: value for key, value in synthesis.items() if key != "names"})  # a cache, never served
    assert "“" not in shown and "ledger" not in shown.lower()
    assert [group["memory_ids"] for group in synthesis["groups"]] == [[]]
