"""The SQLite files of other memory stores."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.source import Numbered, Table

_QUERIES = {
    "history": "SELECT * FROM history ORDER BY rowid",
    "store": "SELECT * FROM store ORDER BY created_at, rowid",
}


def read_sqlite(path: Path) -> Table:
    return Table(str(path), _rows(path), "SQLite", "row")


def _rows(path: Path) -> Iterator[Numbered]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="replace")
            tables = {row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            query = next((query for table, query in _QUERIES.items() if table in tables), None)
            if query is None:
                raise InvalidInput(
                    f"{path} is a SQLite database, but neither Mem0's history nor a LangGraph store. "
                    "Add it to the `sources` setting with a query, and run `memsync pull`."
                )
            yield from enumerate(map(dict, database.execute(query)), 1)
    except sqlite3.Error as error:
        raise InvalidInput(f"Cannot read the SQLite database {path}: {error}. Copy it again.") from None
