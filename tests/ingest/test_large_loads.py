"""The short cuts of a large load give what the ordinary way does."""

import re
from uuid import UUID

import pytest

from memsync_pipeline.ingest.loading import ingest_file
from memsync_pipeline.ingest.normalize import validation
from memsync_pipeline.store import bulk_load, open_store

ROWS = [
    {"id": f"m{n}", "user_id": f"u{n % 3}", "text": f"Fact {n}", "meta": {"intent": "Keep"} if n % 4 else None}
    for n in range(12)
]
TRIGGERS = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY name"


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(bulk_load, "MANY_ROWS", 1)
    monkeypatch.setattr(validation, "BATCH_ROWS", 3)


def contents(store):
    """Every table, but for clock times and UUIDs."""
    with store.read() as db:
        return {
            table: [
                {name: value for name, value in row._asdict().items() if name not in ("uuid", "stored_at", "logged_at")}
                for row in db.all(f"SELECT * FROM {table}")
            ]
            for table in db.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        }


@pytest.mark.sqlite_only
def test_a_large_load_writes_what_the_triggers_would(store, save, query, tmp_path, request):
    with open_store(tmp_path / "ordinary") as ordinary:
        ingest_file(ordinary, save(ROWS))
        expected = contents(ordinary)
    request.getfixturevalue("large")

    ingest_file(store, save(ROWS))

    assert contents(store) == expected
    uuids = query("SELECT uuid FROM memories")
    assert all(str(UUID(text)) == text and UUID(text).version == 7 for text in uuids)


@pytest.mark.sqlite_only
def test_the_triggers_outlive_a_large_load_even_one_that_fails(large, store, load, query):
    before = query(TRIGGERS)
    load(ROWS[:6])
    assert query(TRIGGERS) == before

    with store.write() as db:
        db.run("CREATE UNIQUE INDEX one_each ON search_queue (user_id) WHERE node > 6")
    with pytest.raises(Exception, match="UNIQUE"):
        load(ROWS)

    assert query(TRIGGERS) == before
    assert query("SELECT memory_id FROM memories ORDER BY 1") == query("SELECT node FROM search_queue ORDER BY 1")


def test_a_large_load_wakes_an_edge_that_waited_for_one_of_its_rows(large, engine, load, query):
    edge = {"target_id": "m0", "relation": "derived_from"}
    load([{"id": "decision", "user_id": "other", "text": "Move in May", "meta": {"context_edges": [edge]}}])
    engine.refresh()

    load(ROWS)

    assert query("SELECT user_id FROM changes WHERE op = 'check' AND linked = 1") == ["u0"]


@pytest.mark.sqlite_only
def test_a_long_reader_and_other_writers_can_work_beside_a_large_load(large, store, save):
    def write(stage, *_):
        if stage == "loading":
            with store.write() as db:
                db.run("INSERT INTO memories (text) VALUES ('Meanwhile')")

    with store.read() as reader:
        reader.value("SELECT count(*) FROM memories")
        ingest_file(store, save(ROWS), progress=write)
        assert reader.value("SELECT count(*) FROM memories") == 0

    with store.read() as db:
        assert db.column("SELECT memory_id FROM memories WHERE text = 'Meanwhile' ORDER BY 1") == [4, 8, 12, 16]
        assert db.value("SELECT count(*) FROM changes") == 16


@pytest.mark.sqlite_only
def test_a_large_load_knows_every_trigger_that_it_stands_in_for(query):
    fired = [name for name, sql in query(TRIGGERS) if re.search(r"INSERT ON (memories|changes)\b", sql)]

    assert fired == sorted(bulk_load.INSERT_TRIGGERS)


def test_rows_are_read_as_they_were_yielded_even_from_one_reused_mapping(engine, query):
    def rows():
        row = {}
        for n in range(50):
            row.update(id=f"m{n}", text=f"Fact {n}")
            yield row

    engine.ingest(rows())

    assert query("SELECT text FROM memories ORDER BY memory_id") == [f"Fact {n}" for n in range(50)]
