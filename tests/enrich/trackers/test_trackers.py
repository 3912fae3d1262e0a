import json

import pytest

from memsync_pipeline import Engine, InvalidInput, NotFound, Scope
from memsync_pipeline.enrich.recount import recount
from memsync_pipeline.enrich.trackers import reading, scoring, shortlist
from memsync_pipeline.operations.erasure import Subject, erase
from memsync_pipeline.pipeline.trackers import add_tracker
from tests.enrich.trackers.conftest import LEAVING, OTHER, ROWS, matched, memory
from tests.pipeline.builders import counted_steps, everyday


def scores(engine):
    return sorted(engine.sql("SELECT source_id, score FROM tracker_matches").iter_rows())


def miscounts(engine):
    return recount(engine._store, "acme", [scope for scope in engine.scopes() if scope.user_id], repair=False)


def test_a_question_finds_its_memories_and_shows_them_everywhere(tracked, memsync):
    assert matched(tracked) == {"m0", "m1", "m2"}
    report = json.loads(memsync("track", "show", "churn", "--tenant", "acme", "--json").stdout)
    assert (report["memory_count"], report["user_count"]) == (3, 3)
    assert [week["memory_count"] for week in report["weeks"]] == [3, 0, 0, 0]
    assert "How do I cancel the account?" in [match["quote"] for match in report["quotes"]]
    assert LEAVING[0] in memsync("track", "show", "churn", "--tenant", "acme").stdout
    [insight] = tracked.snapshot("acme")["trackers"]
    assert (insight["title"], insight["memory_count"], insight["user_count"]) == ("churn", 3, 3)
    assert [one["memory_count"] for one in tracked.snapshot("acme", "u1")["trackers"]] == [1]
    assert tracked.snapshot("acme", "u3")["trackers"] == tracked.trackers("globex") == []
    assert {change["first_load"] for change in tracked.changes() if change["kind"] == "tracker"} == {True}

    first = tracked.tracker_matches("churn", "acme", limit=2)
    rest = tracked.tracker_matches("churn", "acme", after=first["next"])
    assert sorted(match["source_id"] for match in first["matches"] + rest["matches"]) == ["m0", "m1", "m2"]
    assert rest["next"] is None

    tracked.untrack("churn", "acme")
    assert (matched(tracked), tracked.snapshot("acme")["trackers"], miscounts(tracked)) == (set(), [], [])


def test_a_question_that_nothing_answers_matches_nothing(tracked):
    assert tracked.track("pets", "talks about their horse", "acme")["memory_count"] == 0


@pytest.mark.sqlite_only
def test_matches_do_not_depend_on_how_the_memories_came(tracked, tmp_path):
    with Engine(tmp_path / "other") as other:
        other.track("churn", "talks about cancelling", "acme")
        edited = [ROWS[0] | {"text": OTHER[0]}, ROWS[1] | {"created_at": "2026-01-01"}, *ROWS[2:4]]
        for rows in (edited, [*ROWS[4:], memory(90, "Cancel it all."), memory(91, LEAVING[1], "u1")], ROWS):
            other.ingest(rows)
            other.refresh()
            assert not miscounts(other)
        with other._store.write() as db:
            db.run("DELETE FROM memories WHERE source_id IN ('m90', 'm91')")
        other.refresh()
        assert scores(other) == scores(tracked)
        assert other.tracker("churn", "acme") == tracked.tracker("churn", "acme")
        incremental = other.snapshot("acme")["trackers"]
        other.refresh(full=True)
        assert other.snapshot("acme")["trackers"] == incremental


@pytest.mark.first_pass
@pytest.mark.sqlite_only
def test_reading_the_past_takes_labelled_memories_too_and_passes_over_no_other_tenants(engine, store, monkeypatch):
    monkeypatch.setattr(reading, "STEP", 5)
    engine.ingest(row | {"topic": "plans"} if number % 2 else row for number, row in enumerate(ROWS))
    engine.refresh()
    steps = counted_steps(store)

    def steps_to_track():
        steps.clear()
        add_tracker(store, "acme", "churn", "talks about cancelling")
        taken = len(steps)
        with store.read() as db:
            assert db.value("SELECT count(*) FROM tracker_scores") == len(ROWS)
        engine.untrack("churn", "acme")
        return taken

    alone = steps_to_track()
    engine.ingest(everyday(1000, tenant="globex"))
    engine.refresh()

    assert steps_to_track() < 1.2 * alone


@pytest.mark.first_pass
@pytest.mark.sqlite_only
def test_nor_do_they_past_the_sample(engine, tmp_path, monkeypatch):
    for module in (shortlist, scoring):
        monkeypatch.setattr(module, "SAMPLE", 12)
    rows = ROWS + [memory(100 + n, f"Cancel our plan. {OTHER[n % 9]} {LEAVING[n % 2]} ({n})") for n in range(30)]
    engine.ingest(rows)
    engine.track("churn", "talks about cancelling", "acme")
    with Engine(tmp_path / "other") as other:
        other.track("churn", "talks about cancelling", "acme")
        for some in (rows[:9], rows[9:29], rows[29:]):
            other.ingest(some)
            other.refresh()
        assert len(scores(other)) > 24 and scores(other) == scores(engine)


def test_a_verdict_reaches_similar_memories_and_outlasts_a_change_of_model(engine):
    flights = ["The airline cancelled my flight to Rome.", "My flight to Oslo was cancelled by the airline."]
    engine.ingest([*ROWS, *(memory(20 + n, text) for n, text in enumerate(flights))])
    engine.track("churn", "talks about cancelling", "acme")
    assert {"m20", "m21"} <= matched(engine)
    engine.mark_match("churn", "m20", "acme", right=False)
    assert matched(engine) == {"m0", "m1", "m2"}
    with Engine(reader=False) as without_model:
        without_model.refresh()
        assert "m0" in matched(without_model)
        assert "m20" not in matched(without_model)
        assert not miscounts(without_model)


@pytest.mark.first_pass
def test_the_past_is_read_in_steps_and_then_only_likely_new_rows(engine, monkeypatch):
    for module in (shortlist, scoring):
        monkeypatch.setattr(module, "SAMPLE", 12)
    monkeypatch.setattr(reading, "STEP", 5)
    later = [memory(100 + n, f"{text} ({n})") for n, text in enumerate([*OTHER, LEAVING[0]])]
    engine.track("early", "talks about cancelling", "acme")
    engine.ingest(ROWS + later)
    assert not add_tracker(engine._store, "acme", "churn", "talks about cancelling", seconds=0)["complete"]
    engine.refresh()
    assert all(tracker["complete"] for tracker in engine.trackers("acme"))
    assert {"m0", "m1", "m109"} <= matched(engine) == matched(engine, "early")

    engine.ingest([memory(200, "Cancel my subscription now."), memory(201, "Sourdough bread needs a day.")])
    engine.refresh()
    assert "m200" in matched(engine)
    with engine._store.read() as db:
        embedded = db.column("SELECT source_id FROM tracker_vectors JOIN memories USING (memory_id)")
    assert "m201" not in embedded
    assert not miscounts(engine)


def test_erasure_reaches_matches_verdicts_and_examples(tracked):
    tracked.track("churn", "talks about cancelling", "acme", examples=[LEAVING[0], "Close it."], replace=True)
    tracked.mark_match("churn", "m1", "acme", right=True)
    erase(tracked._store, [Subject("acme", "u0", "m0"), Subject("acme", "u1")], lambda _: None)
    report = tracked.tracker("churn", "acme")
    assert (report["examples"], report["memory_count"], matched(tracked)) == (["Close it."], 1, {"m2"})
    assert not miscounts(tracked)
    erase(tracked._store, [Subject("acme")], lambda _: None)
    with tracked._store.read() as db:
        assert not any(db.first(f"SELECT 1 FROM {name}") for name in ("trackers", "tracker_scores", "tracker_vectors"))


def test_private_matches_are_counted_but_not_shown_and_secrets_are_masked(engine):
    illness = memory(30, "I was diagnosed with cancer, so I have to cancel my subscription.", "sam")
    engine.ingest([*ROWS, illness, memory(31, "Cancel my subscription and write to jo@example.com")])
    engine.track("churn", "talks about cancelling", "acme")
    report = engine.tracker("churn", "acme")
    assert (report["memory_count"], report["withheld_count"]) == (5, 1)
    shown = json.dumps([report, engine.tracker_matches("churn", "acme"), engine.snapshot("acme")["trackers"]])
    assert not any(word in shown for word in ("cancer", '"sam"', "jo@"))
    assert "cancer" in engine.tracker("churn", "acme", "sam")["quotes"][0]["quote"]


@pytest.mark.first_pass
def test_bad_requests_change_nothing(tracked):
    for name, question in (("churn", "something else"), ("", "x"), ("a", " ? "), ("a", "x" * 1001), ("a", "a\ud800")):
        with pytest.raises(InvalidInput):
            tracked.track(name, question, "acme")
    with pytest.raises(NotFound):
        tracked.tracker("churn", "globex")
    assert [tracker["question"] for tracker in tracked.trackers("acme")] == ["talks about cancelling"]
    assert Scope("globex") not in tracked.scopes()
