"""A scope's texts, read once against every general name. A group of them is then a choice of rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from memsync_pipeline.enrich.titles.phrases import Key, Text, is_unspaced, key_of
from memsync_pipeline.text.embedders import Vectors, embed
from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.subjects import vocabulary
from memsync_pipeline.text.tokens import stem, words


class Names(NamedTuple):
    """The vocabulary's names, each by its own words."""

    vectors: Vectors
    word_vectors: list[Vectors]
    stem_numbers: dict[str, int]
    stems: list[list[int]]
    glosses: csr_array
    """The stems of each name's gloss, and then those of each area's."""
    noun_numbers: dict[str, int]
    nouns: csr_array
    noun_counts: NDArray[np.int64]


@cache
def general_names() -> Names:
    known = vocabulary()
    parts = [[word for word in words(name) if word not in function_words("en")] or words(name) for name in known.names]
    word_vectors = np.split(embed(list(chain(*parts))), np.cumsum(list(map(len, parts)))[:-1])
    glosses = [frozenset(map(stem, [*own, *words(gloss)])) for own, gloss in zip(parts, known.glosses, strict=True)]
    glosses += [frozenset(chain(*compress(glosses, known.area_of == area))) for area in range(len(known.areas))]
    nouns = [frozenset(key_of(name)) for name in known.names]
    stem_numbers, noun_numbers = _numbered(glosses), _numbered(nouns)
    return Names(
        embed([name.lower() for name in known.names]),
        word_vectors,
        stem_numbers,
        [[stem_numbers[stem(word)] for word in own] for own in parts],
        _incidence(glosses, stem_numbers),
        noun_numbers,
        _incidence(nouns, noun_numbers),
        np.array(list(map(len, nouns))),
    )


def _numbered(sets: Iterable[Collection[str]]) -> dict[str, int]:
    return {word: number for number, word in enumerate(sorted(set(chain(*sets))))}


def _incidence(sets: Sequence[Collection[str]], numbers: Mapping[str, int]) -> csr_array:
    """A row for each set, with 1 for each of its words that has a number."""
    rows = [[numbers[word] for word in own if word in numbers] for own in sets]
    columns, starts = np.fromiter(chain.from_iterable(rows), np.int32), np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(sets), len(numbers)))


class Fits(NamedTuple):
    """A row for each text."""

    best: Vectors
    """A long text is far from every short name, so each is held against the best that any name does for it."""
    nearest: NDArray[np.int64]
    """The name that does so, or -1 if none is near."""
    stems: NDArray[np.bool_]
    says: NDArray[np.bool_]
    covers: Vectors
    """How far each name is true of it, and then each area."""


def means(similarity: Vectors, best: Vectors) -> Vectors:
    """From 0 to 1, for each memory and name: how far the name says what the memory is about."""
    return np.asarray(np.minimum(np.maximum((similarity / best - 0.45) / 0.4, 0), 1))


class Corpus:
    def __init__(self, texts: Sequence[Text]) -> None:
        self.texts = texts
        self._saying: dict[Key, NDArray[np.bool_]] = {}

    @cached_property
    def vectors(self) -> Vectors:
        return embed([text.text for text in self.texts])

    @cached_property
    def fits(self) -> Fits:
        known, names = vocabulary(), general_names()
        similarity = self.vectors @ known.vectors.T
        highest = similarity.max(axis=1)
        best, count = np.maximum(highest[:, None], 0.38), len(known.names)
        to_areas = np.maximum.reduceat(similarity, np.flatnonzero(np.diff(known.area_of, prepend=-1)), axis=1)
        stems = _incidence([text.stems for text in self.texts], names.stem_numbers)
        nouns = _incidence([text.nouns for text in self.texts], names.noun_numbers)
        says = (nouns @ names.nouns.T).toarray() == names.noun_counts
        covers = means(np.hstack([similarity, to_areas - 0.05]), best)
        covers *= 0.5 + 0.5 * np.minimum((stems @ names.glosses.T).toarray(), 1)
        covers[:, :count][says] = 1
        nearest = np.where(highest >= 0.25, similarity.argmax(axis=1), -1)
        return Fits(best, nearest, stems.astype(np.bool_).toarray(), says, covers)

    @cached_property
    def _places_of(self) -> dict[str, set[int]]:
        places = defaultdict(set)
        for place, text in enumerate(self.texts):
            for noun in text.nouns:
                places[noun].add(place)
        return places

    def saying(self, key: Key) -> NDArray[np.bool_]:
        """Whether each text has the phrase's words, in any order."""
        if key not in self._saying:
            self._saying[key] = found = np.zeros(len(self.texts), np.bool_)
            found[list(set.intersection(*map(self._places_of.__getitem__, key)))] = True
            if is_unspaced(key):
                found |= [key[0] in text.text for text in self.texts]
        return self._saying[key]


class TitleSample:
    """Some of a corpus's texts."""

    def __init__(self, corpus: Corpus, places: Sequence[int]) -> None:
        self.corpus, self.rows = corpus, np.array(places, np.intp)
        self.texts, self.vectors = [corpus.texts[place] for place in places], corpus.vectors[self.rows]

    @cached_property
    def is_english(self) -> bool:
        return 2 * sum(text.is_english for text in self.texts) >= len(self.texts)

    def means(self, titles: Vectors) -> Vectors:
        return means(self.vectors @ titles.T, self.corpus.fits.best[self.rows])

    def says(self, keys: Sequence[Key]) -> Vectors:
        """A row for each text, and a column for each phrase."""
        return np.array(list(map(self.corpus.saying, keys))).T[self.rows].astype(np.float32)

    def covers(self, names: NDArray[np.int64]) -> Vectors:
        return self.corpus.fits.covers[self.rows[:, None], names]

    def writers(self, chosen: NDArray[np.bool_]) -> int:
        return len({text.user_id for text in compress(self.texts, chosen.tolist())})
