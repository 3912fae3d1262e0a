"""A vocabulary of general subject names, as vectors."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.text.embedders import Vectors, embed, unit_rows
from memsync_pipeline.text.tokens import stem, words


class SubjectNames(NamedTuple):
    names: list[str]
    glosses: list[str]
    vectors: Vectors
    areas: list[str]
    area_of: NDArray[np.int64]
    """For each name, its place in `areas`."""


@cache
def vocabulary(embedder: str = "wordllama") -> SubjectNames:
    areas = tomllib.loads(files(__package__).joinpath("subjects.toml").read_text(encoding="utf-8"))
    names = [name for own in areas.values() for name in own]
    glosses = [gloss for own in areas.values() for gloss in own.values()]
    vectors = unit_rows(embed([name.lower() for name in names], embedder) + 2 * embed(glosses, embedder))
    area_of = np.repeat(np.arange(len(areas)), list(map(len, areas.values())))
    return SubjectNames(names, glosses, vectors, list(areas), area_of)


def is_general_word(word: str) -> bool:
    return stem(word) in _stems()


@cache
def _stems() -> frozenset[str]:
    known = vocabulary()
    return frozenset(map(stem, words(" ".join((*known.names, *known.areas, *known.glosses)))))
