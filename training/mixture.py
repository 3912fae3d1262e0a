"""Which rows the models learn from, and in what proportions."""

import random
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from training.borrowed import borrowed_sentences
from training.examples import DATA, Pair, Sentence, is_held_back, read_pairs, read_sentences
from training.groups import drawn_pairs

BORROWED = {"reviews": 1500, "stressors": 600, "pros_cons": 800, "goemotions": 500}
"""Rows of each public set in one epoch. Each epoch takes others."""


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
    def __init__(self, data: Path) -> None:
        sentences, pairs = _sentences("sentences"), _pairs("pairs")
        self.held_sentences = [row for row in sentences if is_held_back(row.text)]
        self.held_pairs = [pair for pair in pairs if is_held_back(pair.earlier)]
        self._sentences = [row for row in sentences if not is_held_back(row.text)]
        self._pairs = [pair for pair in pairs if not is_held_back(pair.earlier)]
        self._partial = [
            replace(row, labels={label: row.labels[label] for label in ("risk", "promotional")}, subjects=None)
            for row in _sentences("partial")
        ]
        self._borrowed = borrowed_sentences(data)

    def epoch(self, number: int, *, added: Sequence[str], drawn: int, turns: int = 1) -> list[Sentence | Pair]:
        """Our rows, with those of the `added` folders; `turns` of the public ones; and `drawn` pairs from groups."""
        chance = random.Random(number)
        rows: list[Sentence | Pair] = [*self._sentences, *self._partial[number % 2 :: 2], *self._borrowed["labelled"]]
        for name, count in BORROWED.items():
            pool = self._borrowed[name]
            rows += [pool[(number * count + place) % len(pool)] for place in range(min(count * turns, len(pool)))]
        rows += [_either_way(pair, chance) for pair in self._pairs]
        rows += drawn_pairs([file for folder in {".", *added} for file in _files(f"{folder}/groups")], drawn, chance)
        for folder in added:
            rows += [*_sentences(f"{folder}/sentences"), *_pairs(f"{folder}/pairs")]
        return rows
