"""Which rows the models learn from, and in what proportions."""

import random
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from training.borrowed import borrowed_sentences
from training.examples import DATA, Pair, Sentence, is_held_back, read_pairs, read_sentences
from training.groups import drawn_pairs
from training.timelines import read_timelines, timeline_pairs

BORROWED = {"reviews": 1300, "stressors": 450, "pros_cons": 1100, "goemotions": 400}
"""Rows of each public set in one epoch. Each epoch takes others."""
DRAWN = 2000
"""Pairs from groups in one epoch."""
NEIGHBOURS = {"unrelated": 2800, "replaces": 1100, "resolves": 300, "same": 400, "conflicts": 100}
"""Pairs from timelines in one epoch."""


def _files(folder: str) -> list[Path]:
    return list((DATA / folder).rglob("*.txt"))


def _sentences(folder: str) -> list[Sentence]:
    """In an order that does not depend on how they are filed."""
    return sorted(read_sentences(_files(folder)), key=attrgetter("text"))


def _pairs(folder: str) -> list[Pair]:
    return sorted(read_pairs(_files(folder)), key=attrgetter("earlier", "later"))


def _either_way(pair: Pair, chance: random.Random) -> Pair:
    turn = pair.relation in ("same", "conflicts") and chance.random() < 0.3
    return replace(pair, earlier=pair.later, later=pair.earlier) if turn else pair


class Mixture:
    def __init__(self, data: Path, embed: Callable[[list[str]], np.ndarray]) -> None:
        """`embed` finds the neighbours in a timeline."""
        sentences, pairs = _sentences("sentences"), _pairs("pairs")
        timelines = read_timelines(_files("timelines"))
        self.held_timelines = [timeline for timeline in timelines if is_held_back(timeline.name, one_in=8)]
        self.held_sentences = [row for row in sentences if is_held_back(row.text)]
        self.held_sentences += [row for timeline in self.held_timelines for row in timeline.rows]
        self.held_pairs = [pair for pair in pairs if is_held_back(pair.earlier)]
        self.held_neighbours = [pair for timeline in self.held_timelines for pair in timeline_pairs(timeline, embed)]
        self._sentences = [row for row in sentences if not is_held_back(row.text)]
        self._pairs = [pair for pair in pairs if not is_held_back(pair.earlier)]
        timelines = [timeline for timeline in timelines if timeline not in self.held_timelines]
        self._sentences += [row for timeline in timelines for row in timeline.rows]
        self._neighbours = [pair for timeline in timelines for pair in timeline_pairs(timeline, embed)]
        self._partial = [
            replace(row, labels={label: row.labels[label] for label in ("risk", "promotional")}, subjects=None)
            for row in _sentences("partial")
        ]
        self._borrowed = borrowed_sentences(data)

    def epoch(self, number: int, turns: int = 1) -> list[Sentence | Pair]:
        """All our rows, and `turns` of each larger pool."""
        chance = random.Random(number)
        rows: list[Sentence | Pair] = [*self._sentences, *self._partial[number % 2 :: 2], *self._borrowed["labelled"]]
        for name, count in BORROWED.items():
            pool = self._borrowed[name]
            rows += [pool[(number * count + place) % len(pool)] for place in range(min(count * turns, len(pool)))]
        rows += [_either_way(pair, chance) for pair in self._pairs]
        rows += drawn_pairs(_files("groups"), DRAWN, chance)
        for relation, count in NEIGHBOURS.items():
            pairs = [pair for pair in self._neighbours if pair.relation == relation]
            rows += chance.sample(pairs, min(count * turns, len(pairs)))
        return rows
