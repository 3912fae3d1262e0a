"""Run `memsync` commands in real processes that are killed, or whose writes fail."""

import io
import multiprocessing
import os
import resource
import signal
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import NamedTuple

import sqlalchemy as sa

from memsync_pipeline.store import Db

# Each child is forked from a process that has done the imports and has started no threads.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.operations.warm"])
_FILE_EVENTS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "sqlite3.connect"}


class Kill(NamedTuple):
    """SIGKILL `delay` seconds after the nth SQL statement or file operation, so that it can land inside one."""

    counting: str
    step: int
    delay: float


class Ending(NamedTuple):
    status: int
    stderr: str
    steps: dict[str, int]


def _child(commands, environment, pipe, kill, max_file_size, barrier):
    from memsync_pipeline.interfaces import cli
    from tests.operations.warm import COMMAND

    cli.build_app = lambda: COMMAND
    os.setpgid(0, 0)  # so that a kill takes the command's own children too, as a power cut would
    os.environ.clear()
    os.environ.update(environment)
    steps = {"statements": 0, "files": 0}
    around = os.path.dirname(environment["MEMSYNC_HOME"])

    def count(counting):
        steps[counting] += 1
        if kill and (counting, steps[counting]) == kill[:2]:
            if not kill.delay:
                os.killpg(os.getpid(), signal.SIGKILL)
            threading.Timer(kill.delay, os.killpg, (os.getpid(), signal.SIGKILL)).start()

    def counted(statement):
        def run(*arguments, **params):
            count("statements")
            return statement(*arguments, **params)

        return run

    def on_audit(event, arguments):
        # Beside the home too, where backups and exports go. A migration's steps are its scripts.
        if event in _FILE_EVENTS and (str(arguments[0]).startswith(around) or str(arguments[0]).endswith(".sql")):
            count("files")

    sys.addaudithook(on_audit)
    for name in ("run", "many"):
        setattr(Db, name, counted(getattr(Db, name)))
    # The end of a transaction too, or a command whose last statement commits would never be killed after it.
    sa.event.listen(sa.Pool, "checkin", lambda *_: count("statements"))
    if max_file_size is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    if barrier:
        barrier.wait()
    for command in commands:
        sys.argv = ["memsync", *map(str, command)]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as stderr:
            try:
                cli.main()
            except SystemExit as ending:
                pipe.send(Ending(ending.code or 0, stderr.getvalue(), steps))


class Run:
    """One process that runs these commands in turn."""

    def __init__(self, commands, *, kill=None, max_file_size=None, barrier=None):
        self._pipe, sending = _PROCESSES.Pipe(duplex=False)
        arguments = commands, dict(os.environ), sending, kill, max_file_size, barrier
        self._process = _PROCESSES.Process(target=_child, args=arguments)
        self._process.start()
        sending.close()

    def endings(self):
        """Waits, and returns one for each command that got as far as its exit status."""
        endings = []
        with suppress(EOFError):
            while True:
                endings.append(self._pipe.recv())
        self._process.join()
        assert self._process.exitcode in (0, -signal.SIGKILL), "a command ended in a traceback"
        return endings


def run_together(*command_lists):
    barrier = _PROCESSES.Barrier(len(command_lists))
    runs = [Run(commands, barrier=barrier) for commands in command_lists]
    return [ending for run in runs for ending in run.endings()]
