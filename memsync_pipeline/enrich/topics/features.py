"""The space in which a tenant's memories are compared: half meaning (an embedding), half wording (hashed TF-IDF)."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import Stemmer
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from memsync_pipeline.text.embedders import Vectors, embed, unit_rows, word_weights
from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.tokens import word_pattern

Indices = NDArray[np.int64]

FEATURES = 1 << 18
"""Words and word pairs are hashed to this many columns."""
MAX_WEIGHTED_FEATURES = 20_000
CENTROID_FEATURES = 100
MAX_REPEATS = 4

# Unspaced scripts are read by the character; pairs then stand in for words.
_WORD = word_pattern(digits=False, by_character=True)
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\ud7af]")
_FULL_WEIGHT, _LEAST_WEIGHT = 10, 0.3


@dataclass(frozen=True, slots=True)
class Points:
    """Memories or centroids, one a row. Both halves have at most unit length."""

    meaning: Vectors
    wording: csr_array

    def __len__(self) -> int:
        return len(self.meaning)

    def has_words(self) -> NDArray[np.bool_]:
        return np.asarray(np.diff(self.wording.indptr) > 0)

    def take(self, rows: Indices) -> "Points":
        return Points(self.meaning[rows], self.wording[rows])

    def followed_by(self, other: "Points") -> "Points":
        return Points(np.vstack([self.meaning, other.meaning]), vstack([self.wording, other.wording], "csr"))

    def similarity(self, other: "Points") -> Vectors:
        """Row by row, from -0.5 to 1."""
        similarity: Vectors = self.meaning @ other.meaning.T
        similarity += (self.wording @ other.wording.T).toarray()
        similarity *= 0.5
        return similarity

    def centroids(self, groups: Sequence[Indices]) -> "Points":
        """The direction of each group of rows, with only its heaviest wording, so that a model stays small."""
        rows, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        members = csr_array((np.ones(len(rows), np.float32), rows, starts), (len(groups), len(self)))
        wording = members @ self.wording
        wording.sort_indices()
        for start, end in zip(wording.indptr, wording.indptr[1:], strict=False):
            if end - start > CENTROID_FEATURES:
                weights = wording.data[start:end]
                weights[np.argsort(-weights, kind="stable")[CENTROID_FEATURES:]] = 0
        wording.eliminate_zeros()
        return Points(unit_rows(members @ self.meaning), _unit_rows(wording))


@dataclass(frozen=True, slots=True)
class Space:
    """What is ordinary in a tenant, and so says nothing about a memory's topic."""

    centre: Vectors
    common_features: NDArray[np.int32]
    rarities: Vectors
    """Of each common feature, as a fraction of the inverse document frequency of any other."""

    @classmethod
    def of(cls, raw: Points, texts: Sequence[str]) -> "Space":
        count = len(raw)
        features, frequencies = np.unique(raw.wording.indices, return_counts=True)
        common = np.sort(np.argsort(-frequencies, kind="stable")[: min(MAX_WEIGHTED_FEATURES, (frequencies > 1).sum())])
        rarities = (1 + np.log((1 + count) / (1 + frequencies[common]))) / (1 + np.log((1 + count) / 2))
        # The mean of a few memories is mostly their subjects, so it is only partly taken off. But in another script
        # it is mostly the script, which the embedders, trained on English, take for a subject.
        other_script = 2 * sum(bool(_OTHER_SCRIPT.search(text, 0, 80)) for text in texts) > count
        centre = raw.meaning.sum(axis=0) / (count + (1 if other_script else 10))
        return cls(centre.astype(np.float32), features[common].astype(np.int32), rarities.astype(np.float32))

    def place(self, raw: Points) -> Points:
        rarity = np.ones(FEATURES, np.float32)
        rarity[self.common_features] = self.rarities
        wording = raw.wording.copy()
        wording.data *= rarity[wording.indices]
        return Points(unit_rows(raw.meaning - self.centre), _unit_rows(wording))


def read(texts: Sequence[str], embedder: str, language: str = "en") -> Points:
    """Cleaned texts as raw points, to be placed in a `Space`. `language` is the tenant's main one."""
    if language in ("en", "zh", "ja", "th") or not (idle := function_words(language)):
        return Points(embed(texts, embedder), _hashed_wording(texts))
    # The embedders have learned to pass over English function words only. Others make all long texts alike.
    rests = [" ".join(word for word in _words(text) if word not in idle) for text in texts]
    wording = _hashed_wording([text if rest else "" for text, rest in zip(texts, rests, strict=True)])
    return Points(embed(rests, embedder), wording)


def _unit_rows(matrix: csr_array) -> csr_array:
    """In place."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
    return matrix


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _hashed_wording(texts: Sequence[str]) -> csr_array:
    """How often each text has each stem and pair of stems."""
    words = list(map(_words, texts))
    vocabulary: defaultdict[str, int] = defaultdict(lambda: len(vocabulary))
    sequence = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(words)), np.int64)
    # Six letters are a fair stem in the languages that the English stemmer leaves alone.
    stems = [stem if stem.isascii() else stem[:6] for stem in Stemmer.Stemmer("english", 0).stemWords(list(vocabulary))]
    hashes = np.array([zlib.crc32(stem.encode()) for stem in stems], np.int64)[sequence]
    weights = (word_weights(list(vocabulary)) / _FULL_WEIGHT).clip(_LEAST_WEIGHT, 1)[sequence]
    rows = np.repeat(np.arange(len(texts)), [len(found) for found in words])

    paired = np.flatnonzero(rows[:-1] == rows[1:])
    rows = np.concatenate([rows, rows[paired]])
    columns = np.concatenate([hashes, (hashes[paired] * 1_000_003 >> 7) + hashes[paired + 1]]) % FEATURES
    weights = np.concatenate([weights, np.minimum(weights[paired], weights[paired + 1])])

    cells, first, counts = np.unique(rows * FEATURES + columns, return_index=True, return_counts=True)
    starts = np.searchsorted(cells, np.arange(len(texts) + 1) * FEATURES)
    values = (weights[first] * np.minimum(counts, MAX_REPEATS)).astype(np.float32)
    return csr_array((values, cells % FEATURES, starts), (len(texts), FEATURES))
