"""Connect to SQLite or PostgreSQL, and refuse one that cannot hold a store before anything is written."""

import os
import sqlite3
from functools import partial
from typing import Any

import sqlalchemy as sa

from memsync_pipeline.errors import InvalidSettings, StoreError
from memsync_pipeline.settings import Settings

STORE_FILE = "store.sqlite"
BUSY_SECONDS = 120
OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""

# Parameters hold memory text, which must stay out of errors and logs.
_OPTIONS: dict[str, Any] = {"hide_parameters": True, "max_overflow": -1, "pool_size": 8, "pool_use_lifo": True}


def create_engine(settings: Settings) -> sa.Engine:
    if settings.database_url is None:
        return _sqlite(os.fspath(settings.home / STORE_FILE))
    return _postgresql(settings.database_url.get_secret_value())


def _sqlite(path: str) -> sa.Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs {'.'.join(map(str, OLDEST_SQLITE))} "
            "or later. Use a Python from uv or conda-forge, which bring their own, or set MEMSYNC_DATABASE_URL."
        )
    url = sa.URL.create("sqlite", database=path)
    engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS, "cached_statements": 400}, **_OPTIONS)
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `read` and `write` say how a transaction begins
    # Plain SQL can store text that is not UTF-8, and the driver's error would quote it.
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    connection.execute("PRAGMA cache_size = -65536")
    connection.execute("PRAGMA secure_delete = ON")  # or an erasure must rewrite the whole file
    connection.execute("PRAGMA temp_store = MEMORY")  # keeps memory text out of temporary files


def _postgresql(address: str) -> sa.Engine:
    if not address.startswith(("postgres://", "postgresql://", "postgresql+")):
        raise InvalidSettings("database_url must start with postgresql://. Unset it to use SQLite.")
    try:
        url = sa.make_url(address).set(drivername="postgresql+psycopg")
        engine = sa.create_engine(url, pool_pre_ping=True, connect_args={"client_encoding": "utf8"}, **_OPTIONS)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidSettings("database_url is malformed. Write postgresql://user:password@host:port/name.") from None
    except ImportError:
        raise InvalidSettings("database_url needs the PostgreSQL driver. Install the `postgres` extra.") from None
    sa.event.listen(engine, "connect", _configure_postgresql, insert=True)
    return engine


def _configure_postgresql(connection: Any, record: Any) -> None:
    process, encoding = connection.execute("SELECT pg_backend_pid(), current_setting('server_encoding')").fetchone()
    connection.rollback()
    if encoding != "UTF8":
        name = connection.info.dbname
        connection.close()
        raise StoreError(f"The database {name!r} has the encoding {encoding}. Create one with --encoding=UTF8.")
    # A pooler such as PgBouncer greets with a process id of its own, and may give each transaction another session.
    record.info["pooled"] = process != connection.info.backend_pid
    if record.info["pooled"]:
        connection.prepare_threshold = None
    else:
        # By default the server would take over two hours to free the locks of a machine that vanished.
        connection.execute("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10")
        connection.commit()
