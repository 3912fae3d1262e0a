"""After each fault the next run succeeds, `verify` passes, and nothing that was acknowledged is lost."""

import itertools
import json
import random

import pytest

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.pipeline.refresh import refresh_scopes
from memsync_pipeline.snapshots.freshness import due_scopes
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from memsync_pipeline.why.journal import store_entries
from tests.operations.faults import Kill, Run, run_together
from tests.operations.planted import WORD, traces
from tests.pipeline.builders import RISK, column, content, day, dirty, everyday, forget, memory

pytestmark = pytest.mark.e2e

OPERATIONS = ("ingest", "refresh", "publish", "dream", "erase")
KILLS_EACH = 10


class Workload:
    """Each operation prepares fresh work and returns the commands that do it. `live` is what must be stored after."""

    def __init__(self, store, engine, memsync, folder):
        self.store, self.engine, self.memsync, self.folder = store, engine, memsync, folder
        self.numbers = itertools.count()
        self.live, self.files, self.sessions = set(), {}, 0
        self.refresh()
        engine.refresh()

    def rows(self):
        n = next(self.numbers)
        rows = [*everyday(4, start=10 * n), *everyday(4, start=10 * n + 4, user="u2")]
        rows.append(memory(f"risk{n}", f"{RISK} Case {n}.", topic="supplier", created_at=day(n)))
        self.live.update(row["id"] for row in rows)
        return rows

    def ingest(self):
        paths = [self.folder / f"{next(self.numbers)}.jsonl" for _ in range(3)]
        for path in paths:
            rows = self.rows()
            path.write_text("\n".join(map(json.dumps, rows)))
            self.files[path] = {row["id"] for row in rows}
        return [("ingest", path) for path in paths]

    def refresh(self):
        if self.live:
            forget(self.store, gone := min(self.live))
            self.live.remove(gone)
        self.engine.ingest(self.rows())
        return [("refresh",)]

    def publish(self):
        self.refresh()
        refresh_scopes(self.store, due_scopes(self.store), open_synthesiser(self.store))
        return [("refresh",), ("compact",)]

    def dream(self):
        for self.sessions in range(self.sessions + 1, self.sessions + 5):  # noqa: B020
            entry = {"session_id": f"s{self.sessions}", "topic_id": "calls", "created_at": day(1)}
            texts = (f"Call {n} of session {self.sessions}" for n in range(2))
            store_entries(self.store, Scope("acme", "u1"), [entry | {"text": text} for text in texts])
        return [("dream-tick", "--tenant", "acme")]

    def erase(self):
        n = next(self.numbers)
        self.engine.ingest([memory("secret", f"{RISK} Blame {WORD}.", user=f"leaver{n}", topic=WORD)])
        self.engine.refresh()
        return [("erase", "--tenant", "acme", "--user", f"leaver{n}", *("--id", "secret") * (n % 2), "--confirm")]

    def stored(self):
        with self.store.read() as db:
            return set(db.column("SELECT source_id FROM memories WHERE source_id LIKE 'm%' OR source_id LIKE 'risk%'"))

    def cursors(self):
        with self.store.read() as db:
            return db.all("SELECT version, watermark FROM scopes WHERE user_id IN ('', 'u1', 'u2') ORDER BY scope_id")

    def recover(self, commands, endings, cursors_before):
        """Check what the fault left, run the commands again, and check the result."""
        unacknowledged = set().union(*(self.files.get(command[-1], ()) for command in commands))
        for command, ending in zip(commands, endings, strict=False):
            unacknowledged -= self.files.get(command[-1], set()) if ending.status == 0 else set()
        assert self.live - unacknowledged <= self.stored()
        assert [damage for damage in verify(self.store) if damage.check != "erasures"] == []
        for before, after in zip(cursors_before, self.cursors(), strict=True):
            assert after.version >= before.version and after.watermark >= before.watermark
        if commands[0][0] == "erase" and traces(self.store):
            # Either nothing is erased yet, or monitoring says that the erasure is unfinished.
            assert "memories" in traces(self.store) or self.memsync("status", "--check").returncode == 1

        for command in (*commands, ("refresh",)):
            again = self.memsync(*command)
            assert again.returncode == 0, again.stderr
        assert (verify(self.store), dirty(self.store), self.stored()) == ([], set(), self.live)
        published = column(self.engine, "SELECT source_id FROM memories")
        # Each session makes an episodic summary and a semantic one, exactly once.
        assert self.live <= set(published) and len(published) == len(self.live) + 2 * self.sessions
        if commands[0][0] == "erase":
            assert traces(self.store) == set()


@pytest.fixture
def workload(store, engine, memsync, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMSYNC_MAX_PUBLISHES", "2")
    return Workload(store, engine, memsync, tmp_path)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_process_killed_at_any_moment_loses_nothing(operation, workload):
    seeded = random.Random(operation)
    steps = Run(getattr(workload, operation)()).endings()[-1].steps
    killed = 0
    while killed < KILLS_EACH:
        # Spread over the whole run, by statements and by file operations in turn where there are many of those.
        counting = "files" if killed % 2 and steps["files"] > 20 else "statements"
        step = 1 + int(steps[counting] * (killed + seeded.random()) / KILLS_EACH)
        commands, cursors = getattr(workload, operation)(), workload.cursors()

        endings = Run(commands, kill=Kill(counting, step, seeded.choice([0, 0.001, 0.004]))).endings()

        if len(endings) < len(commands):
            killed += 1
        else:
            steps = {name: int(0.95 * count) for name, count in endings[-1].steps.items()}
        workload.recover(commands, endings, cursors)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("operation", OPERATIONS)
def test_writes_that_fail_as_on_a_full_disk_lose_nothing(operation, workload, store):
    failures = 0
    for kilobytes in (1, 6, 100, 350):
        commands, cursors = getattr(workload, operation)(), workload.cursors()
        with store.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

        endings = Run(commands, max_file_size=kilobytes * 1024).endings()

        for failed in (ending for ending in endings if ending.status):
            failures += 1
            assert failed.status == 1 and "disk space" in failed.stderr
        workload.recover(commands, endings, cursors)
    assert failures >= 2


def test_two_refreshes_at_once_write_each_version_once(workload, engine):
    for _ in range(3):
        commands, cursors = workload.refresh(), workload.cursors()

        endings = run_together(commands, commands)

        assert [ending.status for ending in endings] == [0, 0]
        assert [after.version for after in workload.cursors()] == [before.version + 1 for before in cursors]
        workload.recover(commands, endings, cursors)
    raced = engine.snapshot("acme")
    engine.refresh(full=True)
    assert content(engine.snapshot("acme")) == content(raced)


def test_every_operation_can_run_beside_every_other(workload):
    erasing = workload.erase()
    cursors = workload.cursors()
    writing = workload.ingest() + workload.dream()

    endings = run_together(
        erasing, writing, [("refresh", "--force")] * 3, [("compact",), ("backup", workload.folder / "backup")]
    )

    assert [ending.stderr for ending in endings if ending.status] == []
    workload.recover(erasing, [], cursors)
