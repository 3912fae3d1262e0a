"""Titles for English memories: phrases that they share and general subject names, ranked by meaning.

The static model's vectors choose as well as the reader's do, once a name is held against the scope's other memories.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.titles.groups import Candidate, TitleSample, general_names, usual
from memsync_pipeline.enrich.titles.phrases import Key, commonest, in_prose, key_of
from memsync_pipeline.text.embedders import Vectors, static_vector, unit_rows

SHORTLIST = 16
"""Of each kind."""
UNRELATED, TRUE = 0.12, 0.32
"""The similarity of a memory to a title that says nothing of it, and to one that names its subject."""
OUTDONE = (0.08, 0.28)
"""A title becomes untrue of a memory as another is this much nearer: a credit score is no credit limit."""
NEARNESS, CONTRAST = 2.0, 0.5
SECOND_NEAREST = 1.2
"""What a title loses for each step that it is behind the nearest."""
COMMONPLACE = 0.55
"""What a general name loses if the scope's other memories all have words of its gloss too: it names the whole scope."""
MIN_SAID = 0.25
"""The share of a group that must have a phrase's words."""
LENGTH_BONUS = (-0.35, -0.05, -0.15)
"""Of a phrase, by its number of words. A general name, which is sure to read well, has 0."""
PLAIN_WORD = 12
"""The `word_weights` below which one word alone is vague, as "time" and "issue" are."""
PHRASE = -1


class Option(NamedTuple):
    title: str
    key: Key
    vector: Vectors
    number: int
    """Among the general names, or `PHRASE`."""
    prior: float
    """How well it reads, and how far the group bears out each of its words."""
    marked: Collection[int] = ()


def english_candidates(own: TitleSample, others: TitleSample, earlier: str) -> list[Candidate]:
    """`others` are memories of the same scope that are not in the group. The `earlier` title stays in the running."""
    options = _general_names(own, others, earlier)
    keys = {option.key for option in options}
    options += [option for option in _phrases(own) if option.key not in keys]
    return _scored(options, own, others) if options else []


def _scored(options: Sequence[Option], own: TitleSample, others: TitleSample) -> list[Candidate]:
    vectors = np.array([option.vector for option in options])
    inside, outside = own.vectors @ vectors.T, others.centre @ vectors.T
    keys, numbers = [option.key for option in options], np.array([option.number for option in options])
    said, is_name = own.says(keys), numbers != PHRASE
    behind = inside.max(axis=1, keepdims=True) - inside
    meant = np.minimum((inside - UNRELATED) / (TRUE - UNRELATED), (OUTDONE[1] - behind) / (OUTDONE[1] - OUTDONE[0]))
    uses = own.corpus.glossed[own.rows[:, None], numbers]
    covers = np.maximum(said, meant.clip(0, 1) * np.where(is_name, 0.6 + 0.4 * uses, 0.6))
    # An area is true of whatever one of its subjects is.
    area_of, columns = general_names().area_of, {option.number: n for n, option in enumerate(options)}
    for number, column in columns.items():
        if number != PHRASE and (area := columns.get(area_of[number], column)) != column:
            covers[:, area] = np.maximum(covers[:, area], 0.9 * covers[:, column])
    fits = covers.sum(axis=0) / len(covers)
    nearness = inside.sum(axis=0) / len(inside)
    scores = NEARNESS * (nearness - CONTRAST * outside) + fits - SECOND_NEAREST * (nearness.max() - nearness)
    scores -= CONTRAST * usual(others.says(keys))
    scores -= COMMONPLACE * is_name * usual(own.corpus.glossed[others.rows[:, None], numbers])
    return [
        Candidate(
            option.title,
            score + option.prior,
            fit,
            own.writers_of(option.title, option.marked) if option.number == PHRASE else own.writers(cover >= 0.5),
            cover,
        )
        for option, score, fit, cover in zip(options, scores.tolist(), fits.tolist(), covers.T, strict=True)
    ]


@lru_cache(maxsize=1 << 14)
def meaning(title: str) -> tuple[Vectors, float]:
    """Its unit vector by the static model, and how much it says."""
    vector = static_vector(title)
    weight = float(np.sqrt(vector @ vector))
    return vector / max(weight, 1e-9), weight


def is_vague(title: str) -> bool:
    """One common word that is not in the vocabulary, as "unit" and "usage" are."""
    is_lone = title.isalpha() and title.islower() and key_of(title) not in general_names().numbers
    return is_lone and meaning(title)[1] < PLAIN_WORD + 1


def _phrases(own: TitleSample) -> list[Option]:
    found = []
    for phrase in commonest(own.texts, "en", SHORTLIST):
        if (saying := int(own.corpus.saying(phrase.key)[own.rows].sum())) >= MIN_SAID * len(own.texts):
            title = in_prose(phrase, own.texts)
            vector, weight = meaning(title)
            # The reader marks a noun in most of its uses, and a verb or a person's name only by mistake.
            unmarked = 1 - min(2 * len(phrase.texts) / saying, 1)
            prior = _form(title, weight) - unmarked * (1.2 if title.istitle() and " " not in title else 0.6)
            found.append(Option(title, phrase.key, vector, PHRASE, prior, phrase.texts))
    return found


def _form(title: str, weight: float) -> float:
    """How well it would read on a slide."""
    parts = title.split()
    is_name = all(part.istitle() for part in parts)
    is_code = any("_" in part or "." in part for part in parts) or (
        len(title) > 14 and len(parts) == 1 and not title.islower()
    )
    # One word in the singular may be an adjective, or half of a term.
    vagueness = max(PLAIN_WORD - weight, 0) + 2.5 * (title[-1] != "s") if len(parts) == 1 and title.islower() else 0
    return LENGTH_BONUS[len(parts) - 1] - 0.3 * is_name - 0.25 * is_code - 0.1 * vagueness


def _general_names(own: TitleSample, others: TitleSample, earlier: str) -> list[Option]:
    names = general_names()
    centre = unit_rows(own.vectors.mean(axis=0, keepdims=True) - CONTRAST * others.centre)[0]
    nearest = np.argpartition(-(names.vectors @ centre), (3, SHORTLIST))[:SHORTLIST].tolist()
    nearest += [names.area_of[number] for number in nearest[:3]]
    held = names.numbers.get(key_of(earlier), PHRASE)
    numbers = sorted({*nearest, held} - {PHRASE})
    shares = own.stem_shares()
    said = shares[names.stems[numbers]]
    # One shared word proves nothing: an ORM's "relationship" is not a romantic one.
    is_borne_out = ((names.gloss_stems @ (shares >= 0.1))[numbers] >= 2) | (said.min(axis=1) >= MIN_SAID)
    # And each word of a name makes a claim: not all baggage is lost.
    doubts = 1 - (np.maximum(said, names.word_vectors[numbers] @ centre).min(axis=1) / 0.3).clip(0, 1)
    found = []
    for number, is_kept, doubt in zip(numbers, is_borne_out.tolist(), doubts.tolist(), strict=True):
        if is_kept or number == held:
            title, is_area = names.titles[number], names.area_of[number] == number
            prior = -0.1 * (" " not in title) - (0.1 + 0.25 * doubt if is_area else 0.5 * doubt)
            found.append(Option(title, names.keys[number], names.vectors[number], number, prior))
    return found
