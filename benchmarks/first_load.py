"""From a file to published snapshots, by the CLI, beside topic models that only find topics."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks import corpus
from benchmarks.harness import Bench, Row, Usage, at_most, environment, log, memsync, prepared, reader_on, run
from memsync_pipeline.enrich.signals.sentences import read_sentences
from memsync_pipeline.model.evidence import MemoryText
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.reader import load_reader

ANALYZED, COMPARED, LARGE, LARGEST = 5000, 20_000, 1_000_000, 5_000_000


def population_file(bench: Bench, size: int) -> Path:
    return corpus.write_lines(bench.folder / f"corpus-{size}.jsonl", bench.population(size))


def load(home: Path, file: Path) -> tuple[Usage, Usage]:
    """What `ingest` and `refresh` use on a new home."""
    log(f"Loading {file.name}")
    shutil.rmtree(home, ignore_errors=True)
    return memsync(home, "ingest", file), memsync(home, "refresh")


def loaded_home(bench: Bench, size: int) -> Path:
    return prepared(bench.folder / f"corpus-{size}", lambda home: load(home, population_file(bench, size)))


def _at_least(name: str, ratio: float, least: float) -> Row:
    return Row(name, round(ratio, 1), "times", f"at least {least:g}", ratio >= least)


def _share_read_closely(texts: list[str]) -> float:
    read = read_sentences([MemoryText(mask(text)) for text in texts], load_reader(None))
    return mean(any(sentence.is_read_closely for sentence in own or ()) for own in read)


def measure(bench: Bench) -> Iterator[Row]:
    """The baselines take every fourth text. Nearly all their time is embedding, so their rate holds for the rest."""
    from benchmarks import baselines

    size, home = bench.size(COMPARED), bench.folder / "compared"
    file = population_file(bench, size)
    texts = baselines.texts_of(file)[::4]
    bertopic = len(texts) / baselines.warm_seconds(baselines.bertopic, texts)
    yield Row(f"BERTopic with MiniLM, topics only, on {len(texts):,}", round(bertopic), "memories/s")
    evoc = len(texts) / baselines.warm_seconds(baselines.evoc, texts)
    yield Row("EVoC with int8 MiniLM, topics only", round(evoc), "memories/s")

    def rows(label: str, count: int, usages: tuple[Usage, Usage], least: int) -> Iterator[Row]:
        taken, cpu = sum(usage.seconds for usage in usages), sum(usage.cpu_seconds for usage in usages)
        yield Row(f"File to published snapshots, {count:,}, {label}", round(count / taken), "memories/s")
        yield Row("Its CPU time", round(1000 * cpu / count, 2), "ms a memory")
        yield at_most("Its peak memory", max(usage.peak_bytes for usage in usages) / 1e9, "GB", 2.5)
        yield _at_least("Its rate over BERTopic's", count / taken / bertopic, least)
        yield _at_least("Its rate over EVoC's", count / taken / evoc, 1)

    if bench.reader:
        with reader_on():
            yield from rows("by default", size, load(home, file), 4)
        yield Row("Memories of which the reader reads a sentence", round(100 * _share_read_closely(texts[::5])), "%")
    for count in (size, 5 * size):
        yield from rows("the first pass alone", count, _load_and_keep(bench, count), 15)


def _load_and_keep(bench: Bench, size: int) -> tuple[Usage, Usage]:
    """For `loaded_home` to find."""
    home = bench.folder / f"corpus-{size}"
    usages = load(home, population_file(bench, size))
    home.with_name(f"{home.name}.ready").touch()
    return usages


def measure_analyze(bench: Bench) -> Iterator[Row]:
    """Both sides from start to exit, with their models on disk."""
    size = bench.size(ANALYZED)
    file, home = population_file(bench, size), bench.folder / "analyzed"
    shutil.rmtree(home, ignore_errors=True)
    ours = memsync(home, "analyze", file, "--out", home / "reports", MEMSYNC_READER=str(bench.reader)).seconds
    theirs = run([sys.executable, "-m", "benchmarks.baselines", str(file)], environment(home)).seconds
    yield Row(f"`memsync analyze` on {size:,}{'' if bench.reader else ', the first pass alone'}", round(ours, 1), "s")
    yield Row("A script that runs BERTopic on them", round(theirs, 1), "s")
    yield _at_least("That over `analyze`", theirs / ours, 3)


def measure_growth(bench: Bench) -> Iterator[Row]:
    totals = []
    for size in map(bench.size, (LARGE, LARGEST)):
        home, (ingest, refresh) = bench.folder / f"corpus-{size}", _load_and_keep(bench, size)
        totals.append((ingest.seconds + refresh.seconds, ingest.cpu_seconds + refresh.cpu_seconds))
        for name, usage in (("ingest", ingest), ("refresh and publish", refresh)):
            yield Row(f"First load of {size:,}: {name}", round(usage.seconds), f"s ({usage.cpu_seconds:.0f} of CPU)")
        stored = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
        yield Row("Store and warehouse on disk", round(stored / 1e9, 2), "GB")
        yield at_most("Peak memory", max(ingest.peak_bytes, refresh.peak_bytes) / 1e9, "GB", 2.5)
    for label, smaller, larger in zip(("time", "CPU time"), *totals, strict=True):
        yield at_most(f"The larger load's {label} over the smaller's", larger / smaller, "times", 6)
