"""Write the fixture that every later release must still open: `python -m tests.operations.first_format`.

It is a dump of a small SQLite store. Once the first format is released, never write it again: add a migration.
"""

import gzip
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.erasure import Subject, erase
from memsync_pipeline.store import open_store
from memsync_pipeline.store.keys import create_key
from tests.operations.planted import plant
from tests.pipeline.builders import forget

FIXTURE = Path(__file__).with_name("first_format.sql.gz")


def write_fixture():
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder) / "home", database_url=None) as store:
        plant(store, Path(folder))
        create_key(store, Scope("acme"), "fixture")
        erase(store, [Subject("acme-corp", "ana", "m0")], erase_previews=lambda settings: None)
        forget(store, "m7")  # left waiting, as a change may be when a store is upgraded
        with closing(sqlite3.connect(store.settings.home / "store.sqlite")) as connection:
            dump = "\n".join(connection.iterdump()).replace(str(Path(folder).resolve()), "/exports")
    FIXTURE.write_bytes(gzip.compress(dump.encode(), mtime=0))


def unpack_fixture(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "store.sqlite")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(gzip.decompress(FIXTURE.read_bytes()).decode())


if __name__ == "__main__":
    write_fixture()
