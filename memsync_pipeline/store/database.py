"""Transactions and locks on SQLite or PostgreSQL. All SQL outside the migrations runs on both."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache, partial
from typing import Any

import sqlalchemy as sa

from memsync_pipeline.errors import InvalidSettings, StoreError
from memsync_pipeline.settings import Settings
from memsync_pipeline.store.sqlite_statements import SqliteResult

STORE_FILE = "store.sqlite"
BUSY_SECONDS = 120
MAX_LIST = 10_000
"""The longest list that one statement should bind; the databases refuse about three times that."""

_LOCK_FILES = 64
_STORE_FAULTS = (sa.exc.DatabaseError, sa.exc.OperationalError, sqlite3.DatabaseError, sqlite3.OperationalError)

Row = sa.Row[*tuple[Any, ...]]


@lru_cache(maxsize=1024)
def _postgresql_statement(sql: str, lists: tuple[str, ...]) -> sa.TextClause:
    # An array is one parameter of any length and, unlike an expanded list, keeps its type when empty.
    for name in lists:
        sql = sql.replace(f"NOT IN :{name}", f"<> ALL(:{name})").replace(f"IN :{name}", f"= ANY(:{name})")
    return sa.text(sql)


class Db:
    """One open transaction. Parameters are written `:name`, and a list expands after `IN`."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.is_sqlite = connection.dialect.name == "sqlite"
        self._driver: Any = connection.connection.driver_connection

    def run(self, sql: str, /, **params: Any) -> sa.CursorResult[*tuple[Any, ...]] | SqliteResult:
        if self.is_sqlite:
            return SqliteResult(self._driver, sql, params)
        lists = tuple(name for name, value in params.items() if isinstance(value, list))
        return self.connection.execute(_postgresql_statement(sql, lists), params)

    def all(self, sql: str, /, **params: Any) -> Sequence[Row]:
        return self.run(sql, **params).all()

    def first(self, sql: str, /, **params: Any) -> Row | None:
        return self.run(sql, **params).first()

    def value(self, sql: str, /, **params: Any) -> Any:
        return self.run(sql, **params).scalar()

    def column(self, sql: str, /, **params: Any) -> list[Any]:
        return list(self.run(sql, **params).scalars())

    def many(self, sql: str, rows: Iterable[tuple[Any, ...]]) -> None:
        """Run a statement with `?` placeholders once for each row."""
        if not (batch := list(rows)):
            return
        if self.is_sqlite:
            self._driver.executemany(sql, batch)
        else:
            self.connection.exec_driver_sql(sql.replace("?", "%s"), batch)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> None:
        if self.is_sqlite:
            self.many(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)
            return
        with self._driver.cursor() as cursor, cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    @contextmanager
    def staged(self, table: str, columns: Mapping[str, str], rows: Iterable[tuple[Any, ...]]) -> Iterator[None]:
        """Hold `rows` in a temporary table, for set-based statements. A name must always come with the same columns."""
        definition = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        self.run(f"CREATE TEMPORARY TABLE IF NOT EXISTS {table} ({definition})")
        self.insert(table, list(columns), rows)
        if not self.is_sqlite:
            self.run(f"ANALYZE {table}")
        yield
        self.run(f"DELETE FROM {table}" if self.is_sqlite else f"TRUNCATE {table}")


class Database:
    """A pool of connections, safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.is_sqlite = settings.database_url is None
        self.engine = _create_engine(settings)

    def read(self) -> AbstractContextManager[Db]:
        """A transaction that sees one state of the store throughout and blocks nobody."""
        return self._transaction("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def write(self) -> AbstractContextManager[Db]:
        """A transaction that commits when the block ends. Keep it short: SQLite has one writer at a time."""
        return self._transaction("BEGIN IMMEDIATE" if self.is_sqlite else None)

    @contextmanager
    def _transaction(self, opening: str | None) -> Iterator[Db]:
        with self._explained(), self.engine.begin() as connection:
            db = Db(connection)
            if opening:
                db.run(opening)
            yield db

    @contextmanager
    def lock(self, family: str, name: str = "") -> Iterator[None]:
        """Exclude other threads, processes and machines; a killed holder frees it.

        Take it outside any transaction, and never two of one family at once: names may share a lock.
        """
        number = int.from_bytes(hashlib.blake2b(f"{family}:{name}".encode(), digest_size=7).digest())
        if self.is_sqlite:
            from filelock import FileLock  # a clean read takes no lock, and need not wait for this import

            path = self.settings.home / "locks" / f"{family}-{number % _LOCK_FILES}"
            with FileLock(path).acquire(poll_interval=0.005):
                yield
        else:
            with self.write() as db:
                db.run("SELECT pg_advisory_xact_lock(:number)", number=number)
                yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
            if type(error) not in _STORE_FAULTS:
                raise
            reason = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(
                f"The store at {self.engine.url.render_as_string()} failed: {reason}. "
                "Check that it is reachable, writable and has disk space, then run the command again."
            ) from None

    def close(self) -> None:
        self.engine.dispose()


def _create_engine(settings: Settings) -> sa.Engine:
    # Parameters hold memory text, which must stay out of errors and logs.
    options: dict[str, Any] = {"hide_parameters": True, "max_overflow": -1, "pool_size": 8, "pool_use_lifo": True}
    if settings.database_url is None:
        url = sa.URL.create("sqlite", database=os.fspath(settings.home / STORE_FILE))
        engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS, "cached_statements": 400}, **options)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    if not settings.database_url.get_secret_value().startswith(("postgres://", "postgresql://", "postgresql+")):
        raise InvalidSettings("database_url must start with postgresql://. Unset it to use SQLite.")
    try:
        url = sa.make_url(settings.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
        return sa.create_engine(url, pool_pre_ping=True, **options)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidSettings("database_url is malformed. Write postgresql://user:password@host:port/name.") from None
    except ImportError:
        raise InvalidSettings("database_url needs the PostgreSQL driver. Install the `postgres` extra.") from None


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `read` and `write` say how a transaction begins
    # Plain SQL can store text that is not UTF-8, and the driver's error would quote it.
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    connection.execute("PRAGMA cache_size = -65536")
    connection.execute("PRAGMA temp_store = MEMORY")  # keeps memory text out of temporary files
