"""Counts how often a sample uses the words of a phrase."""

from collections import Counter
from itertools import chain, compress
from operator import eq

BREAK = "|"
"""Stands between two texts, so that no phrase spans them."""


class Usage:
    def __init__(self, stems: dict[int, list[str]]) -> None:
        """From each topic's stems in order."""
        self._sequences = {topic: f" {' '.join(own)} " for topic, own in stems.items()}
        self._everything = "".join(self._sequences.values())
        ordered = [*chain.from_iterable(stems.values())]
        self._counts = dict(Counter(ordered))
        for stem in compress(ordered, map(eq, ordered, ordered[1:])):
            self._counts.pop(stem, None)  # "Bye bye" is one use, as a search counts it.

    def count(self, key: str) -> int:
        count = self._counts.get(key)
        if count is None:
            count = self._counts[key] = self._everything.count(f" {key} ")
        return count

    def sequence(self, topic_id: int) -> str:
        """The topic's stems in order, so that a phrase's key can be sought in it between two spaces."""
        return self._sequences.get(topic_id, "")
