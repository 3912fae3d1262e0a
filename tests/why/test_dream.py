from concurrent.futures import ThreadPoolExecutor

import pytest

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.records import Gate
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.why import explain
from memsync_pipeline.store.memories import each_memory
from memsync_pipeline.why import dream
from memsync_pipeline.why.dream import dream_tick
from memsync_pipeline.why.explain import inspect_record
from memsync_pipeline.why.journal import store_entries
from memsync_pipeline.why.outline import outline

ADA = Scope("acme", "ada")


def say(store, *lines, scope=ADA):
    """Each line is (minutes after nine, text) or (minutes, text, other fields)."""
    entries = [
        {
            "session_id": "s1",
            "text": text,
            "created_at": f"2026-03-02T{9 + at // 60:02}:{at % 60:02}:00Z",
            **dict(*rest),
        }
        for at, text, *rest in lines
    ]
    return store_entries(store, scope, entries)


def memories(store, scope=ADA):
    with store.read() as db:
        return list(each_memory(db, scope))


def test_entries_are_cut_at_long_pauses_and_at_short_ones_that_change_the_subject(store):
    say(
        store,
        (0, "Cutover planned for Friday"),
        (20, "Cutover rehearsal on Friday"),
        (25, "Unrelated but prompt"),
        (40, "Lunch menu looks good"),
        (86, "Lunch menu again"),
        (1, "Invoices overdue", {"topic_id": " billing "}),
    )

    result = dream_tick(store)

    assert list(result.to_json().values()) == [4, 6, 4, 1]
    assert [memory.text for memory in memories(store) if memory.store == "episodic"] == [
        "Dream summary for session s1 / topic cutover+friday+planned: "
        "Cutover planned for Friday | Cutover rehearsal on Friday | Unrelated but prompt",
        "Dream summary for session s1 / topic billing: Invoices overdue",
        "Dream summary for session s1 / topic good+looks+lunch: Lunch menu looks good",
        "Dream summary for session s1 / topic again+lunch+menu: Lunch menu again",
    ]


def test_a_summary_links_to_each_source_and_each_source_is_marked(store):
    entries = say(store, (0, "é" * 100), (1, "Second"))

    dream_tick(store)

    episodic, semantic = memories(store)
    sources = [entry.uuid for entry in entries]
    assert f": {'é' * 80}... | Second" in episodic.text
    assert (episodic.meta["capture_status"], episodic.meta["source_record_ids"]) == ("inferred", sources)
    assert [(edge["relation"], edge["target_id"]) for edge in semantic.meta["context_edges"]] == [
        ("derived_from", target) for target in (episodic.uuid, *sources)
    ]
    assert inspect_record(store, ADA, sources[0])["derived_memory_ids"] == [episodic.uuid, semantic.uuid]


@pytest.mark.parametrize(
    "gate", [Gate(), Gate(include_sealed=True, include_private_scratch=True, secrecy_levels=["public", "secret"])]
)
def test_withheld_words_reach_no_memory_even_when_the_caller_lets_them_in(store, sql, gate):
    say(
        store,
        (0, "Open remark", {"meta": {"intent": "quokka"}}),
        (1, "quokka", {"secrecy_level": "secret"}),
        (2, "quokka", {"visibility": "sealed"}),
        (3, "quokka", {"visibility": "private_scratch"}),
        (4, "quokka", {"secrecy_level": "secret", "topic_id": "quokka"}),
    )

    dream_tick(store, gate=gate)

    first = memories(store)[0]
    assert "Open remark" in first.text
    assert first.text.endswith("[Redacted raw records: 3]") == gate.include_sealed
    assert "quokka" not in repr(sql("SELECT * FROM memories"))
    assert outline(explain(store, ADA, first.uuid)).count("quokka") == 1  # the open entry's own intent


def test_ticks_that_repeat_overlap_or_die_write_each_summary_once(store, monkeypatch):
    say(store, *((hour * 60, f"Remark {hour}") for hour in range(6)))
    say(store, (0, "Remark of another user"), scope=Scope("acme", "bob"))
    assert dream_tick(store, dry_run=True).groups_processed == 7
    assert dream_tick(store, ADA, max_groups=1).groups_left == 5
    write = dream._write

    def write_and_die(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dream, "_write", write_and_die)
        dream_tick(store)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: dream_tick(store), range(3)))

    assert sum(result.groups_processed for result in results) == 6
    assert (len(memories(store)), len(memories(store, ADA.tenant))) == (6, 7)
    assert dream_tick(store).groups_processed == 0


def test_an_insight_leads_through_a_summary_to_the_verbatim_journal(store):
    verbatim = "The database migration is blocked and we will miss the deadline"
    say(store, (0, verbatim), (1, "The migration needs a second rehearsal"))
    dream_tick(store)

    risk = read_snapshot(store, ADA).parsed()["risks"][0]
    tree = explain(store, ADA.tenant, risk["id"])

    assert tree["meta"]["capture_status"] == "inferred"
    assert tree["because"][0]["kind"] == "memory"
    assert ("entry", verbatim) in [(step["kind"], step["text"]) for step in tree["because"][0]["because"]]


@pytest.mark.parametrize(("speakers", "risks"), [("assistant user", 0), ("assistant", 0), ("user assistant", 1)])
def test_only_the_users_own_turns_become_their_risks(speakers, risks, store):
    texts = ["The supplier contract is at serious risk, and we may miss the launch deadline", "I live in Lisbon"]
    say(store, *((0, text, {"speaker": speaker}) for speaker, text in zip(speakers.split(), texts, strict=False)))

    dream_tick(store)

    assert "supplier contract" in memories(store)[0].text
    assert len(read_snapshot(store, ADA).parsed()["risks"]) == risks


def test_a_summary_says_how_many_entries_it_does_not_quote(store):
    say(store, *((minute, "Long words " * 30) for minute in range(11)))

    dream_tick(store)

    assert memories(store)[0].text.endswith("[Not quoted: 3]")
