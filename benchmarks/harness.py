"""What the benchmarks share: timing, commands in processes of their own, and homes that are built once."""

import heapq
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks import corpus
from benchmarks.real_texts import RealTexts
from benchmarks.serving import Row as Row

MEMSYNC = [sys.executable, "-m", "memsync_pipeline"]


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int
    cpu_seconds: float


@dataclass(frozen=True)
class Bench:
    """What each part is given. The first pass reads alone, except within `reader_on`."""

    folder: Path
    scale: float = 1
    real: RealTexts | None = None
    reader: bool = True
    """Whether to measure the rows that need the reader."""

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def writer(self, *, fresh: bool = False) -> corpus.Writer:
        """Texts for the tenants `tenant-N`. With `fresh`, ones that no home holds yet."""
        return self.real.writer(fresh=fresh) if self.real else corpus.text

    def memories(self, count: int, owners: Sequence[corpus.Owner], **options: Any) -> Iterator[dict[str, str]]:
        return corpus.memories(count, owners, write=self.writer(), **options)

    def owners(self, size: int) -> list[corpus.Owner]:
        """Those of `population(size)`, beginning with the largest user of `tenant-0`."""
        return [owner for _, owners in self._groups(size) for owner in owners]

    def population(self, size: int) -> Iterator[dict[str, str]]:
        """In time order, 100 memories a user. On real text, a tenant for each set, in proportion to its rows."""
        groups = (self.memories(count, owners) for count, owners in self._groups(size) if count)
        return heapq.merge(*groups, key=itemgetter("created_at"))

    def _groups(self, size: int) -> list[tuple[int, list[corpus.Owner]]]:
        if not self.real:
            return [(size, corpus.zipf_users(max(1, size // 100), max(2, size // 50_000)))]
        counts = [int(size * share) for share in self.real.shares]
        counts[0] += size - sum(counts)
        return [
            (count, [(f"tenant-{tenant}", f"user-{rank}") for rank in range(max(1, count // 100))])
            for tenant, count in enumerate(counts)
        ]


@contextmanager
def reader_on() -> Iterator[None]:
    """The default settings, for the stores that are opened and the commands that are started within."""
    os.environ["MEMSYNC_READER"] = "true"
    try:
        yield
    finally:
        os.environ["MEMSYNC_READER"] = "false"


def log(message: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_ms(times: Iterable[float]) -> float:
    return round(1000 * statistics.median(times), 1)


def at_most(name: str, value: float, unit: str, limit: float) -> Row:
    return Row(name, round(value, 2), unit, f"at most {limit:g}", value <= limit)


def environment(home: Path, **more: str) -> dict[str, str]:
    """An installed package has its bytecode, so the checkout may write its own."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return inherited | {"MEMSYNC_HOME": str(home), **more}


def memsync(home: Path, *arguments: object, **settings: str) -> Usage:
    return run([*MEMSYNC, *map(str, arguments)], environment(home, **settings))


def run(command: list[str], variables: dict[str, str]) -> Usage:
    """Start to exit. The memory is the resident size of the process and its workers together, sampled every 0.2 s."""
    started, peak, cpu = time.perf_counter(), 0, _children_cpu_seconds()
    process = psutil.Popen(command, env=variables, stdout=subprocess.DEVNULL)
    while True:
        try:
            if status := process.wait(0.2):
                raise subprocess.CalledProcessError(status, command)
            return Usage(time.perf_counter() - started, peak, _children_cpu_seconds() - cpu)
        except psutil.TimeoutExpired:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))


def _children_cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def prepared(home: Path, build: Callable[[Path], object]) -> Path:
    """Build a home unless an earlier run with the same `--folder` finished doing so."""
    done = home.with_name(f"{home.name}.ready")
    if not done.exists():
        log(f"Building {home.name}")
        shutil.rmtree(home, ignore_errors=True)
        build(home)
        done.touch()
    return home


def copied(home: Path, name: str) -> Path:
    shutil.rmtree(home.with_name(name), ignore_errors=True)
    return shutil.copytree(home, home.with_name(name))
