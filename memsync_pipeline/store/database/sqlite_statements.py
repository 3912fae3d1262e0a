"""Run statements straight on SQLite's driver.

Through SQLAlchemy, a search takes 44% more CPU time, and a read of a dirty snapshot 26% more.
"""

import re
import sqlite3
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, Self

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")


class SqliteResult:
    """The part of SQLAlchemy's result that the store uses."""

    def __init__(self, connection: sqlite3.Connection, sql: str, params: Mapping[str, Any]) -> None:
        self._cursor = connection.execute(*_positional(sql, params))

    @property
    def rowcount(self) -> int:
        return self._cursor.rowcount

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.close()

    def keys(self) -> tuple[str, ...]:
        return tuple(map(itemgetter(0), self._cursor.description or ()))

    def __iter__(self) -> Iterator[Any]:
        return map(_row_maker(self.keys()), self._cursor)

    def all(self) -> list[Any]:
        return list(map(_row_maker(self.keys()), self._cursor.fetchall()))

    def scalars(self) -> Iterable[Any]:
        return map(itemgetter(0), self._cursor.fetchall())

    def first(self) -> Any:
        with self:
            return next(iter(self), None)

    def one(self) -> Any:
        (row,) = self
        return row

    def scalar(self) -> Any:
        with self:
            return next(self._cursor, (None,))[0]


@lru_cache(maxsize=1024)
def _row_maker(names: tuple[str, ...]) -> Callable[[tuple[Any, ...]], Any]:
    return partial(tuple.__new__, namedtuple("Row", names, rename=True))


@lru_cache(maxsize=1024)
def _split(sql: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The text before the first parameter, then each parameter with the text after it."""
    opening, *rest = _PARAMETER.split(sql)
    return opening, tuple(zip(rest[::2], rest[1::2], strict=True))


def _positional(sql: str, params: Mapping[str, Any]) -> tuple[str, list[Any]]:
    text, rest = _split(sql)
    values: list[Any] = []
    for name, following in rest:
        value = params[name]
        if isinstance(value, list):
            values += value
            text += f"({('?,' * len(value))[:-1]}){following}"
        else:
            values.append(value)
            text += f"?{following}"
    return text, values
