"""The topic models that a first load is held against. `python -m benchmarks.baselines FILE` runs BERTopic on a file."""

import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import orjson

from evaluation.baselines import bertopic_topics
from memsync_pipeline.text.embedders import load_minilm, unit_rows

WARM_UP = 4200
"""Enough texts for UMAP to take the path that it takes on large data."""
_load_once = cache(load_minilm)


def texts_of(file: Path) -> list[str]:
    return [orjson.loads(line)["text"] for line in file.read_bytes().splitlines()]


def bertopic(texts: list[str]) -> object:
    return bertopic_topics(texts, seed=None)


def evoc(texts: list[str]) -> object:
    """At its defaults, on the vectors of MiniLM with int8 weights."""
    from evoc import EVoC

    return EVoC().fit_predict(unit_rows(_load_once("onnx/model_quantized.onnx")(texts)))


def warm_seconds(find_topics: Callable[[list[str]], object], texts: list[str]) -> float:
    """After an untimed run, so that it is not charged for imports, the model's download or compiling."""
    find_topics([text[:25] for text in texts[:WARM_UP]])
    started = time.perf_counter()
    find_topics(texts)
    return time.perf_counter() - started


if __name__ == "__main__":
    bertopic(texts_of(Path(sys.argv[1])))
