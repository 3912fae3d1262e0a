"""From a file to published snapshots, by the CLI, beside BERTopic."""

import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean

from benchmarks import corpus
from benchmarks.harness import Row, Usage, at_most, log, memsync, prepared, seconds

SMALL, LARGE, BERTOPIC_SIZE = 100_000, 1_000_000, 20_000


def owners(size: int) -> list[corpus.Owner]:
    return corpus.zipf_users(size // 100, max(2, size // 50_000))


def _load(home: Path, size: int) -> tuple[Usage, Usage]:
    file = corpus.write_lines(home.with_suffix(".jsonl"), corpus.memories(size, owners(size)))
    return memsync(home, "ingest", file), memsync(home, "refresh")


def loaded_home(folder: Path, size: int) -> Path:
    return prepared(folder / f"corpus-{size}", lambda home: _load(home, size))


def _bertopic_per_second(size: int) -> float:
    from evaluation.baselines import bertopic_topics

    texts = [row["text"] for row in islice(corpus.memories(SMALL, owners(SMALL)), size)]
    # Untimed, so that it is not charged for imports, the model's download or compiling UMAP.
    bertopic_topics(texts[: size // 4], seed=None)
    return size / seconds(lambda: bertopic_topics(texts, seed=None))


def measure(folder: Path, scale: float) -> Iterator[Row]:
    totals, baselines = {}, []
    for size in (round(SMALL * scale), round(LARGE * scale)):
        log(f"Loading {size:,} memories")
        home = folder / f"corpus-{size}"
        shutil.rmtree(home, ignore_errors=True)
        ingest, refresh = _load(home, size)
        home.with_name(f"{home.name}.ready").touch()
        totals[size] = ingest.seconds + refresh.seconds
        stored = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
        yield Row(f"First load of {size:,}: ingest", round(ingest.seconds, 1), "s")
        yield Row(f"First load of {size:,}: refresh and publish", round(refresh.seconds, 1), "s")
        yield Row(f"First load of {size:,}: store and warehouse on disk", round(stored / 1e9, 2), "GB")
        yield at_most(f"First load of {size:,}: peak memory", max(ingest.peak_bytes, refresh.peak_bytes) / 1e9, "GB", 2)
        # Beside each load, since a shared machine's speed drifts.
        log("Running BERTopic")
        baselines.append(_bertopic_per_second(round(BERTOPIC_SIZE * scale)))
    small, large = totals
    yield at_most(f"First load of {large:,} over that of {small:,}", totals[large] / totals[small], "times", 12)

    baseline = mean(baselines)
    yield Row(f"BERTopic with MiniLM, topics only, on {round(BERTOPIC_SIZE * scale):,}", round(baseline), "memories/s")
    for size, total in totals.items():
        ratio = size / total / baseline
        yield Row(f"File to published snapshots, {size:,}", round(size / total), "memories/s")
        yield Row(f"That over BERTopic, {size:,}", round(ratio, 1), "times", "at least 10", ratio >= 10)
