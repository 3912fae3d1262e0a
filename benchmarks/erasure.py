"""What erasing one small user costs as the store grows, and how long it holds other writers up."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks import corpus
from benchmarks.harness import Bench, Row, at_most, copied, memsync, prepared

SMALL_USER = ("tenant-0", "leaver")


def build(home: Path, size: int) -> None:
    others = corpus.memories(size, corpus.zipf_users(max(1, size // 100), 1))
    rows = sorted(chain(others, corpus.memories(20, [SMALL_USER], name="s")), key=lambda row: row["created_at"])
    memsync(home, "ingest", corpus.write_lines(home.with_suffix(".jsonl"), rows))
    memsync(home, "refresh")


def _erase(home: Path) -> tuple[float, float]:
    """Start to exit, and the longest that a writer beside it waited, both in seconds."""
    waits, done = [0.0], threading.Event()

    def take_turns() -> None:
        with closing(sqlite3.connect(home / "store.sqlite", timeout=600, isolation_level=None)) as connection:
            while not done.wait(0.02):
                started = time.perf_counter()
                connection.execute("BEGIN IMMEDIATE")
                waits.append(time.perf_counter() - started)
                connection.execute("COMMIT")

    writer = threading.Thread(target=take_turns)
    writer.start()
    try:
        usage = memsync(home, "erase", "--tenant", SMALL_USER[0], "--user", SMALL_USER[1], "--confirm")
    finally:
        done.set()
        writer.join()
    return usage.seconds, max(waits)


def measure(bench: Bench) -> Iterator[Row]:
    results = []
    for size in (bench.size(100_000), bench.size(1_000_000)):
        home = prepared(bench.folder / f"erasure-{size}", partial(build, size=size))
        results.append(_erase(copied(home, "erasing")))
        yield Row(f"Erase a user of 20 memories from {size:,}, start to exit", round(results[-1][0], 1), "s")
    yield at_most("The larger over the smaller", results[1][0] / results[0][0], "times", 3)
    yield at_most("Another writer's longest wait in the larger", results[1][1], "s", 1)
