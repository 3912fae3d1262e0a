import pytest

from memsync_pipeline import Engine
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.store import open_store
from tests.operations.first_format import unpack_fixture
from tests.operations.planted import TENANT, USER, WORD, dumps, load, table_names
from tests.pipeline.builders import column, everyday, write


def schema(store):
    with store.read() as db:
        names = db.all("SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'")
        columns = "SELECT name, type FROM pragma_table_info(:name)"
        return {(kind, name, frozenset(map(tuple, db.all(columns, name=name)))) for kind, name in names}


@pytest.mark.sqlite_only
def test_a_store_of_the_first_format_is_migrated_and_goes_on_working(home, tmp_path):
    unpack_fixture(home)

    with open_store() as store, open_store(tmp_path / "new") as new, Engine() as engine:
        assert schema(store) == schema(new), "the schema changed without a migration"
        assert not any(result.changed for result in load(store, dumps(tmp_path)))
        assert engine.refresh().failed == 0
        assert verify(store) == []
        assert column(engine, "SELECT count(*) FROM memories GROUP BY tenant_id ORDER BY tenant_id") == [15, 3]
        assert 1 in column(engine, "SELECT version FROM snapshot_history WHERE tenant_id = ?", TENANT)
        assert "secret" in [hit["source_id"] for hit in engine.recall(WORD, TENANT, USER)]


@pytest.mark.parametrize(
    "command", ["status", "refresh", "compact", "verify --repair", "erase --tenant acme --confirm"]
)
def test_a_store_newer_than_the_code_is_refused_and_left_untouched(command, store, engine, memsync, home):
    engine.ingest(everyday(2))
    write(store, "UPDATE memsync_version SET version_num = '9999'")

    def everything():
        with store.read() as db:
            rows = {name: db.all(f"SELECT * FROM {name}") for name in table_names(store)}
        # Every reader writes to SQLite's shared-memory file.
        return rows, {path: path.stat().st_mtime_ns for path in home.rglob("*") if not path.name.endswith("-shm")}

    before = everything()
    result = memsync(*command.split())

    assert (result.returncode, everything()) == (1, before)
    assert "has format 9999" in result.stderr and "Upgrade memsync-pipeline" in result.stderr
