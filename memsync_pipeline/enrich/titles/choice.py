"""Rank the possible titles of a group by how many of its memories they are true of, and how few of the others."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.titles.phrases import Key, Phrase, Text, find_phrases, in_prose, is_unspaced, key_of
from memsync_pipeline.text.embedders import Vectors, embed, unit_rows, word_weights
from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.subjects import vocabulary
from memsync_pipeline.text.tokens import stem, words

MAX_CANDIDATES = 20
"""Of each kind: phrases and general names."""
CONTRAST, MEANING = 0.6, 0.8
GENERAL_BONUS = 0.2
"""A name from the vocabulary is sure to read well."""
AREA_BONUS = 0.08
LENGTH_BONUS = {"en": (0.0, 0.3, 0.22), "other": (0.0, 0.35, 0.35)}
PLAIN_WORD = 12
"""The `word_weights` below which one word alone is vague, as "time" and "issue" are."""
MIN_SAID = 0.25
"""The share of a group that must have a phrase's words."""


class Candidate(NamedTuple):
    title: str
    score: float
    fit: float
    """The share of the memories that it is true of."""
    shared_by: int
    """The users who wrote it; for a general name, whose memories it is true of."""
    covers: Vectors
    """How far it is true of each memory."""


class TitleSample:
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

    def uses(self, stems: Sequence[frozenset[str]]) -> Vectors:
        """Whether each memory has any of each set."""
        found = [[not text.stems.isdisjoint(some) for some in stems] for text in self.texts]
        return np.array(found, np.float32).reshape(len(self.texts), len(stems))


def candidates(own: TitleSample, others: TitleSample, language: str, *, is_theme: bool) -> list[Candidate]:
    """Best first. `others` are memories of the same scope that are not in the group."""
    if own.is_english:
        centre = unit_rows(own.vectors.mean(axis=0, keepdims=True) - 0.5 * _mean(others.vectors))[0]
        found = _english_phrases(own, others, centre) + _general_names(own, others, centre, is_theme)
    else:
        found = _other_phrases(own, others, language)
    return sorted(found, key=lambda candidate: (-round(candidate.score, 4), candidate.title))


def _commonest(own: TitleSample, language: str, limit: int) -> list[Phrase]:
    phrases = [p for p in find_phrases(own.texts, language) if len(p.texts) > 1 or len(own.texts) < 4]
    return sorted(phrases, key=lambda phrase: (-len(phrase.texts) * len(phrase.key), phrase.key))[:limit]


def _english_phrases(own: TitleSample, others: TitleSample, centre: Vectors) -> list[Candidate]:
    if not (phrases := _commonest(own, "en", MAX_CANDIDATES)):
        return []
    titles, keys = [in_prose(phrase, own.texts) for phrase in phrases], [phrase.key for phrase in phrases]
    vectors, said = embed(titles), own.says(keys)
    covers = np.maximum(said, 0.8 * own.means(own.vectors @ vectors.T))
    elsewhere = np.maximum(others.says(keys), 0.8 * others.means(others.vectors @ vectors.T))
    scores = covers.mean(axis=0) - CONTRAST * _mean(elsewhere) + MEANING * vectors @ centre
    found = []
    for column, (phrase, title, weight) in enumerate(zip(phrases, titles, word_weights(titles), strict=True)):
        if said[:, column].mean() >= MIN_SAID:
            # The reader marks a noun in most of its uses, and a verb or a person's name only by mistake.
            as_such = min(2 * len(phrase.texts) / said[:, column].sum(), 1)
            score = scores[column] + _form(title, weight) + 0.6 * (as_such - 1)
            title = _general_forms().get(phrase.key, title)
            found.append(_written(title, score, covers[:, column], phrase, own))
    return found


def _form(title: str, weight: float) -> float:
    """How well it would read on a slide."""
    parts = title.split()
    is_name = all(part.istitle() for part in parts)
    is_code = any("_" in part or "." in part for part in parts) or (
        len(title) > 14 and len(parts) == 1 and not title.islower()
    )
    vagueness = max(PLAIN_WORD - weight, 0) if len(parts) == 1 and title.islower() else 0
    return LENGTH_BONUS["en"][len(parts) - 1] - 0.3 * is_name - 0.25 * is_code - 0.12 * vagueness


def _other_phrases(own: TitleSample, others: TitleSample, language: str) -> list[Candidate]:
    """The embedder knows too little of other languages, so a phrase is true of memories that have its words."""
    found = []
    phrases = _commonest(own, language, 2 * MAX_CANDIDATES)
    for phrase in phrases:
        # A word that mostly comes within one phrase is a fragment of it, as "mise" is of "mise à jour".
        if any({*phrase.key} < {*other.key} and len(other.texts) >= 0.7 * len(phrase.texts) for other in phrases):
            continue
        keys = [(word,) for word in phrase.key]
        said, elsewhere = own.says(keys), _mean(others.says(keys))
        telling = np.maximum(said.mean(axis=0) - elsewhere, 0.01)
        covers = said @ (telling**2 / (telling**2).sum())
        length = min(len(phrase.key[0]) // 2, 2) if is_unspaced(phrase.key) else len(phrase.key)
        whole = len(phrase.texts) / len(own.texts)
        bonus = LENGTH_BONUS["other"][min(length, 3) - 1] * min(whole / 0.2, 1)
        bonus *= 0.4 if is_unspaced(phrase.key) else 1
        score = covers.mean() + 0.3 * whole - 2 * CONTRAST * elsewhere.min() + bonus
        found.append(_written(in_prose(phrase, own.texts), score, covers, phrase, own))
    return found


def _written(title: str, score: float, covers: Vectors, phrase: Phrase, own: TitleSample) -> Candidate:
    # Whoever wrote these very words counts, whether or not the reader marked them there.
    wording = re.compile(rf"(?i)(?<![\w.-]){re.escape(title)}(?![-.]?\w)")
    users = {text.user_id for place, text in enumerate(own.texts) if place in phrase.texts or wording.search(text.text)}
    return Candidate(title, float(score), float(covers.mean()), len(users), covers)


def _general_names(own: TitleSample, others: TitleSample, centre: Vectors, with_areas: bool) -> list[Candidate]:
    known, names = vocabulary(), _names()
    nearness = (known.vectors @ centre + names.vectors @ centre) / 2
    best = np.argsort(-nearness, kind="stable")[:MAX_CANDIDATES].tolist()
    keys, glosses = [names.keys[name] for name in best], [names.glosses[name] for name in best]
    covers, elsewhere = (
        np.maximum(group.says(keys), group.means(group.to_names[:, best]) * (0.5 + 0.5 * group.uses(glosses)))
        for group in (own, others)
    )
    scores = covers.mean(axis=0) - CONTRAST * _mean(elsewhere) + MEANING * nearness[best] + GENERAL_BONUS
    uses, said = _uses(own), own.says(keys).mean(axis=0)
    found = []
    for column, name in enumerate(best):
        # One shared word proves nothing: an ORM's "relationship" is not a romantic one.
        breadth = sum(uses.get(word, 0) >= 0.1 for word in glosses[column])
        claimed = np.array([uses.get(word, 0) for word in names.stems[name]])
        if breadth >= 2 or said[column] >= MIN_SAID:
            # And each word of a name makes a claim: not all baggage is lost.
            support = np.maximum(claimed / 0.3, names.word_vectors[name] @ centre / 0.3).clip(0, 1).min()
            found.append(_general(known.names[name], scores[column] + 0.5 * (support - 1), covers[:, column], own))
    # An area is a title only where several of its subjects are.
    subjects = np.unique(own.to_names.argmax(axis=1)[own.to_names.max(axis=1) >= 0.25])
    for area in np.flatnonzero(np.bincount(known.area_of[subjects]) > 1) if with_areas else ():
        members = np.flatnonzero(known.area_of == area)
        inside, outside = (_in_area(group, members, names.area_glosses[area]) for group in (own, others))
        if sum(uses.get(word, 0) >= 0.04 for word in names.area_glosses[area]) >= 3:
            score = inside.mean() - CONTRAST * _mean(outside) + MEANING * np.sort(nearness[members])[-3:].mean()
            found.append(_general(known.areas[area], score + AREA_BONUS, inside, own))
    return found


def _in_area(group: TitleSample, members: np.ndarray, gloss: frozenset[str]) -> Vectors:
    nearest = group.to_names[:, members].max(axis=1, keepdims=True)
    return np.asarray(group.means(nearest - 0.05) * (0.5 + 0.5 * group.uses([gloss])))[:, 0]


def _uses(group: TitleSample) -> dict[str, float]:
    """The share of the memories that have each stem."""
    counts = Counter(chain.from_iterable(text.stems for text in group.texts))
    return {word: count / len(group.texts) for word, count in counts.items()}


def _general(name: str, score: float, covers: Vectors, own: TitleSample) -> Candidate:
    users = {text.user_id for text, cover in zip(own.texts, covers, strict=True) if cover >= 0.5}
    return Candidate(_uncapitalised(name), float(score), float(covers.mean()), len(users), covers)


def _uncapitalised(name: str) -> str:
    return name if name[1].isupper() else name[0].lower() + name[1:]


class _Names(NamedTuple):
    """The vocabulary's names, each by its own words."""

    vectors: Vectors
    word_vectors: list[Vectors]
    keys: list[Key]
    stems: list[list[str]]
    glosses: list[frozenset[str]]
    area_glosses: list[frozenset[str]]


@cache
def _names() -> _Names:
    known = vocabulary()
    parts = [[word for word in words(name) if word not in function_words("en")] or words(name) for name in known.names]
    word_vectors = np.split(embed(list(chain(*parts))), np.cumsum(list(map(len, parts)))[:-1])
    glosses = [frozenset(map(stem, [*own, *words(gloss)])) for own, gloss in zip(parts, known.glosses, strict=True)]
    areas = [frozenset(chain(*compress(glosses, known.area_of == area))) for area in range(len(known.areas))]
    stems = [list(map(stem, own)) for own in parts]
    vectors = embed([name.lower() for name in known.names])
    return _Names(vectors, word_vectors, list(map(key_of, known.names)), stems, glosses, areas)


@cache
def _general_forms() -> dict[Key, str]:
    return {key_of(name): _uncapitalised(name) for name in (*vocabulary().areas, *vocabulary().names)}


def _mean(rows: Vectors) -> Vectors:
    """Of few rows it says little, and is drawn towards 0."""
    return np.asarray(rows.sum(axis=0) / (len(rows) + 2))
