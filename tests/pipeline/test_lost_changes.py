"""Promise 4: no change is lost to a race, a slow run or a failure."""

import pytest

from memsync_pipeline import RefreshFailed, Scope
from memsync_pipeline.enrich import batch, enrich
from memsync_pipeline.model.evidence import STRATEGIES
from memsync_pipeline.pipeline import stages
from memsync_pipeline.pipeline.refresh import commit_snapshots, refresh, refresh_scopes
from memsync_pipeline.snapshots.freshness import due_scopes
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.warehouse import publishing
from tests.pipeline.builders import RISK, column, dirty, everyday, forget, memory, write

USER = Scope("acme", "u1")


class Interrupted(BuiltinSynthesiser):
    """Runs `meanwhile` once, after the sample was read and before its synthesis is stored."""

    def __init__(self, settings, meanwhile):
        super().__init__(settings)
        self.waiting = [meanwhile]

    def synthesise(self, evidence):
        if self.waiting:
            self.waiting.pop()()
        return super().synthesise(evidence)


@pytest.fixture(autouse=True)
def loaded(engine):
    engine.ingest(everyday(8))


@pytest.mark.parametrize("enriched", [False, True])
def test_a_write_during_a_refresh_leaves_its_scope_dirty(engine, store, enriched):
    def late_write():
        engine.ingest([memory("late", RISK)])
        enrich(store, [USER] * enriched)

    refresh_scopes(store, [USER], Interrupted(store.settings, late_write))

    assert USER in dirty(store)
    assert engine.snapshot(*USER)["risks"]
    assert USER not in dirty(store)


def test_a_slow_run_cannot_overwrite_a_newer_snapshot(engine, store):
    newer = {}

    def overtake():
        engine.ingest([memory("late", RISK)])
        newer.update(engine.snapshot(*USER))

    refresh_scopes(store, [USER], Interrupted(store.settings, overtake), "force")

    assert newer["risks"] and engine.snapshot(*USER) == newer


@pytest.mark.parametrize("read_inline", [False, True])
@pytest.mark.parametrize("after_step", [0, 2, 3])
def test_a_write_and_a_read_between_two_stages_are_not_lost(engine, store, after_step, read_inline):
    synthesiser = BuiltinSynthesiser(store.settings)
    steps = [lambda strategy=strategy: stages.sample(store, [USER], strategy) for strategy in STRATEGIES]
    steps += [
        lambda: stages.synthesise(store, [USER], synthesiser),
        lambda: commit_snapshots(store, [USER], synthesiser),
    ]
    enrich(store, [USER])
    for number, step in enumerate(steps):
        step()
        if number == after_step:
            engine.ingest([memory("late", RISK)])
            forget(store, "m7")
            if read_inline:
                engine.snapshot(*USER)

    assert (USER in dirty(store)) is not read_inline
    snapshot = engine.snapshot(*USER)
    assert snapshot["watermark"] == 9 and 9 in snapshot["memory_ids"] and 8 not in snapshot["memory_ids"]


def test_the_watermark_does_not_go_back_when_the_newest_memory_is_deleted(engine, store):
    engine.ingest([memory("brief")])
    forget(store, "brief")
    assert engine.snapshot(*USER)["watermark"] == 9

    forget(store, "m7")
    assert engine.snapshot(*USER)["watermark"] == 9


@pytest.mark.parametrize(("module", "step"), [(batch, "infer"), (BuiltinSynthesiser, "synthesise")])
def test_a_failing_scope_is_recorded_and_backed_off_and_the_others_go_on(engine, store, monkeypatch, module, step):
    engine.ingest([memory("x", "A private poison pill", tenant="acme", user="bad")])
    working = getattr(module, step)

    def fragile(*arguments):
        given = arguments[0 if step == "infer" else -1]
        if "poison" in repr(given) and getattr(given, "scope", USER).user_id:
            raise ValueError(repr(given))
        return working(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(module, step, fragile)
        result = refresh(store)
        with pytest.raises(RefreshFailed, match="ValueError") as raised:
            engine.snapshot("acme", "bad")

    assert list(result.failed) == [("acme", "bad")] and USER in result.rewritten
    assert "poison" not in f"{result.failed} {raised.value}"
    assert ("acme", "bad") not in due_scopes(store, back_off=True)
    write(store, "UPDATE failures SET retry_at = '2000'")
    assert ("acme", "bad") in refresh(store, back_off=True).rewritten
    assert due_scopes(store) == []


def test_a_run_that_dies_before_publishing_is_finished_by_the_next(engine, monkeypatch):
    engine.refresh()
    engine.ingest([memory("late", RISK)])

    def die(_path):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(publishing, "sync", die)
        engine.refresh()

    assert column(engine, "SELECT version FROM user_snapshots") == [1]
    engine.refresh()
    assert column(engine, "SELECT version FROM user_snapshots") == [2]


@pytest.mark.services
def test_a_transaction_that_takes_a_lower_id_and_commits_late_is_not_lost(engine, store, postgres_url):
    with store.write() as slow:
        slow.run("INSERT INTO memories (tenant_id, user_id, text) VALUES ('acme', 'u1', :text)", text=RISK)
        engine.ingest([memory("quick")])
        engine.refresh()
        passed = engine.snapshot(*USER)
    assert (passed["watermark"], passed["memory_count"], passed["risks"]) == (10, 9, [])

    assert USER in dirty(store)
    engine.refresh()

    assert column(engine, "SELECT memory_ids FROM insights WHERE kind = 'risk'") == [[9], [9]]
    assert engine.snapshot(*USER)["watermark"] == 10
