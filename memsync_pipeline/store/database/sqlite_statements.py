"""Run statements straight on SQLite's driver. Most take microseconds, several times less than SQLAlchemy adds."""

import re
import sqlite3
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, Self

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")
_PADDED_UP_TO = 8192


class SqliteResult:
    """The part of SQLAlchemy's result that the store uses."""

    def __init__(self, connection: sqlite3.Connection, sql: str, params: Mapping[str, Any]) -> None:
        self._statement = _positional(sql, params)
        self._cursor = connection.execute(*self._statement)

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
        return list(map(_row_maker(self.keys()), self._fetch_all()))

    def scalars(self) -> Iterable[Any]:
        return map(itemgetter(0), self._fetch_all())

    def first(self) -> Any:
        with self:
            return next(iter(self), None)

    def one(self) -> Any:
        (row,) = self
        return row

    def scalar(self) -> Any:
        with self:
            return next(self._cursor, (None,))[0]

    def _fetch_all(self) -> list[tuple[Any, ...]]:
        """The driver's strict decoding is much the fastest, and a query can be run again if a text is not UTF-8."""
        if self._statement[0].startswith("SELECT"):
            connection = self._cursor.connection
            lenient, connection.text_factory = connection.text_factory, str
            try:
                with suppress(sqlite3.OperationalError):
                    return self._cursor.fetchall()
            finally:
                connection.text_factory = lenient
            self._cursor.execute(*self._statement)
        return self._cursor.fetchall()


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
            padded = _padded(value)
            values += padded
            text += f"({('?,' * len(padded))[:-1]}){following}"
        else:
            values.append(value)
            text += f"?{following}"
    return text, values


def _padded(items: list[Any]) -> list[Any]:
    """To a power of two, which `IN` cannot tell, so that the driver finds the statement already prepared."""
    if not 2 < len(items) < _PADDED_UP_TO:
        return items
    return items + items[-1:] * ((1 << (len(items) - 1).bit_length()) - len(items))
