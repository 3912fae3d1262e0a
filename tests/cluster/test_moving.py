import json
import sqlite3
import tracemalloc
import uuid
from contextlib import closing

import pytest
import sqlalchemy as sa

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.recall import recall
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.settings import load_settings
from memsync_pipeline.snapshots.feed import read_changes
from memsync_pipeline.snapshots.freshness import all_scopes
from memsync_pipeline.store import open_store
from memsync_pipeline.store.admin import move_to_postgresql as moving
from memsync_pipeline.store.keys import check_key, create_key
from tests.operations.planted import TENANT, USER, WORD, plant, table_names
from tests.pipeline.builders import RISK, dirty, forget, write

pytestmark = [pytest.mark.services, pytest.mark.sqlite_only]

ANA = Scope(TENANT, USER)
ADD = "INSERT INTO memories (tenant_id, user_id, source_id, text) VALUES ('acme', 'ana', :id, :text)"


@pytest.fixture
def target(postgres_url):
    """An empty schema, for a role that is no superuser."""
    url, role = sa.make_url(postgres_url), f"role_{uuid.uuid4().hex}"
    admin = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with admin.begin() as connection:
        schema = connection.exec_driver_sql("SELECT current_schema()").scalar()
        connection.exec_driver_sql(f"CREATE ROLE {role} LOGIN PASSWORD 'hunter2'")
        connection.exec_driver_sql(f"GRANT ALL ON SCHEMA {schema} TO {role}")
    yield url.set(username=role, password="hunter2").render_as_string(hide_password=False)
    with admin.begin() as connection:
        connection.exec_driver_sql(f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")


def all_rows(store):
    with store.read() as db:
        rows = {
            name: sorted(repr(tuple(row)) for row in db.all(f"SELECT * FROM {name}")) for name in table_names(store)
        }
    return {name: found for name, found in rows.items() if found and name != "memsync_version"}


def answers(store, secret):
    hits = recall(store, ANA, f"{WORD} garden").hits
    return {
        "snapshots": [read_snapshot(store, scope).parsed() for scope in all_scopes(store)],
        "hits": [hit.to_json() for hit in hits],
        "key": check_key(store, secret),
        "feed": read_changes(store, after=2),
        "damage": verify(store),
    }


def test_a_moved_store_has_the_same_rows_and_gives_the_same_answers(store, target, memsync, tmp_path):
    plant(store, tmp_path)
    write(store, ADD, id="odd", text="Tab\t, \\N, back\\slash, line\r\n\\.\n and ünïcode 🌱")
    refresh(store)
    _, secret = create_key(store, ANA)
    before = answers(store, secret)
    assert all(before[name] for name in ("snapshots", "hits", "feed"))
    rows = all_rows(store)

    done = memsync("move-store", target, "--json")

    assert done.returncode == 0
    assert {name: count for name, count in json.loads(done.stdout).items() if count} == {
        name: len(found) for name, found in rows.items()
    }
    assert "MEMSYNC_DATABASE_URL" in done.stderr and "hunter2" not in done.stderr
    assert all_rows(store) == rows
    with open_store(database_url=target) as moved:
        assert all_rows(moved) == rows
        assert answers(moved, secret) == before
        assert before["damage"] == []


def test_pending_changes_survive_and_no_id_is_given_out_again(store, target, memsync):
    write(store, ADD, id="kept", text="Watered the garden")
    refresh(store)
    cursor = max((change["cursor"] for change in read_changes(store)), default=0)
    write(store, ADD, id="pending", text=RISK)
    write(store, ADD, id="newest", text="Deleted before the move")
    forget(store, "newest")

    assert memsync("move-store", target).returncode == 0

    with open_store(database_url=target) as moved:
        assert dirty(moved) == {("acme", "ana"), ("acme", None)}
        refresh(moved)
        assert [risk["memory_ids"] for risk in read_snapshot(moved, ANA).parsed()["risks"]] == [[2]]
        assert "risk" in {change["kind"] for change in read_changes(moved, after=cursor)}
        write(moved, ADD, id="later", text="Bought running shoes")
        assert dirty(moved)
        assert [hit.to_json()["memory_id"] for hit in recall(moved, ANA, "shoes", record_recalls=True).hits] == [4]


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("UPDATE memories SET text = 'private' || char(0) WHERE memory_id = 2", "memory_id = 2: its text holds a NUL"),
        ("UPDATE memories SET text = CAST('private' AS BLOB) WHERE memory_id = 2", "2: its text holds a blob"),
        ("UPDATE memories SET topic = CAST(x'ff' AS TEXT) WHERE memory_id = 2", "2: its topic is not valid UTF-8"),
        ("UPDATE memories SET version = 'private' WHERE memory_id = 2", "2: its version holds text"),
        ("UPDATE changes SET linked = 1e10 WHERE change_id = 2", "changes where change_id = 2: it causes a Numeric"),
        ("UPDATE memories SET uuid = hex(randomblob(4000)) WHERE memory_id = 2", "2: a value is too long for an index"),
        ("CREATE TABLE notes (note TEXT)", "has the table notes"),
        ("ALTER TABLE memories ADD COLUMN mood TEXT", "has the column memories.mood"),
    ],
)
def test_what_postgresql_cannot_hold_is_named_and_nothing_moves(store, target, memsync, damage, named):
    for number in range(5):
        write(store, ADD, id=number, text="private")
    write(store, damage)

    refused = memsync("move-store", target)

    assert refused.returncode == 1
    assert named in refused.stderr and "private" not in refused.stderr
    with open_store(database_url=target) as moved:
        assert all_rows(moved) == {}
        write(moved, ADD, id="first", text="The triggers are still on")
        assert dirty(moved)


def test_a_refused_move_can_be_repeated_but_a_finished_one_cannot(store, target, memsync):
    write(store, ADD, id="bad", text="a\0b")
    assert memsync("move-store", target).returncode == 1
    forget(store, "bad")
    refresh(store)
    assert memsync("move-store", target).returncode == 0
    write(store, ADD, id="late", text="Written after the move")

    again = memsync("move-store", target)

    assert again.returncode == 1 and "already holds a store with data" in again.stderr


def test_a_database_with_other_tables_is_left_alone(store, postgres_url, memsync):
    other = sa.create_engine(sa.make_url(postgres_url).set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with other.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE snapshots (id INTEGER)")

    refused = memsync("move-store", postgres_url)

    assert refused.returncode == 1 and "holds other tables" in refused.stderr
    assert sa.inspect(other).get_table_names() == ["snapshots"]


def test_a_move_without_a_source_or_a_target_says_which(home, postgres_url, memsync):
    assert "Name the PostgreSQL database" in memsync("move-store").stderr
    assert "has no store.sqlite" in memsync("move-store", postgres_url).stderr


def test_writers_wait_during_the_move(store, target, home):
    write(store, ADD, id="one", text="Watered the garden")
    tried = []

    def try_writing(table, _rows):
        with closing(sqlite3.connect(home / "store.sqlite", timeout=0)) as connection:
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                connection.execute(ADD, {"id": "two", "text": "This would be left behind"})
            tried.append(table)

    moving.move_store(load_settings(database_url=target), try_writing)

    assert "memories" in tried


def test_a_move_holds_only_a_batch_in_memory(store, target):
    open_store(database_url=target).close()
    with store.write() as db:
        for number in range(600):
            db.run(ADD, id=number, text="x" * 100_000)
    tracemalloc.start()
    try:
        counts = moving.move_store(load_settings(database_url=target))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert counts["memories"] == 600
    assert peak < 20_000_000
