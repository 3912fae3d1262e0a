"""Run a live source's query, read-only, and stream its rows."""

import sqlite3
from collections.abc import Generator
from datetime import timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.ingest.sql.cursor import Bound
from memsync_pipeline.settings.sources import SqlSource

_FETCH_ROWS = 1_000
_CONNECT_SECONDS = 30


def query_rows(label: str, source: SqlSource, home: Path, bound: Bound | None) -> Generator[dict[str, Any]]:
    engine = _engine(label, source, home)
    # The user's colons are not our parameters, and a closing comment must not swallow our bracket.
    inner = source.query.strip().rstrip(";").replace(":", r"\:")
    column = "pulled." + engine.dialect.identifier_preparer.quote_identifier(source.cursor).replace(":", r"\:")
    where, parameters = _condition(column, bound, engine.dialect.name)
    statement = sa.text(f"SELECT * FROM ({inner}\n) AS pulled {where} ORDER BY {column}")
    try:
        with engine.connect() as connection:
            if engine.dialect.name == "postgresql":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                connection.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
            result = connection.execution_options(yield_per=_FETCH_ROWS).execute(statement, parameters)
            if source.cursor not in result.keys():  # noqa: SIM118 - a result is no mapping
                raise InvalidSettings(f"The query of {label} has no column {source.cursor!r}. Correct `cursor`.")
            yield from map(dict, result.mappings())
    except sa.exc.DBAPIError as error:
        # The message about a bad value quotes it, and it may be memory text.
        reason = (
            type(error.orig).__name__ if isinstance(error, sa.exc.DataError) else str(error.orig).partition("\n")[0]
        )
        raise InvalidSettings(f"Cannot read {label}: {reason}. Check its `url`, `query` and `cursor`.") from None
    finally:
        engine.dispose()


def _condition(column: str, bound: Bound | None, dialect: str) -> tuple[str, dict[str, Any]]:
    if bound is None:
        return "", {}
    test, parameters = f"{column} >= :since", {"since": bound.value}
    if bound.type in ("time", "time as text") and (bound.type != "time" or dialect == "sqlite"):
        # Text sorts by its spelling and its zone, so only the day before is a safe bound for an index.
        test, parameters = f"{column} >= :day", {"day": (bound.value - timedelta(days=1)).date().isoformat()}
        if dialect == "sqlite":
            test += f" AND coalesce(julianday({column}) >= julianday(:since), TRUE)"
            parameters["since"] = bound.value.isoformat()
    # A column like `updated_at` is often null until the first edit.
    return f"WHERE ({test}) OR {column} IS NULL", parameters


def _engine(label: str, source: SqlSource, home: Path) -> sa.Engine:
    malformed = InvalidSettings(f"The `url` of {label} is malformed. Write postgresql://... or sqlite:///PATH.")
    options: dict[str, Any] = {"poolclass": sa.NullPool, "hide_parameters": True}
    try:
        url = sa.make_url(source.url.get_secret_value())
        if url.get_backend_name() in ("postgres", "postgresql"):
            url = url.set(
                drivername="postgresql+psycopg", query={"connect_timeout": str(_CONNECT_SECONDS), **url.query}
            )
            return sa.create_engine(url, **options)
    except (sa.exc.ArgumentError, ValueError):
        raise malformed from None
    except ImportError:
        raise InvalidSettings(f"The {label} needs the PostgreSQL driver. Install the `postgres` extra.") from None
    if url.get_backend_name() != "sqlite" or not url.database:
        raise malformed
    path = home / Path(url.database).expanduser()
    if not path.is_file():
        raise InvalidSettings(f"Cannot read {label}: there is no file {path}. An absolute path takes four slashes.")

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=_CONNECT_SECONDS)
        connection.text_factory = lambda data: data.decode(errors="replace")
        return connection

    return sa.create_engine("sqlite://", creator=connect, **options)
