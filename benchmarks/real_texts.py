"""Memories from a folder of real data sets, each a subfolder with a `memories.jsonl`."""

import random
import re
from collections.abc import Iterator
from itertools import chain, cycle
from pathlib import Path
from statistics import mean

from benchmarks.corpus import Owner
from evaluation.data import DataFolder
from memsync_pipeline.errors import InvalidInput

_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])(\s+)")


class RealTexts:
    """Each tenant writes from one set: `tenant-0` from the one whose texts are nearest the mean length, and so on."""

    def __init__(self, folder: Path) -> None:
        names = sorted(file.parent.name for file in folder.glob("*/memories.jsonl"))
        if not names:
            raise InvalidInput(f"{folder} holds no */memories.jsonl. docs/quality.md describes the data folder.")
        sets = [list(dict.fromkeys(row["text"] for row in DataFolder(folder).memories(name))) for name in names]
        usual = mean(map(len, chain(*sets)))
        self._sets = sorted(sets, key=lambda texts: abs(mean(map(len, texts)) - usual))
        self.shares = [len(texts) / sum(map(len, sets)) for texts in self._sets]

    def writer(self, *, fresh: bool = False) -> "Writer":
        return Writer(self._sets, fresh)


class Writer:
    """Deals out a set's texts as they are, and after that (if `fresh`, from the start) varied.

    A random word of the set goes into each sentence, so that no cache or duplicate check skips any work.
    """

    def __init__(self, sets: list[list[str]], fresh: bool) -> None:
        self._sets, self._fresh = sets, fresh
        self._decks: dict[int, Iterator[str]] = {}

    def __call__(self, rng: random.Random, owner: Owner) -> str:
        number = int(owner[0].rpartition("-")[2]) % len(self._sets)
        if number not in self._decks:
            self._decks[number] = self._deck(rng, self._sets[number])
        return next(self._decks[number])

    def _deck(self, rng: random.Random, texts: list[str]) -> Iterator[str]:
        texts = rng.sample(texts, len(texts))
        if not self._fresh:
            yield from texts
        words = sorted({word for text in texts for word in re.findall(r"\b[^\W\d_]{3,12}\b", text.lower())})
        for text in cycle(texts):
            parts = _BETWEEN_SENTENCES.split(text)
            for place in range(0, len(parts), 2):
                own = parts[place].split(" ")
                own.insert(rng.randrange(len(own) > 1, len(own)), rng.choice(words))
                parts[place] = " ".join(own)
            yield "".join(parts)
