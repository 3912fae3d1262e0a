"""What one recompute costs as a scope's history grows."""

import random
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from benchmarks import corpus, serving
from benchmarks.harness import Bench, Row, at_most, median_ms, memsync, prepared, seconds
from memsync_pipeline import Scope
from memsync_pipeline.ingest.loading import IngestOptions, ingest_rows
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.store import Store, open_store

REPEATS = 15
HEAVY = ("tenant-0", "heavy")
HALF_YEAR = corpus.DAYS / 2


def _build(home: Path, *files: Iterator[dict[str, str]]) -> None:
    for rows in files:
        memsync(home, "ingest", corpus.write_lines(home.with_suffix(".jsonl"), rows))
    # This enriches the whole tenant and spares writing snapshots that are not measured.
    memsync(home, "show", "--tenant", HEAVY[0])


def _tenant(size: int) -> Iterator[dict[str, str]]:
    return corpus.memories(size, corpus.zipf_users(max(1, size // 100), 1))


def _skewed_tenant(size: int) -> Iterator[dict[str, str]]:
    older = corpus.memories(size // 2, corpus.zipf_users(max(1, size // 200), 1), days=(0, HALF_YEAR))
    return chain(older, corpus.memories(size // 2, [HEAVY], name="h", days=(HALF_YEAR, corpus.DAYS)))


def _recalls(count: int, memories: int) -> Iterator[dict[str, str]]:
    rng = random.Random(count)
    for number in range(count):
        at = corpus.moment(corpus.DAYS * number / count)
        yield {"tenant_id": HEAVY[0], "user_id": HEAVY[1], "source_id": f"m{rng.randrange(memories)}", "at": at}


def homes(bench: Bench) -> dict[str, Path]:
    large, small, reader = bench.size(1_000_000), bench.size(10_000), bench.size(5000)
    builders = {
        f"tenant-{large}": lambda home: _build(home, _tenant(large)),
        f"skewed-{large}": lambda home: _build(home, _skewed_tenant(large)),
        f"recalls-{large}": lambda home: _build(home, corpus.memories(reader, [HEAVY]), _recalls(large, reader)),
        f"tenant-{small}": lambda home: _build(home, _tenant(small)),
        f"skewed-{small}": lambda home: _build(home, _skewed_tenant(small)),
        f"recalls-{small}": lambda home: _build(home, corpus.memories(reader, [HEAVY]), _recalls(small, reader)),
        "user-1000": lambda home: _build(home, corpus.memories(1000, [HEAVY])),
    }
    with ThreadPoolExecutor(2) as pool:
        return dict(
            zip(builders, pool.map(lambda name: prepared(bench.folder / name, builders[name]), builders), strict=True)
        )


def _recompute_seconds(store: Store, scope: Scope, writer: corpus.Owner, rng: random.Random) -> float:
    rows = [
        {
            "id": uuid.uuid4().hex,
            "text": f"{corpus.text(rng, writer, 'risk')} Case {time.time_ns() % 10**6}.",
            "created_at": corpus.moment(corpus.DAYS),
        }
        for _ in range(10)
    ]
    before = read_snapshot(store, scope).version
    ingest_rows(store, rows, IngestOptions(tenant=writer[0], user=writer[1]))
    elapsed = seconds(lambda: read_snapshot(store, scope))
    if read_snapshot(store, scope).version == before:
        raise RuntimeError("The writes were not material.")
    return elapsed


def measure(bench: Bench) -> Iterator[Row]:
    built = homes(bench)
    large, small = bench.size(1_000_000), bench.size(10_000)
    tenant = Scope(HEAVY[0])
    cases = [
        ("a user with {:,} memories", "skewed", Scope(*HEAVY), HEAVY, 2, 1.5),
        ("a tenant with {:,} memories", "tenant", tenant, (HEAVY[0], "user-0"), 1, 2),
        ("a tenant with {:,} memories, the newest half one user's", "skewed", tenant, HEAVY, 1, 2),
        ("a user with {:,} recalls", "recalls", Scope(*HEAVY), HEAVY, 1, 2),
    ]
    for label, kind, scope, writer, divisor, limit in cases:
        rng = random.Random(label)
        with ExitStack() as stack:
            stores = [stack.enter_context(open_store(built[f"{kind}-{size}"])) for size in (small, large)]
            # In turns, so that whatever else the machine does falls on both alike. The first turn warms the caches.
            turns = [[_recompute_seconds(store, scope, writer, rng) for store in stores] for _ in range(REPEATS + 1)]
        few, many = map(median_ms, zip(*turns[1:], strict=True))
        yield Row(f"Recompute in the store after 10 material writes: {label.format(small // divisor)}", few, "ms")
        yield Row(f"The same: {label.format(large // divisor)}", many, "ms")
        yield at_most("The larger over the smaller", many / few, "times", limit)


def measure_serving(bench: Bench) -> Iterator[Row]:
    built, large = homes(bench), bench.size(1_000_000)
    yield from serving.measure(built["user-1000"], {"1,000 memories": Scope(*HEAVY)})
    yield from serving.measure(built[f"skewed-{large}"], {f"{large // 2:,} memories": Scope(*HEAVY)})
