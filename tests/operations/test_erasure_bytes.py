"""An erasure rewrites little, and still leaves none of the erased bytes in the store's file or in a Parquet file."""

import random
import sqlite3
from contextlib import closing

import duckdb
import pytest

from memsync_pipeline.operations.verification import verify
from memsync_pipeline.store.admin.scrubbing import scrub_sqlite
from tests.operations.planted import WORD, files_with, traces
from tests.operations.test_erasure import erase_now
from tests.pipeline.builders import everyday, memory

pytestmark = pytest.mark.first_pass


@pytest.fixture
def notes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "notes.sqlite", isolation_level=None)) as connection:
        connection.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;
            CREATE TABLE notes (id INTEGER PRIMARY KEY, owner TEXT, text TEXT); CREATE INDEX owners ON notes (owner)"""
        )
        yield connection


def is_left(notes, folder):
    notes.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return bool(files_with(folder, WORD))


def vacuums(notes):
    return notes.execute("PRAGMA schema_version").fetchone()


def test_the_copies_that_moved_rows_leave_are_zeroed_and_no_other_row_changes(notes, tmp_path):
    seeded = random.Random(0)
    for _ in range(6000):
        word = WORD if seeded.random() < 0.3 else "kept"
        text = f"{word} " * seeded.choice([1, 5, 30, 100, 1500])
        notes.execute("REPLACE INTO notes VALUES (?, ?, ?)", [seeded.randrange(4000), f"{seeded.random()}{word}", text])
    notes.execute("DELETE FROM notes WHERE owner LIKE ?", [f"%{WORD}"])
    before = notes.execute("SELECT * FROM notes").fetchall(), vacuums(notes)
    assert is_left(notes, tmp_path), "secure_delete alone would have done"

    scrub_sqlite(tmp_path / "notes.sqlite")

    assert not files_with(tmp_path, WORD)
    assert (notes.execute("SELECT * FROM notes").fetchall(), vacuums(notes)) == before
    assert notes.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize(
    ("deleted", "written"),
    [(3, 1), (450, 0), (5000, 0), (450, 4100)],
    ids=["a free block", "a trunk page", "free pages", "the end of a long row"],
)
def test_what_a_writer_without_secure_delete_leaves_goes_too(deleted, written, notes, tmp_path):
    notes.execute("PRAGMA secure_delete = OFF")
    notes.executemany("INSERT INTO notes VALUES (?, '', ?)", [(1, f"{WORD} " * deleted), (2, "kept")])
    notes.execute("DELETE FROM notes WHERE id = 1")
    notes.execute("INSERT INTO notes VALUES (3, '', ?)", ["x" * written])
    assert is_left(notes, tmp_path)

    scrub_sqlite(tmp_path / "notes.sqlite")

    assert not files_with(tmp_path, WORD)


def test_every_publish_loses_the_erased_user_and_files_without_replaced_rows_stay(engine, store, home):
    def publish(rows):
        engine.ingest(rows)
        engine.refresh()
        return max((home / "warehouse/publishes").iterdir())

    edge = {"target_id": "plan", "relation": "contradicts"}
    publish([*everyday(3, user=WORD), memory("plan", "We hire.", user="bo", meta={"decision": "Hire two"})])
    publish([memory("no", "We cannot afford it.", user=WORD, meta={"context_edges": [edge]})])
    others = {path: path.stat().st_ino for path in publish(everyday(3, tenant="globex")).glob("*.parquet")}
    publish([memory("m1", "Edited.", user=WORD)])
    assert WORD in repr(engine.snapshot("acme", "bo"))
    named = f"SELECT count(*) FROM insights WHERE user_id = '{WORD}' OR text LIKE '%{WORD}%'"

    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as analyst:
        assert analyst.sql(named).fetchall() > [(0,)]
        erase_now(store, "acme", WORD)
        assert analyst.sql(named).fetchall() == [(0,)]

    assert traces(store) == set()
    assert others == {path: path.stat().st_ino for path in others}
    assert verify(store) == []
