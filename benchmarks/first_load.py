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
    from benchmarks import baselines

    size = bench.size(COMPARED)
    file, home = population_file(bench, size), bench.folder / "compared"
    texts = baselines.texts_of(file)
    ours = {"the first pass alone": sum(usage.seconds for usage in load(home, file))}
    theirs = baselines.warm_seconds(baselines.bertopic, texts)
    yield Row(f"BERTopic with MiniLM, topics only, on {size:,}", round(size / theirs), "memories/s")
    if bench.reader:
        with reader_on():
            ours["by default"] = sum(usage.seconds for usage in load(home, file))
        yield Row("Memories of which the reader reads a sentence", round(100 * _share_read_closely(texts[::20])), "%")
    evocs = baselines.warm_seconds(baselines.evoc, texts)
    yield Row("EVoC with int8 MiniLM, topics only", round(size / evocs), "memories/s")
    for (label, taken), least in zip(ours.items(), (15, 4), strict=False):
        yield Row(f"File to published snapshots, {label}", round(size / taken), "memories/s")
        yield _at_least("That over BERTopic", theirs / taken, least)
        yield _at_least("That over EVoC", evocs / taken, 1)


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
        home = bench.folder / f"corpus-{size}"
        ingest, refresh = load(home, population_file(bench, size))
        home.with_name(f"{home.name}.ready").touch()
        totals.append((ingest.seconds + refresh.seconds, ingest.cpu_seconds + refresh.cpu_seconds))
        for name, usage in (("ingest", ingest), ("refresh and publish", refresh)):
            yield Row(f"First load of {size:,}: {name}", round(usage.seconds), f"s ({usage.cpu_seconds:.0f} of CPU)")
        stored = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
        yield Row("Store and warehouse on disk", round(stored / 1e9, 2), "GB")
        yield at_most("Peak memory", max(ingest.peak_bytes, refresh.peak_bytes) / 1e9, "GB", 2.5)
    for label, smaller, larger in zip(("time", "CPU time"), *totals, strict=True):
        yield at_most(f"The larger load's {label} over the smaller's", larger / smaller, "times", 6)
