"""Rank the possible titles of a group by how many of its memories they are true of, and how few of the others."""

from collections import Counter
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.titles.groups import TitleSample, general_names
from memsync_pipeline.enrich.titles.phrases import Key, Phrase, find_phrases, in_prose, is_unspaced, key_of, uses_of
from memsync_pipeline.text.embedders import Vectors, static_vector, unit_rows
from memsync_pipeline.text.subjects import vocabulary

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


def candidates(own: TitleSample, others: TitleSample, language: str, *, is_theme: bool) -> list[Candidate]:
    """Best first. `others` are memories of the same scope that are not in the group."""
    if own.is_english:
        centre = unit_rows(own.vectors.mean(axis=0, keepdims=True) - 0.5 * _mean(others.vectors))[0]
        found = _english_phrases(own, others, centre) + _general_names(own, others, centre, is_theme)
    else:
        found = _other_phrases(own, others, language)
    return sorted(found, key=lambda candidate: (-round(candidate.score, 4), candidate.title))


def _commonest(own: TitleSample, language: str, limit: int) -> list[Phrase]:
    phrases = find_phrases(own.texts, language, least=1 if len(own.texts) < 4 else 2)
    return sorted(phrases, key=lambda phrase: (-len(phrase.texts) * len(phrase.key), phrase.key))[:limit]


def _english_phrases(own: TitleSample, others: TitleSample, centre: Vectors) -> list[Candidate]:
    if not (phrases := _commonest(own, "en", MAX_CANDIDATES)):
        return []
    titles, keys = [in_prose(phrase, own.texts) for phrase in phrases], [phrase.key for phrase in phrases]
    vectors, weights = zip(*map(meaning, titles), strict=True)
    matrix, said = np.array(vectors), own.says(keys)
    covers = np.maximum(said, 0.8 * own.means(matrix))
    elsewhere = np.maximum(others.says(keys), 0.8 * others.means(matrix))
    scores = covers.mean(axis=0) - CONTRAST * _mean(elsewhere) + MEANING * matrix @ centre
    found = []
    rows = zip(phrases, titles, weights, scores.tolist(), said.sum(axis=0).tolist(), covers.T, strict=True)
    for phrase, title, weight, score, saying, cover in rows:
        if saying >= MIN_SAID * len(own.texts):
            # The reader marks a noun in most of its uses, and a verb or a person's name only by mistake.
            as_such = min(2 * len(phrase.texts) / saying, 1)
            bonus = _form(title, weight) + 0.6 * (as_such - 1)
            found.append(_written(_general_forms().get(phrase.key, title), score + bonus, cover, phrase, own))
    return found


@lru_cache(maxsize=1 << 14)
def meaning(title: str) -> tuple[Vectors, float]:
    """Its unit vector, and how much it says."""
    vector = static_vector(title)
    weight = float(np.sqrt(vector @ vector))
    return vector / max(weight, 1e-9), weight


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
    if not (phrases := _commonest(own, language, 2 * MAX_CANDIDATES)):
        return []
    columns = {word: column for column, word in enumerate({word: 0 for phrase in phrases for word in phrase.key})}
    keys = [(word,) for word in columns]
    said, elsewhere = own.says(keys), _mean(others.says(keys))
    telling = np.maximum(said.mean(axis=0) - elsewhere, 0.01) ** 2
    longer = [({*phrase.key}, len(phrase.texts)) for phrase in phrases if len(phrase.key) > 1]
    found = []
    for phrase in phrases:
        # A word that mostly comes within one phrase is a fragment of it, as "mise" is of "mise à jour".
        parts = {*phrase.key}
        if any(parts < other and uses >= 0.7 * len(phrase.texts) for other, uses in longer):
            continue
        its = np.array([columns[word] for word in phrase.key])
        covers = said[:, its] @ (telling[its] / telling[its].sum())
        length = min(len(phrase.key[0]) // 2, 2) if is_unspaced(phrase.key) else len(phrase.key)
        whole = len(phrase.texts) / len(own.texts)
        bonus = LENGTH_BONUS["other"][min(length, 3) - 1] * min(whole / 0.2, 1)
        bonus *= 0.4 if is_unspaced(phrase.key) else 1
        score = covers.sum() / len(covers) + 0.3 * whole - 2 * CONTRAST * elsewhere[its].min() + bonus
        found.append(_written(in_prose(phrase, own.texts), score, covers, phrase, own))
    return found


def _written(title: str, score: float, covers: Vectors, phrase: Phrase, own: TitleSample) -> Candidate:
    # Whoever wrote these very words counts, whether or not the reader marked them there.
    users = {own.texts[place].user_id for place in phrase.texts}
    for text in own.texts:
        if text.user_id not in users and uses_of(title, text):
            users.add(text.user_id)
    return Candidate(title, float(score), float(covers.sum() / len(covers)), len(users), covers)


def _general_names(own: TitleSample, others: TitleSample, centre: Vectors, with_areas: bool) -> list[Candidate]:
    known, names, fits = vocabulary(), general_names(), own.corpus.fits
    nearness = (known.vectors @ centre + names.vectors @ centre) / 2
    best = np.argsort(-nearness, kind="stable")[:MAX_CANDIDATES]
    uses = fits.stems[own.rows].sum(axis=0) / len(own.rows)
    # One shared word proves nothing: an ORM's "relationship" is not a romantic one.
    breadth, said = names.glosses @ (uses >= 0.1), fits.says[own.rows[:, None], best].sum(axis=0)
    chosen = best[(breadth[best] >= 2) | (said >= MIN_SAID * len(own.rows))].tolist()
    bonuses = []
    for name in chosen:
        # And each word of a name makes a claim: not all baggage is lost.
        support = np.maximum(uses[names.stems[name]], names.word_vectors[name] @ centre).min() / 0.3
        bonuses.append(MEANING * nearness[name] + GENERAL_BONUS + 0.5 * (min(max(support, 0), 1) - 1))
    if with_areas:
        # An area is a title only where several of its subjects are.
        subjects = Counter(known.area_of[name] for name in set(fits.nearest[own.rows].tolist()) - {-1})
        breadth = names.glosses @ (uses >= 0.04)
        for area in sorted(subjects):
            if subjects[area] > 1 and breadth[len(known.names) + area] >= 3:
                chosen.append(len(known.names) + area)
                bonuses.append(MEANING * np.sort(nearness[known.area_of == area])[-3:].mean() + AREA_BONUS)
    columns, titles = np.array(chosen, np.int64), [*known.names, *known.areas]
    covers = own.covers(columns)
    shares = covers.sum(axis=0) / len(covers)
    scores = shares - CONTRAST * _mean(others.covers(columns)) + bonuses
    return [
        Candidate(_uncapitalised(titles[name]), score, share, own.writers(cover >= 0.5), cover)
        for name, score, share, cover in zip(chosen, scores.tolist(), shares.tolist(), covers.T, strict=True)
    ]


def _uncapitalised(name: str) -> str:
    return name if name[1].isupper() else name[0].lower() + name[1:]


@cache
def _general_forms() -> dict[Key, str]:
    return {key_of(name): _uncapitalised(name) for name in (*vocabulary().areas, *vocabulary().names)}


def _mean(rows: Vectors) -> Vectors:
    """Of few rows it says little, and is drawn towards 0."""
    return np.asarray(rows.sum(axis=0) / (len(rows) + 2))
