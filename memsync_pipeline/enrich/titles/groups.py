"""A scope's texts, read once against every general name. A group of them is then a choice of rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from itertools import chain, compress, cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from memsync_pipeline.enrich.titles.phrases import Key, Text, is_unspaced, key_of, uses_of
from memsync_pipeline.text.embedders import Vectors, embed, unit_rows
from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.subjects import vocabulary
from memsync_pipeline.text.tokens import stem, words


class Candidate(NamedTuple):
    title: str
    score: float
    fit: float
    """The share of the memories that it is true of."""
    shared_by: int
    """The users who wrote it; for a general name, whose memories it is true of."""
    covers: Vectors
    """How far it is true of each memory."""


class Names(NamedTuple):
    """The vocabulary's subjects, and then its areas."""

    titles: list[str]
    """As they stand inside a sentence."""
    numbers: dict[Key, int]
    area_of: list[int]
    """An area is its own."""
    vectors: Vectors
    keys: list[Key]
    word_vectors: Vectors
    """Name by word. Here and in `stems`, a short name's words come round again to fill its row."""
    stems: NDArray[np.int64]
    stem_numbers: dict[str, int]
    gloss_stems: csr_array


@cache
def general_names() -> Names:
    known = vocabulary()
    titles, areas = [*known.names, *known.areas], range(len(known.areas))
    parts = [[word for word in words(name) if word not in function_words("en")] or words(name) for name in titles]
    stems = [frozenset(map(stem, [*own, *words(gloss)])) for own, gloss in zip(parts, known.glosses, strict=False)]
    subjects = [np.flatnonzero(known.area_of == area).tolist() for area in areas]
    stems += [frozenset(chain(*(stems[name] for name in own))) for own in subjects]
    stem_numbers = _numbered([*stems, map(stem, chain(*parts))])
    centres = unit_rows(np.array([known.vectors[own].mean(axis=0) for own in subjects]))
    longest = max(map(len, parts))
    filled = [list(islice(cycle(own), longest)) for own in parts]
    return Names(
        [title[0].lower() + title[1:] if title.split()[0][1:].islower() else title for title in titles],
        {key_of(title): number for number, title in enumerate(titles)},
        [len(known.names) + area for area in (*known.area_of.tolist(), *areas)],
        np.vstack([known.vectors, unit_rows(embed([area.lower() for area in known.areas]) + 2 * centres)]),
        list(map(key_of, titles)),
        embed(list(chain(*filled))).reshape(len(titles), len(filled[0]), -1),
        np.array([[stem_numbers[stem(word)] for word in own] for own in filled]),
        stem_numbers,
        _incidence([[stem_numbers[word] for word in own] for own in stems], len(stem_numbers)),
    )


def _numbered(sets: Iterable[Iterable[str]]) -> dict[str, int]:
    return {word: number for number, word in enumerate(sorted(set(chain(*sets))))}


def _incidence(rows: Sequence[Collection[int]], width: int) -> csr_array:
    columns, starts = np.fromiter(chain.from_iterable(rows), np.int32), np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), width))


def usual(rows: Vectors) -> Vectors:
    """The mean, drawn towards 0 where the rows are too few to say much."""
    return np.asarray(rows.sum(axis=0) / (len(rows) + 2))


class Corpus:
    def __init__(self, texts: Sequence[Text]) -> None:
        self.texts = texts
        self._saying: dict[Key, NDArray[np.bool_]] = {}

    @cached_property
    def vectors(self) -> Vectors:
        return embed([text.text for text in self.texts])

    @cached_property
    def stems(self) -> list[list[int]]:
        """Each text's, of those in the vocabulary."""
        numbers = general_names().stem_numbers
        return [[numbers[word] for word in text.stems if word in numbers] for text in self.texts]

    @cached_property
    def glossed(self) -> NDArray[np.bool_]:
        """Text by name: whether it has any word of the name's gloss."""
        glosses = general_names().gloss_stems
        return np.asarray((_incidence(self.stems, glosses.shape[1]) @ glosses.T).toarray() > 0)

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
            if places := set.intersection(*map(self._places_of.__getitem__, key)):
                found[list(places)] = True
            if is_unspaced(key):
                found |= [key[0] in text.text for text in self.texts]
        return self._saying[key]


class TitleSample:
    """Some of a corpus's texts."""

    def __init__(self, corpus: Corpus, places: Sequence[int]) -> None:
        self.corpus, self.rows = corpus, np.array(places, np.intp)
        self.texts, self.vectors = [corpus.texts[place] for place in places], corpus.vectors[self.rows]

    @cached_property
    def centre(self) -> Vectors:
        return usual(self.vectors)

    @cached_property
    def is_english(self) -> bool:
        return 2 * sum(text.is_english for text in self.texts) >= len(self.texts)

    def stem_shares(self) -> NDArray[np.float64]:
        """For each stem of the vocabulary, the share of the texts that have it."""
        used = np.fromiter(chain.from_iterable(map(self.corpus.stems.__getitem__, self.rows.tolist())), np.intp)
        return np.bincount(used, minlength=len(general_names().stem_numbers)) / len(self.rows)

    def says(self, keys: Sequence[Key]) -> Vectors:
        """A row for each text, and a column for each phrase."""
        return np.array(list(map(self.corpus.saying, keys))).T[self.rows].astype(np.float32)

    def writers(self, chosen: NDArray[np.bool_]) -> int:
        return len({text.user_id for text in compress(self.texts, chosen.tolist())})

    def writers_of(self, title: str, marked: Collection[int] = ()) -> int:
        """Whoever wrote these very words counts, whether or not the reader marked them there."""
        users = {self.texts[place].user_id for place in marked}
        for text in self.texts:
            if text.user_id not in users and uses_of(title, text):
                users.add(text.user_id)
        return len(users)
