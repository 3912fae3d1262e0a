"""The fast model: one narrow layer over static word vectors, and linear heads. It needs no download."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from memsync_pipeline.text.embedders import embed, unit_rows
from memsync_pipeline.text.reader.reading import (
    FLAGS,
    WEIGHTS_FOLDER,
    Floats,
    PairReading,
    Reading,
    identity_of,
    to_pair_readings,
    to_readings,
)
from memsync_pipeline.text.reader.words import MAX_PAIR_WORDS, Words, split_words

WEIGHTS_FILE = "first_pass.safetensors"
BUCKETS = 1 << 15
_BATCH = 2000


class Features(NamedTuple):
    sentence_vectors: Floats
    vocabulary_vectors: Floats
    """One row for each distinct word."""
    vocabulary_rows: NDArray[np.int64]
    """This and `grams` have one row for each word."""
    grams: NDArray[np.int64]
    """The buckets of the word, and of it with the word before."""


def features(words: Words) -> Features:
    numbers: dict[str, int] = {}
    rows = np.array([numbers.setdefault(word, len(numbers)) for word in words.words], np.int64)
    hashes = np.array([crc32(word.encode()) for word in numbers], np.int64)[rows]
    before = np.roll(hashes, 1)
    before[words.starts[:-1]] = 1
    grams = np.stack([hashes, (before * 1_000_003 + hashes) % 2_147_483_647], axis=1) % BUCKETS
    sentence_vectors = embed([" ".join(words.of(number)) for number in range(len(words.sentences))])
    return Features(sentence_vectors, embed(list(numbers)), rows, grams)


def pair_features(pairs: Sequence[tuple[str, str]]) -> Floats:
    """How alike the two are, and what the words that only one of them has are about."""
    words = split_words([text for pair in pairs for text in pair], MAX_PAIR_WORDS)
    texts: list[str] = []
    shares = []
    for number in range(0, len(words.sentences), 2):
        earlier, later = words.of(number), words.of(number + 1)
        dropped, added = [w for w in earlier if w not in later], [w for w in later if w not in earlier]
        texts += map(" ".join, (earlier, later, dropped, added))
        shares.append([len(dropped) / len(earlier), len(added) / len(later), not dropped, not added])
    first, second, lost, gained = embed(texts).reshape(len(pairs), 4, -1).transpose(1, 0, 2)
    cosines = np.stack([(first * second).sum(axis=1), (lost * gained).sum(axis=1)], axis=1)
    steps = np.clip((cosines[:, :, None] - np.arange(0, 1, 0.1)) * 10, 0, 1).reshape(len(pairs), -1)
    return np.hstack([lost, gained, unit_rows(first * second), steps, shares], dtype=np.float32)


def _times(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix.T`. Row by row, since one product would round a row differently in batches of other sizes."""
    return np.asarray((matrix @ rows[:, :, None])[:, :, 0])


class FirstPass:
    def __init__(self, folder: Path = WEIGHTS_FOLDER) -> None:
        self.identity = identity_of("first-pass", folder / WEIGHTS_FILE)
        self.weights = {name: array.astype(np.float32) for name, array in load_file(folder / WEIGHTS_FILE).items()}

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        readings = []
        for start in range(0, len(sentences), _BATCH):
            words = split_words(sentences[start : start + _BATCH])
            readings += to_readings(words, *self.scores(words), self.weights)
        return readings

    def relate(self, pairs: Sequence[tuple[str, str]]) -> list[PairReading]:
        return to_pair_readings(self.pair_scores(pairs), self.weights) if pairs else []

    def embed(self, sentences: Sequence[str]) -> Floats:
        return embed(sentences)

    def scores(self, words: Words) -> tuple[Floats, Floats]:
        """Of each sentence, and of each word."""
        weights, found = self.weights, features(words)
        starts, lengths = np.array(words.starts[:-1]), np.diff(words.starts).astype(np.float32)[:, None]
        projected = _times(found.vocabulary_vectors, weights["window.weight"])
        as_before, states, as_after = (part[found.vocabulary_rows] for part in np.split(projected, 3, axis=1))
        as_before[starts - 1] = as_after[starts] = 0  # a word has no neighbour in another sentence
        states[1:] += as_before[:-1]
        states[:-1] += as_after[1:]
        states = np.maximum(states + weights["window_bias"], 0)

        pooled = [
            found.sentence_vectors,
            np.maximum.reduceat(states, starts),
            np.add.reduceat(states, starts) / lengths,
        ]
        sentences = _times(np.hstack(pooled), weights["sentence.weight"]) + weights["sentence.bias"]
        grams = np.add.reduceat(weights["grams.weight"][found.grams].sum(axis=1), starts)
        sentences[:, FLAGS] += grams / np.sqrt(lengths)
        return sentences, _times(states, weights["word.weight"]) + weights["word.bias"]

    def pair_scores(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        return _times(pair_features(pairs), self.weights["pair.weight"]) + self.weights["pair.bias"]


@cache
def first_pass() -> FirstPass:
    return FirstPass()
