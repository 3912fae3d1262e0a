"""File count and query time after 1,000 refreshes, against those after ten: `python -m benchmarks.compaction`.

Nothing calls `compact` until the last row, so this is what a home without Dagster gets.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import duckdb

from benchmarks import corpus
from memsync_pipeline import Engine
from memsync_pipeline.pipeline.partial import compact
from memsync_pipeline.store import open_store

QUERIES = {
    "insights": "SELECT kind, count(*), avg(confidence) FROM insights GROUP BY kind",
    "user_snapshots": "SELECT summary FROM user_snapshots WHERE user_id = 'user-1'",
    "memories": "SELECT tenant_id, topic_id, count(*) FROM memories GROUP BY ALL",
    "snapshot_history": "SELECT tenant_id, count(*), max(version) FROM snapshot_history GROUP BY ALL",
}
REPEATS = 15
LAST_CYCLE = 20


def _file_count(home: Path) -> int:
    return len(list(home.glob("warehouse/**/*.parquet")))


def _states(folder: Path, refreshes: int, memories: int, users: int) -> dict[str, Path]:
    """Copies of one home as it was at each point, so that they can be timed side by side."""
    home, owners = folder / "home", corpus.zipf_users(users, tenants=5)
    states: dict[str, Path] = {}

    def keep(label: str) -> None:
        shutil.rmtree(folder / label, ignore_errors=True)
        states[label] = shutil.copytree(home, folder / label)

    with Engine(home, database_url=None) as engine:
        engine.ingest(corpus.memories(memories, owners))
        engine.refresh()
        most = 0
        for number in range(2, refreshes + 1):
            owner = owners[number % users]
            new = corpus.memories(1, [owner], name=f"r{number}-", days=(corpus.DAYS, corpus.DAYS + 1))
            engine.ingest({**row, "importance": 0.9} for row in new)
            engine.refresh(*owner)
            if number in (10, refreshes):
                keep(f"After {number:,} refreshes")
            if number > refreshes - LAST_CYCLE and _file_count(home) > most:
                most = _file_count(home)
                keep(f"The worst of the last {LAST_CYCLE}")
    with open_store(home, database_url=None) as store:
        compact(store)
    keep("After `memsync compact`")
    return states


def _median_milliseconds(homes: list[Path]) -> list[list[float]]:
    """By home and query. The homes take turns, so that whatever else the machine does falls on all alike."""
    for home in homes:
        Engine(home, database_url=None).close()  # points the copy's views at its own files
    times = [[[] for _ in QUERIES] for _ in homes]
    with ExitStack() as stack:
        analysts = [stack.enter_context(duckdb.connect(home / "warehouse.duckdb", read_only=True)) for home in homes]
        for _ in range(REPEATS):
            for analyst, by_query in zip(analysts, times, strict=True):
                for query, taken in zip(QUERIES.values(), by_query, strict=True):
                    started = time.perf_counter()
                    analyst.execute(query).fetchall()
                    taken.append((time.perf_counter() - started) * 1000)
    return [[statistics.median(taken) for taken in by_query] for by_query in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refreshes", type=int, default=1000)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--users", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        states = _states(Path(folder), options.refreshes, options.memories, options.users)
        files = [_file_count(home) for home in states.values()]
        medians = _median_milliseconds(list(states.values()))
    print("| | Files | " + " | ".join(f"`{name}`" for name in QUERIES) + " |")
    print("|---" * (len(QUERIES) + 2) + "|")
    for label, count, row in zip(states, files, medians, strict=True):
        cells = (f"{ms:.0f} ms ({ms / first:.1f}×)" for ms, first in zip(row, medians[0], strict=True))
        print(f"| {label} | {count} ({count / files[0]:.1f}×) | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
