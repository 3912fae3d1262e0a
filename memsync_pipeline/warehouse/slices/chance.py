"""Whether a subject's share differs between groups of memories by more than chance would give."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Cell(NamedTuple):
    """A subject in one group."""

    hits: int
    size: int
    users: int
    size_squares: int
    """The sum over the group's users of their memories, squared."""
    spread: float
    """The sum over them of their hits squared, divided by their memories."""


def chance_of(cells: Sequence[Cell], place: int) -> float:
    """The one-sided p of Fisher's test, for one group against the rest, on counts shrunk by the design effect."""
    effect = design_effect(cells)
    hits, size = cells[place].hits, cells[place].size
    other_hits, others = sum(cell.hits for cell in cells) - hits, sum(cell.size for cell in cells) - size
    return fisher(*(round(count / effect) for count in (hits, size - hits, other_hits, others - other_hits)))


def design_effect(cells: Sequence[Cell]) -> float:
    """How many memories are worth one independent one. A user's own resemble each other."""
    size, users = sum(cell.size for cell in cells), sum(cell.users for cell in cells)
    share = sum(cell.hits for cell in cells) / size
    if users in (len(cells), size) or share in (0, 1):
        return 1.0
    between_users = sum(cell.spread - cell.hits**2 / cell.size for cell in cells) / (users - len(cells))
    likeness = min(1.0, max(0.0, (between_users / (share * (1 - share)) - 1) / (size / users - 1)))
    return 1 + likeness * (sum(cell.size_squares for cell in cells) / size - 1)


def fisher(hits: int, misses: int, other_hits: int, other_misses: int) -> float:
    """The chance of at least this many hits. SciPy's test takes longer to import than a comparison takes."""
    if hits * other_misses <= misses * other_hits:
        return 1.0
    table = (hits, misses, other_hits, other_misses)
    margins = (hits + misses, other_hits + other_misses, hits + other_hits, misses + other_misses)
    term = math.exp(sum(math.lgamma(n + 1) for n in margins) - sum(math.lgamma(n + 1) for n in (*table, sum(table))))
    total = 0.0
    while term > total * 1e-9:
        total += term
        term *= misses * other_hits / ((hits + 1) * (other_misses + 1))
        hits, misses, other_hits, other_misses = hits + 1, misses - 1, other_hits - 1, other_misses + 1
    return min(1.0, total)
