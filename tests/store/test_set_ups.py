"""Databases as people have them: old, locked down, in another encoding, or behind a pooler."""

import os
import sqlite3
import string
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from memsync_pipeline import Engine, Scope, StoreError
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.store import open_store

POSTGRES, PGBOUNCER = os.environ.get("MEMSYNC_TEST_POSTGRES"), os.environ.get("MEMSYNC_TEST_PGBOUNCER")


@pytest.fixture
def database(home):
    """Runs statements as the superuser, with a new {name}, and returns the URL of the database of that name."""
    if not POSTGRES:
        pytest.skip("run `make test-services`")
    import psycopg

    def make(*statements):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(POSTGRES, autocommit=True) as admin:
            for statement in statements:
                admin.execute(statement.format(name=name))
        return sa.make_url(POSTGRES).set(database=name)

    return make


@pytest.mark.sqlite_only
def test_an_old_sqlite_is_refused_before_anything_is_written(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))

    with pytest.raises(StoreError, match=r"needs 3\.35"):
        open_store()

    assert not list(home.iterdir())


@pytest.mark.services
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_in_another_encoding_is_refused(database, encoding):
    url = database(f"CREATE DATABASE {{name}} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")

    with pytest.raises(StoreError, match=f"encoding {encoding}"):
        open_store(database_url=str(url))


@pytest.mark.services
def test_a_role_that_cannot_create_tables_is_told_what_it_needs(database):
    url = database("CREATE DATABASE {name}", "CREATE ROLE {name} LOGIN")

    with pytest.raises(StoreError, match="CREATE on their schema") as error:
        open_store(database_url=url.set(username=url.database, password="hush").render_as_string(False))

    assert "hush" not in str(error.value)


@pytest.mark.services
def test_everything_works_through_pgbouncer_in_transaction_mode(database, memsync, monkeypatch, tmp_path):
    url = sa.make_url(PGBOUNCER).set(database=database("CREATE DATABASE {name}").database)
    monkeypatch.setenv("MEMSYNC_DATABASE_URL", str(url))

    def work(user):
        engine.ingest([{"text": f"Invoice run {n} is done."} for n in range(2)], tenant="acme", user=user)
        return read_snapshot(store, Scope("acme", user)).parsed()["memory_count"]

    with Engine() as engine, open_store() as store, ThreadPoolExecutor(24) as pool:
        assert set(pool.map(work, string.ascii_lowercase)) == {2}  # more threads than the pool has connections

    assert memsync("refresh").returncode == 0
    assert memsync("erase", "--tenant", "acme", "--user", "a", "--confirm").returncode == 0
    assert memsync("verify").stdout == "No damage found.\n"
    assert "server's own address" in memsync("backup", tmp_path / "backup").stderr
