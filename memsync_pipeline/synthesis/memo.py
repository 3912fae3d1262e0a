"""A bounded cache for work on single words."""

from collections.abc import Callable
from typing import TypeVar

_Value = TypeVar("_Value")


class WordMemo(dict[str, _Value]):
    """Starts afresh when it is full. A hit is a plain look-up, where `lru_cache` would also reorder its entries."""

    def __init__(self, compute: Callable[[str], _Value], limit: int = 50_000) -> None:
        self._compute, self._limit = compute, limit

    def __missing__(self, word: str) -> _Value:
        if len(self) >= self._limit:
            self.clear()
        value = self[word] = self._compute(word)
        return value
