"""Titles for English memories: phrases that they share and general subject names, ranked by meaning.

The static model draws up a shortlist. Where the reader is at hand, its base model then has most of the say: it knows
that a kitchen's bags are no baggage, and that a mixed group is near to no name at all.
"""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.titles.groups import Candidate, TitleSample, general_names, usual
from memsync_pipeline.enrich.titles.phrases import Key, commonest, in_prose, key_of
from memsync_pipeline.text.embedders import Vectors, static_vector, unit_rows
from memsync_pipeline.text.reader import Reader

SHORTLIST, FINALISTS = 16, 10
"""Of each kind for the static model, and in all for the reader."""
CLOSELY_READ, CLOSE_WORDS = 20, 40
CLOSE_WEIGHT = 0.7
UNRELATED, TRUE = 0.12, 0.32
"""The similarity of a memory to a title that says nothing of it, and to one that names its subject."""
OUTDONE = (0.08, 0.28)
"""A title becomes untrue of a memory as another is this much nearer: a credit score is no credit limit."""
NEARNESS, CONTRAST = 2.0, 0.5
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


def english_candidates(own: TitleSample, others: TitleSample, earlier: str, reader: Reader | None) -> list[Candidate]:
    """`others` are memories of the same scope that are not in the group. The `earlier` title stays in the running."""
    options = _general_names(own, others, earlier, is_checked=bool(reader))
    keys = {option.key for option in options}
    options += [option for option in _phrases(own) if option.key not in keys]
    if not options:
        return []
    vectors = np.array([option.vector for option in options])
    inside, outside = own.vectors @ vectors.T, usual(others.vectors) @ vectors.T
    found = _scored(options, own, others, inside, outside)
    if reader is None:
        return found

    finalists = sorted(range(len(found)), key=lambda n: (options[n].key != key_of(earlier), -found[n].score))[
        :FINALISTS
    ]
    options, inside, outside = [options[n] for n in finalists], inside[:, finalists], outside[finalists]
    vectors = np.array([_close_meaning(reader.embed, option.title, option.number) for option in options])
    # Memories that were not read closely are taken to differ from the static view as the others do.
    read, close = _read_closely(reader, own, vectors)
    change = np.tile((close - inside[read]).mean(axis=0), (len(inside), 1))
    change[read] = close - inside[read]
    outside += CLOSE_WEIGHT * (usual(_read_closely(reader, others, vectors)[1]) - outside)
    return _scored(options, own, others, inside + CLOSE_WEIGHT * change, outside)


def _scored(
    options: Sequence[Option], own: TitleSample, others: TitleSample, inside: Vectors, outside: Vectors
) -> list[Candidate]:
    """`inside` is each memory's similarity to each option, and `outside` that of the usual other memory."""
    keys, numbers = [option.key for option in options], np.array([option.number for option in options])
    said, is_name = own.says(keys), numbers != PHRASE
    behind = inside.max(axis=1, keepdims=True) - inside
    meant = np.minimum((inside - UNRELATED) / (TRUE - UNRELATED), (OUTDONE[1] - behind) / (OUTDONE[1] - OUTDONE[0]))
    uses = own.corpus.stems[1][own.rows[:, None], numbers]
    covers = np.maximum(said, meant.clip(0, 1) * np.where(is_name, 0.6 + 0.4 * uses, 0.6))
    # An area is true of whatever one of its subjects is.
    area_of, columns = general_names().area_of, {option.number: n for n, option in enumerate(options)}
    for number, column in columns.items():
        if number != PHRASE and (area := columns.get(area_of[number], column)) != column:
            covers[:, area] = np.maximum(covers[:, area], 0.9 * covers[:, column])
    fits = covers.sum(axis=0) / len(covers)
    scores = NEARNESS * (inside.sum(axis=0) / len(inside) - CONTRAST * outside) + fits
    scores -= CONTRAST * usual(others.says(keys))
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


def _read_closely(reader: Reader, group: TitleSample, titles: Vectors) -> tuple[list[int], Vectors]:
    """The places of evenly spread memories, and the similarity of each to each title."""
    count = min(len(group.texts), CLOSELY_READ)
    places = [number * len(group.texts) // count for number in range(count)]
    texts = [group.texts[place] for place in places]
    for text in texts:
        if text.meaning is None:
            text.meaning = reader.embed([" ".join(text.text.split()[:CLOSE_WORDS]) or "."])[0]
    return places, np.reshape([text.meaning for text in texts], (count, titles.shape[1])) @ titles.T


@lru_cache(maxsize=1 << 12)
def _close_meaning(embed: Callable[[list[str]], Vectors], title: str, number: int) -> Vectors:
    texts = [title] if number == PHRASE else [title, general_names().glosses[number]]
    return np.asarray(unit_rows(embed(texts).sum(axis=0, keepdims=True))[0])


@lru_cache(maxsize=1 << 14)
def meaning(title: str) -> tuple[Vectors, float]:
    """Its unit vector by the static model, and how much it says."""
    vector = static_vector(title)
    weight = float(np.sqrt(vector @ vector))
    return vector / max(weight, 1e-9), weight


def _phrases(own: TitleSample) -> list[Option]:
    found = []
    for phrase in commonest(own.texts, "en", SHORTLIST):
        if (saying := int(own.corpus.saying(phrase.key)[own.rows].sum())) >= MIN_SAID * len(own.texts):
            title = in_prose(phrase, own.texts)
            vector, weight = meaning(title)
            # The reader marks a noun in most of its uses, and a verb or a person's name only by mistake.
            prior = _form(title, weight) + 0.6 * (min(2 * len(phrase.texts) / saying, 1) - 1)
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


def _general_names(own: TitleSample, others: TitleSample, earlier: str, *, is_checked: bool) -> list[Option]:
    """`is_checked` if the reader will look them over, so that they need not share words with the group."""
    names = general_names()
    centre = unit_rows(own.vectors.mean(axis=0, keepdims=True) - CONTRAST * usual(others.vectors))[0]
    nearest = np.argpartition(-(names.vectors @ centre), (3, SHORTLIST))[:SHORTLIST].tolist()
    nearest += [names.area_of[number] for number in nearest[:3]]
    uses = own.corpus.stems[0][own.rows].sum(axis=0) / len(own.rows)
    # One shared word proves nothing: an ORM's "relationship" is not a romantic one.
    breadth = names.gloss_stems @ (uses >= 0.1)
    chosen = {n for n in nearest if breadth[n] >= 2 - is_checked or uses[names.stems[n]].min() >= MIN_SAID}
    found = []
    for number in sorted(chosen | {names.numbers.get(key_of(earlier), PHRASE)} - {PHRASE}):
        # And each word of a name makes a claim: not all baggage is lost.
        support = np.maximum(uses[names.stems[number]], names.word_vectors[number] @ centre).min() / 0.3
        title = names.titles[number]
        doubt = 1 - min(max(float(support), 0), 1)
        prior = -0.06 * (" " not in title) - (0.06 + 0.15 * doubt if names.area_of[number] == number else 0.3 * doubt)
        found.append(Option(title, key_of(title), names.vectors[number], number, prior))
    return found
