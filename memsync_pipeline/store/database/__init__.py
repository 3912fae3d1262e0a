"""Transactions and locks on SQLite or PostgreSQL. All SQL outside the migrations runs on both."""

import hashlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from memsync_pipeline.errors import StoreError
from memsync_pipeline.settings import Settings
from memsync_pipeline.store.database.engines import BUSY_SECONDS as BUSY_SECONDS
from memsync_pipeline.store.database.engines import STORE_FILE as STORE_FILE
from memsync_pipeline.store.database.engines import create_engine
from memsync_pipeline.store.database.statements import Result, run_on_postgresql, run_on_sqlite

MAX_LIST = 10_000
"""The longest list that one statement should bind; the databases refuse about three times that."""

_LOCK_FILES = 64
_NO_JIT = "SET LOCAL jit = off"
"""Compiling one statement of a load took the server as long as all the rest of it."""
_POOLED_LOCKERS = threading.Semaphore(4)
_holds_a_lock = ContextVar("holds_a_lock", default=False)
_ADVICE: dict[str | None, str] = {  # by PostgreSQL's error code
    "42501": "The role must own the store's tables, with CREATE on their schema and TEMPORARY on the database",
    "3F000": "Create a schema for the store, and put it on the role's search_path",
    "25006": "Name the primary server, not a read-only replica",
    "42P07": "Give the store a database or schema of its own",
}

Row = sa.Row[*tuple[Any, ...]]


class Db:
    """One open transaction. Parameters are written `:name`, and a list expands after `IN`."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.is_sqlite = connection.dialect.name == "sqlite"
        self.greatest = "max" if self.is_sqlite else "greatest"
        self._driver: Any = connection.connection.driver_connection

    def run(self, sql: str, /, **params: Any) -> Result:
        return (run_on_sqlite if self.is_sqlite else run_on_postgresql)(self._driver, sql, params)

    def all(self, sql: str, /, **params: Any) -> Sequence[Row]:
        return self.run(sql, **params).all()

    def first(self, sql: str, /, **params: Any) -> Row | None:
        row: Row | None = self.run(sql, **params).first()
        return row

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
        elif len(batch) == 1:  # `executemany` would set up a pipeline
            self._driver.execute(sql.replace("?", "%s"), batch[0])
        else:
            self._driver.cursor().executemany(sql.replace("?", "%s"), batch)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> None:
        if self.is_sqlite:
            self.many(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)
        elif batch := list(rows):
            with self._driver.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
                for row in batch:
                    copy.write_row(row)

    def locking(self, strength: str) -> str:
        """The end of a query that locks its rows. SQLite has one writer at a time, and needs none."""
        return "" if self.is_sqlite else f" FOR {strength}"

    def lock_tables(self, *tables: str) -> None:
        """Keep other writers out of them until this transaction ends."""
        if not self.is_sqlite:
            self.run(f"LOCK TABLE {', '.join(tables)} IN SHARE ROW EXCLUSIVE MODE")

    def joined(self, column: str, *, order: str) -> str:
        """An aggregate of the values, with commas between. SQLite takes them in the order of the index it reads."""
        if self.is_sqlite:
            return f"group_concat({column})"
        return f"string_agg(CAST({column} AS TEXT), ',' ORDER BY {order})"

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
        self.is_remote = not self.is_sqlite
        self.product = "SQLite" if self.is_sqlite else "PostgreSQL"
        self.is_pooled = False
        """A pooler stands before the server. Known from the first transaction on."""
        self.engine = create_engine(settings)

    @property
    def address(self) -> str:
        """Without the password."""
        url = self.engine.url.difference_update_query(["password"])
        return url.set(drivername=url.get_backend_name()).render_as_string()

    def read(self) -> AbstractContextManager[Db]:
        """A transaction that sees one state of the store throughout and blocks nobody."""
        return self._transaction(
            "BEGIN" if self.is_sqlite else f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {_NO_JIT}"
        )

    def write(self) -> AbstractContextManager[Db]:
        """A transaction that commits when the block ends. Keep it short: SQLite has one writer at a time."""
        return self._transaction("BEGIN IMMEDIATE" if self.is_sqlite else _NO_JIT)

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Db]:
        with self._explained(), self.engine.begin() as connection:
            self.is_pooled = connection.info.get("pooled", False)
            db = Db(connection)
            db.run(opening)
            yield db

    @contextmanager
    def lock(self, family: str, name: str = "") -> Iterator[None]:
        """Exclude other threads, processes and machines; a killed holder frees it.

        Take it outside any transaction, and never two of one family at once: names may share a lock.
        """
        number = int.from_bytes(hashlib.blake2b(f"{family}:{name}".encode(), digest_size=7).digest())
        if self.is_sqlite:
            path = self.settings.home / "locks" / f"{family}-{number % _LOCK_FILES}"
            with FileLock(path).acquire(poll_interval=0.005):
                yield
        else:
            with self._turn_to_lock(), self.write() as db:
                # Held by an idle transaction, since a pooler keeps no session. The server must not time it out.
                db.run("SET LOCAL idle_in_transaction_session_timeout = 0")
                db.run("SELECT pg_advisory_xact_lock(:number)", number=number)
                yield

    @contextmanager
    def _turn_to_lock(self) -> Iterator[None]:
        """Each lock keeps a connection, so many threads could take all of a pooler's and leave the holders none."""
        with _POOLED_LOCKERS if self.is_pooled and not _holds_a_lock.get() else nullcontext():
            before = _holds_a_lock.set(True)
            try:
                yield
            finally:
                _holds_a_lock.reset(before)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the faults of the database and its set-up into our error. Those of a statement stay as they are."""
        driver = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (sa.exc.DBAPIError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            advice = _ADVICE.get(getattr(cause, "sqlstate", None))
            if not (advice or isinstance(cause, driver.OperationalError) or type(cause) is driver.DatabaseError):
                raise
            reason = str(cause).partition("\n")[0].rstrip(".")
            advice = advice or "Check that it is reachable, writable and has disk space"
            raise StoreError(
                f"The store at {self.address} failed: {reason}. {advice}, then run the command again."
            ) from None

    def close(self) -> None:
        self.engine.dispose()
