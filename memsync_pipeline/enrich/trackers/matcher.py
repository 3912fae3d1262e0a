"""Fit a question to a tenant's memories, without labels. Arrays in, arrays out.

The question's vector is moved toward the memories that answer it best (pseudo-relevance feedback), and the cut-off is
put part of the way from an ordinary memory's score to theirs. Examples and verdicts move both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.text.embedders import Vectors, unit_rows

Scores = NDArray[np.float64]

SEEDS = 15
ROUNDS = 3
SEED_WEIGHT = 2.0
TRUST = 0.3, 0.55
"""How like the question the best memories are where they are only the least unrelated, and where they answer it."""
LEAST_LIKENESS = 0.25
"""A memory that is less like it, and like no example, loses score, however much it resembles the seeds."""
SEED_RANGE = 0.6
CUT_RANGE = 0.43
"""Parts of the way from the median score to the best."""
LOWEST_CUT = 0.27
UNSEEDED_CUT = 0.4
SENTENCE_WEIGHT = 0.5
"""Of a memory's best sentence, against all of it."""
PRIOR_MEMORIES = 50
"""What a few memories have in common may be the very thing asked about, so little of it is subtracted."""
WRONG_WEIGHT = 0.25
CUT_PER_VERDICT = 0.05
"""How far the cut-off moves to get one more verdict right."""


class SentenceVectors:
    """The vectors of each memory's sentences."""

    def __init__(self, each: Sequence[Vectors]) -> None:
        lengths = np.array([len(own) for own in each])
        self._sentences = np.concatenate(each)
        self._owners = np.repeat(np.arange(len(each)), lengths)
        self._starts = np.cumsum(lengths) - lengths
        self.wholes = unit_rows(np.add.reduceat(self._sentences, self._starts))

    def facing(self, direction: Vectors) -> tuple[Vectors, NDArray[np.intp]]:
        """A vector for each memory that leans to its sentence nearest `direction`, and that sentence's number."""
        best = np.lexsort((-_dot(self._sentences, direction), self._owners))[self._starts]
        leaning = SENTENCE_WEIGHT * self._sentences[best] + (1 - SENTENCE_WEIGHT) * self.wholes
        return unit_rows(leaning), best - self._starts


class Matcher(NamedTuple):
    centre: Vectors
    """What all of the tenant's memories have in common."""
    asked: Vectors
    """The question, and what is known to answer it."""
    direction: Vectors
    right: Vectors
    wrong: Vectors
    cutoff: float

    def score(self, memories: SentenceVectors) -> tuple[Scores, NDArray[np.intp]]:
        """From 0 to 1, whatever else is in `memories`; and the number of each one's best sentence."""
        vectors, sentences = memories.facing(self.direction)
        return self._scores(vectors), sentences

    def _scores(self, vectors: Vectors) -> Scores:
        centred = unit_rows(vectors - self.centre)
        scores = _dot(centred, self.direction) - np.maximum(LEAST_LIKENESS - _nearest(vectors, self.asked), 0)
        if len(self.wrong):
            # Being nearer to a counter-example than to anything right counts against it.
            scores -= np.maximum(_nearest(centred, self.wrong) - np.maximum(scores, _nearest(centred, self.right)), 0)
        if len(self.right):
            # An example may be of a second way to say it, far from the first.
            scores = np.maximum(scores, 2 * _nearest(centred, self.right) - 1)
        return scores.clip(0, 1).round(3)


def fit(question: Vectors, right: Vectors, wrong: Vectors, memories: SentenceVectors, ordinary: int) -> Matcher:
    """The first `ordinary` memories are a plain sample of the tenant's; any others were shortlisted."""
    centre = memories.wholes[:ordinary].sum(axis=0) / np.float32(ordinary + PRIOR_MEMORIES)
    start = _unit(question + _pull(right))
    asked = np.vstack([question, start, right])
    likeness = _nearest(memories.facing(start)[0], asked)
    best = likeness[_best(likeness)[: 1 + min(2, ordinary // PRIOR_MEMORIES)]].mean()
    trust = float(np.interp(best, TRUST, (0, 1)))
    start = _unit(start - centre * (start @ centre) / (centre @ centre + 1 / PRIOR_MEMORIES))
    right, wrong = unit_rows(right - centre), unit_rows(wrong - centre)
    matcher = Matcher(centre, asked, start, right, wrong, UNSEEDED_CUT)
    for _ in range(ROUNDS):
        vectors = memories.facing(matcher.direction)[0]
        scores = matcher._scores(vectors)
        seeds = _best(scores)
        seeds = seeds[scores[seeds] >= _between(scores, ordinary, scores[seeds[0]], SEED_RANGE)]
        toward = trust * SEED_WEIGHT * _pull(np.vstack([unit_rows(vectors[seeds] - centre), right]))
        matcher = matcher._replace(direction=_unit(start + toward - WRONG_WEIGHT * _pull(wrong)))
    scores = matcher.score(memories)[0]
    cutoff = max(LOWEST_CUT, _between(scores, ordinary, scores[_best(scores)[:5]].mean(), CUT_RANGE))
    cutoff = trust * cutoff + (1 - trust) * UNSEEDED_CUT
    cutoff = _agreeing(cutoff, _dot(right, matcher.direction), _dot(wrong, matcher.direction))
    return matcher._replace(cutoff=round(cutoff, 3))


def _best(scores: Scores) -> NDArray[np.intp]:
    """Equal scores count once: a sentence that many users wrote is no better a seed for that."""
    return np.unique(-scores, return_index=True)[1][:SEEDS]


def _between(scores: Scores, ordinary: int, best: float, part: float) -> float:
    usual = min(best, np.median(scores[:ordinary]) * ordinary / (ordinary + PRIOR_MEMORIES))
    return float(usual + part * (best - usual))


def _agreeing(cutoff: float, right: Scores, wrong: Scores) -> float:
    """The nearby cut-off that best agrees with the verdicts."""
    choices = (cutoff + np.linspace(-0.15, 0.15, 31)).clip(LOWEST_CUT)
    errors = (right[:, None] < choices).sum(axis=0) + (wrong[:, None] >= choices).sum(axis=0)
    return float(choices[np.argmin(errors + np.abs(choices - cutoff) / CUT_PER_VERDICT)])


def _pull(vectors: Vectors) -> Vectors:
    """Their common direction, the longer the more of them there are."""
    return _unit(vectors.sum(axis=0)) * np.float32(len(vectors) / (len(vectors) + 1))


def _unit(vector: Vectors) -> Vectors:
    return np.asarray(unit_rows(vector[None])[0])


def _dot(vectors: Vectors, other: Vectors) -> Scores:
    # Not a matrix product, whose rounding depends on how many rows there are.
    return np.asarray(np.einsum("ij,j->i", vectors, other), np.float64)


def _nearest(vectors: Vectors, others: Vectors) -> Scores:
    return np.asarray(np.max([np.zeros(len(vectors)), *(_dot(vectors, other) for other in others)], axis=0))
