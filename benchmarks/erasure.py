"""What erasing one small user costs as the store grows, and how long it holds other writers up."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import corpus
from benchmarks.first_load import LARGE, loaded_home
from benchmarks.harness import Bench, Row, Usage, at_most, copied, memsync


def _erase(home: Path, owner: corpus.Owner) -> tuple[Usage, float]:
    """With the most seconds that a writer beside it waited."""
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
        usage = memsync(home, "erase", "--tenant", owner[0], "--user", owner[1], "--confirm")
    finally:
        done.set()
        writer.join()
    return usage, max(waits)


def measure(bench: Bench) -> Iterator[Row]:
    """A home's first erasure also clears what its load left in the file, so a second is timed too."""
    results = []
    for size in (bench.size(LARGE // 10), bench.size(LARGE)):
        home = copied(loaded_home(bench, size), "erasing")
        memsync(home, "sql", "SELECT 1")  # points the copy's views at its own files
        os.sync()
        smallest = [owner for owner in bench.owners(size) if owner[0] == "tenant-0"][-2:]
        results.append([_erase(home, owner) for owner in smallest])
        for turn, (taken, _) in zip(("first", "second"), results[-1], strict=False):
            yield Row(
                f"The {turn} erasure of a small user from {size:,}",
                round(taken.seconds, 1),
                f"s ({taken.cpu_seconds:.1f} of CPU)",
            )
    for turn, (smaller, _), (larger, _) in zip(("first", "second"), *results, strict=False):
        yield at_most(f"The larger over the smaller: the {turn}", larger.seconds / smaller.seconds, "times", 3)
    yield at_most("Another writer's longest wait in the larger", max(wait for _, wait in results[1]), "s", 1)
