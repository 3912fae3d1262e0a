"""Kill each writing command at seeded moments, and check that nothing is lost or torn: `make kills`.

After each kill the store must be sound, and hold what it did before or after the command. Then, once for each different
state that the kills leave, `verify` must pass, and running the command again must end as if it had not been killed.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

from memsync_pipeline import Engine
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.store import open_store
from tests.kills.checks import answers, forget_what_was_sent, memsync, records, whole_state
from tests.kills.scenarios import SCENARIOS, build_home
from tests.operations.faults import Kill, Run
from tests.operations.planted import traces
from tests.pipeline.builders import dirty

DELAYS = (0, 0, 0.001, 0.004, 0.02)


def copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, symlinks=True)


class Trial:
    """One command, on the same home each time."""

    def __init__(self, name, scratch):
        self.folder, self.template = scratch / "work", scratch / "template"
        self.is_atomic, self.states = SCENARIOS[name].is_atomic, set()
        copy(scratch / "base", self.folder)
        forget_what_was_sent()
        with Engine() as engine:
            self.command = SCENARIOS[name].prepare(self.folder, engine)
        copy(self.folder, self.template)
        self.restore()
        with open_store() as store:
            self.before = records(store, self.command)
        self.restore()
        [ending] = Run([self.command]).endings()
        assert ending.status in (0, 3), ending.stderr
        self.steps = ending.steps
        memsync("refresh")
        with open_store() as store:
            self.after, self.answers = records(store, self.command), answers(store)

    def restore(self):
        copy(self.template, self.folder)
        if self.command[0] in ("alerts", "move-store"):
            forget_what_was_sent()

    def check(self):
        with open_store() as store:
            left = records(store, self.command)
            same("lost", self.before & self.after - left, set())
            if self.is_atomic:
                same("half written", left, self.after if left == self.after else self.before)
            if (state := whole_state(store)) in self.states:
                return
            self.states.add(state)
            same("damaged", {damage for damage in verify(store) if damage.check != "erasures"}, set())
            if self.command[0] == "erase" and traces(store):
                with store.read() as db:
                    assert "memories" in traces(store) or db.first("SELECT 1 FROM unfinished_erasures"), "unflagged"

            again = [self.command] * (left == self.before or not self.is_atomic)
            for command in dict.fromkeys([*again, ("refresh",)]):
                memsync(*command)
            same("records", records(store, self.command), self.after)
            same("answers", answers(store), self.answers)
            same("damaged at the end", {*verify(store), *dirty(store)}, set())
            if self.command[0] == "erase":
                same("not erased", traces(store), set())


def same(what, found, expected):
    assert found == expected, f"{what}: found {found - expected or 'no more'}, missed {expected - found or 'nothing'}"


def run_trials(name, count, seed, scratch):
    """Returns how many kills did harm."""
    trial, seeded, killed, failed = Trial(name, scratch), random.Random(f"{seed}/{name}"), 0, 0
    while killed < count:
        # Spread over the whole run, by statements and by file operations in turn.
        counting = "files" if killed % 2 else "statements"
        step = 1 + int(trial.steps[counting] * (killed + seeded.random()) / count)
        kill = Kill(counting, step, seeded.choice(DELAYS))
        trial.restore()
        if endings := Run([trial.command], kill=kill).endings():
            trial.steps[counting] = min(trial.steps[counting], endings[0].steps[counting])
            continue
        killed += 1
        try:
            trial.check()
        except Exception:
            failed += 1
            print(f"{name}, {kill}: {traceback.format_exc(limit=-2)}", flush=True)
    print(f"{name}: {killed} kills left {len(trial.states)} different states, {failed} failed", flush=True)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", choices=SCENARIOS, help="kill this command; repeatable")
    options = parser.parse_args()
    names = options.only or list(SCENARIOS)
    for name in [name for name in os.environ if name.startswith("MEMSYNC_") and "_TEST_" not in name]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="memsync-kills-") as folder:
        scratch = Path(folder).resolve()
        settings = {"HOME": scratch / "work/home", "READER": "false", "MAX_PUBLISHES": 2}
        os.environ |= {f"MEMSYNC_{name}": str(value) for name, value in settings.items()} | {"no_proxy": "127.0.0.1"}
        build_home()
        copy(scratch / "work", scratch / "base")
        shares = [len(range(options.kills)[index :: len(names)]) for index in range(len(names))]
        failed = sum(run_trials(name, share, options.seed, scratch) for name, share in zip(names, shares, strict=True))
    print(f"{options.kills:,} kills of {len(names)} commands, {failed:,} failed.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
