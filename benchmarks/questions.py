"""A slice, a comparison and the list of users, on one tenant of a million memories."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import corpus
from benchmarks.first_load import LARGE, load
from benchmarks.harness import Bench, Row, at_most, median_ms, memsync, prepared, seconds
from memsync_pipeline import Engine

REPEATS = 3


def _build(bench: Bench, size: int, home: Path) -> None:
    rng, owners = random.Random(0), corpus.zipf_users(max(1, size // 100), 1)
    rows: Iterator[dict[str, Any]] = (
        row | {"metadata": {"stars": rng.randint(1, 5), "plan": rng.choice(("free", "pro")), "ticket": row["id"]}}
        for row in bench.memories(size, owners)
    )
    load(home, corpus.write_lines(home.with_suffix(".jsonl"), rows))


def measure(bench: Bench) -> Iterator[Row]:
    size = bench.size(LARGE)
    home = prepared(bench.folder / f"one-tenant-{size}", partial(_build, bench, size))
    with Engine(home) as engine:
        questions: dict[str, Callable[[], object]] = {
            f"A slice of all of a tenant's {size:,}": partial(engine.slice, "tenant-0", where="stars>=1"),
            "A slice of a tenth": partial(engine.slice, "tenant-0", where=["stars=1", "plan=pro"]),
            "A comparison by five values": partial(engine.compare, "tenant-0", by="stars"),
            "The first 30 users at risk": partial(engine.users, "tenant-0", at_risk=True, limit=30),
        }
        for name, ask in questions.items():
            yield at_most(name, median_ms(seconds(ask) for _ in range(REPEATS)) / 1000, "s", 2)
    taken = memsync(home, "compare", "--tenant", "tenant-0", "--by", "stars").seconds
    yield Row("`memsync compare`, from start to exit", round(taken, 2), "s")
