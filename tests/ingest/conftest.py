import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memsync_pipeline.ingest.loading import IngestOptions, ingest_file


@pytest.fixture
def fixtures():
    return Path(__file__).parent / "fixtures"


@pytest.fixture
def save(tmp_path):
    """Write bytes, text, or a list of rows as JSON Lines."""

    def write(content, name="rows.jsonl"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def load(store, save):
    def run(content, name="rows.jsonl", **options):
        path = content if isinstance(content, Path) else save(content, name)
        return ingest_file(store, path, IngestOptions(**options))

    return run


@pytest.fixture
def query(store):
    """Rows as tuples, or as bare values if there is one column."""

    def run(sql):
        with store.read() as db:
            return [tuple(row) if len(row) > 1 else row[0] for row in db.all(sql)]

    return run


@pytest.fixture
def texts(query):
    return lambda: sorted(query("SELECT text FROM memories"))


@pytest.fixture
def database(fixtures, tmp_path):
    """A SQLite file rebuilt from one of the dumps among the fixtures."""

    def build(dump):
        path = tmp_path / f"{dump}.db"
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript((fixtures / f"{dump}.sql").read_text(encoding="utf-8"))
        return path

    return build
