"""Fixtures for every test. With MEMSYNC_TEST_POSTGRES set to a server's URL, each home's store is a schema there."""

import gc
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import uuid
from functools import cache

import pytest
import sqlalchemy as sa

from memsync_pipeline import Engine
from memsync_pipeline.errors import ModelUnavailable
from memsync_pipeline.store import open_store
from memsync_pipeline.store.database import STORE_FILE
from memsync_pipeline.text.reader import base_model
from memsync_pipeline.tuning import collect_garbage_seldom
from memsync_pipeline.warehouse import publishing

POSTGRES = os.environ.get("MEMSYNC_TEST_POSTGRES")
# Their subject is parsing, wording or a protocol. The SQL beneath it runs on PostgreSQL in the other files.
ABOVE_THE_STORE = """
    answers/test_report ingest/test_files ingest/test_misreads ingest/test_reader_properties
    ingest/test_workbook_limits orchestration/test_definitions orchestration/test_example orchestration/test_previews
    serving/test_cerememory_client serving/test_grpc serving/test_limits serving/test_mcp synthesis/llm/test_faults
    synthesis/llm/test_grounding synthesis/llm/test_providers synthesis/llm/test_titles synthesis/test_assembly
    synthesis/test_profiles synthesis/test_themes synthesis/test_trends test_docs why/test_commands why/test_meta
""".split()  # noqa: SIM905


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test-services` repeats only the tests that PostgreSQL could change."""
    for item in items:
        file = item.nodeid.partition(".py")[0].removeprefix("tests/")
        needs_it = item.get_closest_marker("services") or "postgres_url" in item.fixturenames
        if not needs_it and (file in ABOVE_THE_STORE or "home" not in item.fixturenames):
            item.add_marker("sqlite_only")


@pytest.fixture(scope="session", autouse=True)
def _without_waiting():
    """No test cuts the power, so this process need not wait for the disk; nor walk every imported class for garbage."""

    @sa.event.listens_for(sa.Engine, "connect")
    def unsynced(connection, _record):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA synchronous = OFF")

    gc.freeze()
    collect_garbage_seldom()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture
def postgres_url():
    """The URL of an empty schema of this test's own."""
    if not POSTGRES:
        pytest.skip("set MEMSYNC_TEST_POSTGRES, or run `make test-services`")
    schema = f"test_{uuid.uuid4().hex}"
    url = sa.make_url(POSTGRES)
    admin = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    yield url.update_query_dict({"options": f"-csearch_path={schema}"}).render_as_string(hide_password=False)
    with admin.connect() as connection:
        connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
    admin.dispose()


@pytest.fixture(scope="session")
def model_folder():
    """The reader's base model, in the cache that all runs share. Fetched at most once."""
    try:
        return base_model.base_model_folder() if base_model.has_base_model() else base_model.pull_base_model()
    except ModelUnavailable as error:
        pytest.skip(str(error))


@pytest.fixture
def home(tmp_path, monkeypatch, request):
    """An unused home folder, named by MEMSYNC_HOME."""
    for name in [name for name in os.environ if name.startswith("MEMSYNC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MEMSYNC_HOME", str(tmp_path / "home"))
    if request.node.get_closest_marker("first_pass"):
        monkeypatch.setenv("MEMSYNC_READER", "false")
    else:
        monkeypatch.setenv("MEMSYNC_MODEL_FOLDER", str(request.getfixturevalue("model_folder")))
    if POSTGRES and not request.node.get_closest_marker("sqlite_only"):
        monkeypatch.setenv("MEMSYNC_DATABASE_URL", request.getfixturevalue("postgres_url"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def _views_file_only_for_its_readers(request, monkeypatch):
    """Writing warehouse.duckdb is half the cost of a small first refresh, and only analysts and `verify` open it."""
    if not (request.node.get_closest_marker("e2e") or _opens_the_views_file(request.path)):
        monkeypatch.setattr(publishing, "write_database", _leave_empty)


@cache
def _opens_the_views_file(test_file):
    named = re.search(r"warehouse\.duckdb|verif|analysts\.md", test_file.read_text(encoding="utf-8"))
    return bool(named) or test_file.parent.name in ("operations", "warehouse")


def _leave_empty(layout):
    layout.database.touch()
    layout.stamp.write_text(json.dumps(layout.expected_stamp()))


@pytest.fixture(scope="session")
def empty_store_file(tmp_path_factory):
    with open_store(tmp_path_factory.mktemp("empty"), database_url=None) as opened:
        return opened.settings.home / STORE_FILE


@pytest.fixture
def migrated_home(home, empty_store_file):
    """With a copy of an empty store, which spares the test the migrations."""
    if "MEMSYNC_DATABASE_URL" not in os.environ and not (home / STORE_FILE).exists():
        home.mkdir(mode=0o700, exist_ok=True)
        shutil.copy(empty_store_file, home)
    return home


@pytest.fixture
def store(migrated_home):
    with open_store() as opened:
        yield opened


@pytest.fixture
def memsync(home, monkeypatch, capsys):
    """Run the command in this process, which spares each call the imports; returns a CompletedProcess."""
    from memsync_pipeline.interfaces.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["memsync", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        return subprocess.CompletedProcess(arguments, ending.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def engine(migrated_home):
    with Engine() as opened:
        yield opened
