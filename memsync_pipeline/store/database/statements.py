"""Run statements straight on the database's driver.

Through SQLAlchemy, a search on SQLite takes 44% more CPU time, and a read of a dirty snapshot 26% more.
"""

import re
import sqlite3
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, Self

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")


def run_on_sqlite(connection: sqlite3.Connection, sql: str, params: Mapping[str, Any]) -> "Result":
    cursor = connection.execute(*_positional(sql, params))
    return Result(cursor, tuple(map(itemgetter(0), cursor.description or ())))


def run_on_postgresql(connection: Any, sql: str, params: Mapping[str, Any]) -> "Result":
    from psycopg import RawCursor

    text, names = _numbered(sql, tuple(name for name, value in params.items() if isinstance(value, list)))
    cursor: Any = RawCursor(connection).execute(text, [params[name] for name in names])
    reply = cursor.pgresult  # `description` would look up each column's type
    return Result(cursor, tuple(reply.fname(index).decode() for index in range(reply.nfields)))


class Result:
    """Rows are named tuples."""

    def __init__(self, cursor: Any, names: tuple[str, ...]) -> None:
        self._cursor, self._names = cursor, names

    @property
    def rowcount(self) -> int:
        return int(self._cursor.rowcount)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.close()

    def keys(self) -> tuple[str, ...]:
        return self._names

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
            return (self._cursor.fetchone() or (None,))[0]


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


@lru_cache(maxsize=1024)
def _numbered(sql: str, lists: tuple[str, ...]) -> tuple[bytes, list[str]]:
    # An array is one parameter of any length and, unlike an expanded list, keeps its type when empty.
    for name in lists:
        sql = sql.replace(f"NOT IN :{name}", f"<> ALL(:{name})").replace(f"IN :{name}", f"= ANY(:{name})")
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", sql).encode(), names
