"""What one recompute costs as a scope's history grows."""

import random
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import corpus, serving
from benchmarks.harness import Bench, Row, at_most, copied, median_ms, memsync, prepared, seconds
from memsync_pipeline import Engine, Scope
from memsync_pipeline.ingest.loading import IngestOptions, ingest_rows
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.store import Store, open_store

REPEATS = 15
HEAVY = ("tenant-0", "heavy")
RECENT = (corpus.DAYS / 2, corpus.DAYS)
SMALL, LARGE = 500, 50_000
TRACKERS = {
    "prices": "talks about raising prices",
    "supply": "mentions a shortage of supplies",
    "hiring": "is about hiring people",
    "china": "is about business in China",
    "debt": "talks about paying down debt",
}
FACTS = ["My rent is {} dollars a month.", "Our team has {} people.", "I have {} books on my reading list."]


def _fact(rng: random.Random) -> str:
    return rng.choice(FACTS).format(rng.randint(2, 2000))


def _load(home: Path, rows: Iterable[dict[str, str]], **settings: str) -> None:
    memsync(home, "ingest", corpus.write_lines(home.with_suffix(".jsonl"), rows))
    # This enriches the whole tenant and spares writing snapshots that are not measured.
    memsync(home, "show", "--tenant", HEAVY[0], **settings)


def _build_user(bench: Bench, size: int, home: Path) -> None:
    """One user beside a few small ones. Every 50th memory changes a fact, which only the reader can tell."""
    rng = random.Random(0)
    facts = corpus.memories(size // 50 + 1, [HEAVY], name="f", days=RECENT, write=lambda *_: _fact(rng))
    _load(home, facts, MEMSYNC_READER=str(bench.reader))
    _load(home, bench.memories(200, corpus.zipf_users(10, 1), days=(0, RECENT[0])))
    with Engine(home) as engine:
        for name, question in TRACKERS.items():
            engine.track(name, question, HEAVY[0])
    _load(home, bench.memories(size - size // 50 - 1, [HEAVY], name="h", days=RECENT))


def _recalls(count: int, memories: int) -> Iterator[dict[str, str]]:
    rng = random.Random(count)
    for number in range(count):
        at = corpus.moment(corpus.DAYS * number / count)
        yield {"tenant_id": HEAVY[0], "user_id": HEAVY[1], "source_id": f"m{rng.randrange(memories)}", "at": at}


def _user_home(bench: Bench, size: int) -> Path:
    return prepared(
        bench.folder / f"user-{size}{'' if bench.reader else '-first-pass'}", partial(_build_user, bench, size)
    )


def _recalls_home(bench: Bench, count: int) -> Path:
    files = bench.memories(bench.size(2000), [HEAVY]), _recalls(count, bench.size(2000))
    return prepared(bench.folder / f"recalls-{count}", lambda home: [_load(home, rows) for rows in files])


def _recompute_seconds(store: Store, scope: Scope, texts: list[str]) -> float:
    given = {"created_at": corpus.moment(corpus.DAYS), "importance": 0.9}  # material, whatever the first pass finds
    rows = [{"id": uuid.uuid4().hex, "text": text, **given} for text in texts]
    before = read_snapshot(store, scope).version
    ingest_rows(store, rows, IngestOptions(tenant=HEAVY[0], user=HEAVY[1]))
    elapsed = seconds(lambda: read_snapshot(store, scope))
    if read_snapshot(store, scope).version == before:
        raise RuntimeError("The writes were not material.")
    return elapsed


def _compare(bench: Bench, homes: list[Path], labels: list[str], scope: Scope, limit: float) -> Iterator[Row]:
    rng, write, turns = random.Random(labels[0]), bench.writer(fresh=True), []
    with ExitStack() as stack:
        stores = [stack.enter_context(open_store(home)) for home in homes]
        # In turns, so that whatever else the machine does falls on both alike. The first turn warms the caches.
        for _ in range(REPEATS + 1):
            texts = [_fact(rng), corpus.text(rng, HEAVY, "risk"), *(write(rng, HEAVY) for _ in range(8))]
            turns.append([_recompute_seconds(store, scope, texts) for store in stores])
    few, many = map(median_ms, zip(*turns[1:], strict=True))
    yield Row(f"Recompute in the store after 10 writes: {labels[0]}", few, "ms")
    yield Row(f"The same: {labels[1]}", many, "ms")
    yield at_most("The larger over the smaller", many / few, "times", limit)


def _described(home: Path) -> str:
    with open_store(home) as store, store.read() as db:
        memories, replaced = db.all("SELECT count(*), count(replaced_by) FROM facts")[0]
        matches = db.value("SELECT count(*) FROM tracker_scores WHERE matched = 1")
    return f"{memories:,} memories, {replaced:,} replaced facts and {matches:,} matches of five trackers"


def measure(bench: Bench) -> Iterator[Row]:
    sizes = [bench.size(SMALL), bench.size(LARGE)]
    homes = [copied(_user_home(bench, size), f"recomputed-{size}") for size in sizes]
    yield from _compare(bench, homes, [f"a user with {size:,} memories" for size in sizes], Scope(*HEAVY), 1.3)
    yield from _compare(bench, homes, [f"their tenant, with {_described(home)}" for home in homes], Scope(HEAVY[0]), 2)
    sizes = [bench.size(10_000), bench.size(1_000_000)]
    homes = [copied(_recalls_home(bench, size), f"recomputed-{size}-recalls") for size in sizes]
    yield from _compare(bench, homes, [f"a user with {size:,} recalls" for size in sizes], Scope(*HEAVY), 2)


def measure_serving(bench: Bench) -> Iterator[Row]:
    for size in map(bench.size, (SMALL, LARGE)):
        yield from serving.measure(copied(_user_home(bench, size), "served"), {f"{size:,} memories": Scope(*HEAVY)})
