"""What the benchmarks share: timing, commands in processes of their own, and homes that are built once."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.serving import Row as Row

MEMSYNC = [sys.executable, "-m", "memsync_pipeline"]


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int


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


def memsync(home: Path, *arguments: object) -> Usage:
    """Start to exit. The memory is the resident size of the process and its workers together, sampled every 0.2 s."""
    started, peak = time.perf_counter(), 0
    command = [*MEMSYNC, *map(str, arguments)]
    process = psutil.Popen(command, env=environment(home), stdout=subprocess.DEVNULL)
    while True:
        try:
            if status := process.wait(0.2):
                raise subprocess.CalledProcessError(status, command)
            return Usage(time.perf_counter() - started, peak)
        except psutil.TimeoutExpired:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))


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
