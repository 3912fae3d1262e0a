"""Rank the possible titles of a group by how many of its memories they are true of, and how few of the others."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.titles.phrases import Key, Phrase, Text, find_phrases, in_prose, is_unspaced, key_of
from memsync_pipeline.text.embedders import Vectors, embed, unit_rows
from memsync_pipeline.text.subjects import vocabulary

MAX_CANDIDATES = 25
"""Of each kind: phrases and general names."""
CONTRAST, MEANING = 0.6, 0.8
GENERAL_BONUS, AREA_BONUS = 0.1, 0.0
LENGTH_BONUS = (0.0, 0.15, 0.15)


class Candidate(NamedTuple):
    title: str
    score: float
    fit: float
    """The share of the memories that it is true of."""
    shared_by: int
    """The users who wrote it; for a general name, whose memories it is true of."""
    covers: Vectors
    """How far it is true of each memory."""


class Group:
    """Some memories, read once for all their possible titles."""

    def __init__(self, texts: Sequence[Text], vectors: Vectors) -> None:
        self.texts, self.vectors = texts, vectors
        self.is_english = 2 * sum(text.is_english for text in texts) >= len(texts)
        self.to_names = vectors @ vocabulary().vectors.T
        # A long text is far from every short name, so each is held against the best that any name does for it.
        self._best = np.maximum(self.to_names.max(axis=1, keepdims=True), 0.38)

    def means(self, similarity: Vectors) -> Vectors:
        """From 0 to 1, for each memory and name: how far the name says what the memory is about."""
        return np.asarray(((similarity / self._best - 0.45) / 0.4).clip(0, 1))

    def says(self, keys: Sequence[Key]) -> Vectors:
        found = [[text.has(key) for key in keys] for text in self.texts]
        return np.array(found, np.float32).reshape(len(self.texts), len(keys))


def candidates(own: Group, others: Group) -> list[Candidate]:
    """Best first. `others` are memories of the same scope that are not in the group."""
    centre = unit_rows(own.vectors.mean(axis=0, keepdims=True) - 0.5 * _mean(others.vectors))[0]
    found = _phrases(own, others, centre)
    if own.is_english:
        found += _general_names(own, others, centre)
    return sorted(found, key=lambda candidate: (-round(candidate.score, 4), candidate.title))


def _phrases(own: Group, others: Group, centre: Vectors) -> list[Candidate]:
    phrases = sorted(find_phrases(own.texts), key=lambda phrase: (-len(phrase.texts), -len(phrase.key), phrase.key))
    phrases = [phrase for phrase in phrases[:MAX_CANDIDATES] if len(phrase.texts) > 1 or len(own.texts) < 6]
    if not phrases:
        return []
    titles, keys = [in_prose(phrase, own.texts) for phrase in phrases], [phrase.key for phrase in phrases]
    vectors = embed(titles)
    said = own.says(keys)
    covers = np.maximum(said, 0.8 * own.means(own.vectors @ vectors.T) * _english(own))
    elsewhere = np.maximum(others.says(keys), 0.8 * others.means(others.vectors @ vectors.T) * _english(others))
    scores = covers.mean(axis=0) - CONTRAST * _mean(elsewhere) + MEANING * vectors @ centre
    return [
        Candidate(
            title,
            float(scores[column]) + _form(phrase, title, float(said[:, column].sum())),
            float(covers[:, column].mean()),
            len({own.texts[place].user_id for place in phrase.texts}),
            covers[:, column],
        )
        for column, (phrase, title) in enumerate(zip(phrases, titles, strict=True))
    ]


def _form(phrase: Phrase, title: str, uses: float) -> float:
    length = min(len(title) // 2, 2) if is_unspaced(phrase.key) else len(phrase.key)
    as_such = min(len(phrase.texts) / max(uses, 1), 1)
    return LENGTH_BONUS[min(length, 3) - 1] + 0.3 * (min(2 * as_such, 1) - 1)


def _general_names(own: Group, others: Group, centre: Vectors) -> list[Candidate]:
    known = vocabulary()
    nearness = (known.vectors @ centre + _name_vectors() @ centre) / 2
    best = np.argsort(-nearness, kind="stable")[:MAX_CANDIDATES]
    keys = [key_of(known.names[name]) for name in best]
    covers = np.maximum(own.says(keys), own.means(own.to_names[:, best]))
    elsewhere = np.maximum(others.says(keys), others.means(others.to_names[:, best]))
    scores = covers.mean(axis=0) - CONTRAST * _mean(elsewhere) + MEANING * nearness[best] + GENERAL_BONUS
    found = [_general(known.names[name], scores[column], covers[:, column], own) for column, name in enumerate(best)]
    for area in np.unique(known.area_of[best[:5]]):
        inside, outside = (
            group.means(group.to_names[:, known.area_of == area].max(axis=1, keepdims=True) - 0.05)[:, 0]
            for group in (own, others)
        )
        near = np.sort(nearness[known.area_of == area])[-3:].mean()
        score = inside.mean() - CONTRAST * _mean(outside) + MEANING * near + AREA_BONUS
        found.append(_general(known.areas[area], score, inside, own))
    return found


def _general(name: str, score: float, covers: Vectors, own: Group) -> Candidate:
    users = {text.user_id for text, cover in zip(own.texts, covers, strict=True) if cover >= 0.5}
    in_prose = name if name[1].isupper() else name[0].lower() + name[1:]
    return Candidate(in_prose, float(score), float(covers.mean()), len(users), covers)


@cache
def _name_vectors() -> Vectors:
    return embed([name.lower() for name in vocabulary().names])


def _english(group: Group) -> Vectors:
    """The embedder knows too little of other languages to tell what is true of a text."""
    return np.array([text.is_english for text in group.texts], np.float32)[:, None]


def _mean(rows: Vectors) -> Vectors:
    """Of few rows it says little, and is drawn towards 0."""
    return np.asarray(rows.sum(axis=0) / (len(rows) + 2))
