"""Run the benchmarks and print a Markdown table for each."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import cluster, daemon, erasure, everyday, explorer, first_load, flat_cost, questions
from benchmarks.harness import Bench, Row
from benchmarks.real_texts import RealTexts
from memsync_pipeline.tuning import collect_garbage_seldom

PARTS = {
    "load": ("First load", first_load.measure),
    "analyze": ("From a file to a report", first_load.measure_analyze),
    "growth": ("Millions of memories", first_load.measure_growth),
    "everyday": ("Everyday work on the large corpus", everyday.measure),
    "search": ("Search", everyday.measure_search),
    "flat": ("Flat cost", flat_cost.measure),
    "erasure": ("Erasure", erasure.measure),
    "serving": ("HTTP", flat_cost.measure_serving),
    "questions": ("Questions", questions.measure),
    "explorer": ("The explorer", explorer.measure),
    "daemon": ("Through the daemon", daemon.measure),
    "backfill": ("A Dagster backfill", daemon.measure_backfill),
    "postgresql": ("PostgreSQL", cluster.measure_postgresql),
    "workers": ("Celery workers", cluster.measure_workers),
}


def line(row: Row) -> str:
    verdict = "" if row.met is None else f"{row.target}: {'met' if row.met else '**missed**'}"
    return f"| {row.name} | {row.value:,} {row.unit} | {verdict} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; repeatable")
    parser.add_argument("--data", type=Path, help="a folder of real data sets; without it the texts are generated")
    parser.add_argument("--first-pass", action="store_true", help="leave out the rows that need the reader")
    parser.add_argument("--folder", type=Path, help="keep the homes here, and reuse those that are not being timed")
    parser.add_argument("--scale", type=float, default=1, help="shrink every size, such as 0.02 for a trial")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("MEMSYNC_")]:
        del os.environ[name]
    os.environ["MEMSYNC_READER"] = "false"
    real = RealTexts(options.data) if options.data else None
    collect_garbage_seldom()  # as the CLI and its servers do
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, scale {options.scale:g}")
    with tempfile.TemporaryDirectory(prefix="memsync-bench-") as scratch:
        folder = (options.folder or Path(scratch)).resolve() / ("real" if real else "generated")
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(folder, options.scale, real, reader=not options.first_pass)
        for title, measure in (PARTS[name] for name in options.only or PARTS):
            print(f"\n### {title}\n\n| Work | Measured | Target |\n|---|---|---|")
            for row in measure(bench):
                print(line(row), flush=True)


if __name__ == "__main__":
    main()
