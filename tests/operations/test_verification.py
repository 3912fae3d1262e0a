import json
import shutil

import polars as pl
import pytest

from memsync_pipeline.enrich import enrich
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.pipeline.refresh import refresh_scopes
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from tests.pipeline.builders import RISK, content, day, everyday, forget, memory, write

USER = "(SELECT scope_id FROM scopes WHERE user_id = 'u1')"
TENANT = "(SELECT scope_id FROM scopes WHERE user_id = '')"


@pytest.fixture
def loaded(engine):
    decision = memory(
        "plan", "We chose a new supplier.", meta={"decision": "Switch", "evidence": [{"record_id": "risk"}]}
    )
    engine.ingest([memory("risk", RISK), decision, *everyday(6), *everyday(2, start=6, user="u2")])
    engine.ingest([{"tenant_id": "acme", "user_id": "u1", "source_id": "m1", "at": day(9)}], kind="recalls")
    engine.recall("nothing matches this", "acme")
    engine.refresh()
    return engine


def sql(*statements):
    def damage(store):
        for statement in statements:
            write(store, statement)

    return damage


def in_snapshot(change):
    def damage(store):
        with store.write() as db:
            snapshot = json.loads(db.value(f"SELECT content FROM snapshots WHERE scope_id = {USER}"))
            change(snapshot, db.value("SELECT max(memory_id) FROM memories WHERE user_id = 'u2'"))
            db.run(f"UPDATE snapshots SET content = :text WHERE scope_id = {USER}", text=json.dumps(snapshot))

    return damage


def cite_another_user(snapshot, foreign_id):
    snapshot["risks"][0]["memory_ids"].append(foreign_id)
    snapshot["memories"].append(snapshot["memories"][0] | {"memory_id": foreign_id})


def in_file(pattern, change):
    return lambda store: change(next(store.settings.home.glob(pattern)))


DAMAGE = {
    "a user's total": ("totals", sql(f"UPDATE daily_totals SET n = n + 1 WHERE scope_id = {USER}")),
    "a tenant's total": ("totals", sql(f"DELETE FROM topic_totals WHERE scope_id = {TENANT}")),
    "recall counts": ("totals", sql("UPDATE activity SET recall_count = 9")),
    "a lost fact": ("facts", sql("DELETE FROM facts WHERE source_id = 'm1'")),
    "lost topics": ("facts", sql("DELETE FROM topics WHERE label = 'garden'")),
    "a torn analysis": ("facts", sql("UPDATE facts SET analysis = '{' WHERE source_id = 'risk'")),
    "a torn topic model": ("facts", sql("UPDATE topic_models SET model = substr(model, 1, 20)")),
    "a torn sample": ("snapshots", sql("UPDATE samples SET picks = '['")),
    "an unlogged edit": (
        "facts",
        sql("UPDATE memories SET text = 'Other' WHERE source_id = 'm2'", "DELETE FROM changes"),
    ),
    "a lost snapshot": ("snapshots", sql(f"DELETE FROM snapshots WHERE scope_id = {USER}")),
    "a torn snapshot": (
        "snapshots",
        sql(f"UPDATE snapshots SET content = substr(content, 1, 99) WHERE scope_id = {USER}"),
    ),
    "a foreign citation": ("citations", in_snapshot(cite_another_user)),
    "an uncited insight": ("citations", in_snapshot(lambda snapshot, _: snapshot["risks"][0].update(memory_ids=[]))),
    "a misquote": ("citations", in_snapshot(lambda snapshot, _: snapshot["memories"][0].update(excerpt="Invented"))),
    "lost links": ("links", sql("DELETE FROM links")),
    "a lost search index": ("search", sql("DELETE FROM search_blocks")),
    "a missing file": ("warehouse", in_file("**/insights-*.parquet", lambda path: path.unlink())),
    "a torn file": (
        "warehouse",
        in_file("**/memories-*.parquet", lambda path: path.write_bytes(path.read_bytes()[:200])),
    ),
    "an altered file": (
        "warehouse",
        in_file(
            "**/memories-*.parquet",
            lambda path: pl.read_parquet(path.read_bytes()).with_columns(importance=0.123).write_parquet(path),
        ),
    ),
    "no files": ("warehouse", in_file("warehouse/publishes", shutil.rmtree)),
    "no folder": ("warehouse", in_file("warehouse", shutil.rmtree)),
    "torn views": ("warehouse", in_file("warehouse.duckdb", lambda path: path.write_bytes(b"not a database"))),
}


QUICK = {"a user's total"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.e2e) for name in DAMAGE]
)
def test_damage_is_caught_and_repaired(name, loaded, store, memsync):
    check, damage = DAMAGE[name]
    risks = loaded.snapshot("acme", "u1")["risks"]
    damage(store)

    caught = memsync("verify", "--json")
    repair = memsync("verify", "--repair")

    assert caught.returncode == 1
    assert check in {found["check"] for found in json.loads(caught.stdout)["damage"]}
    assert repair.returncode == 0, repair.stdout + repair.stderr
    assert f"Repaired ({check})" in repair.stdout
    repaired = loaded.snapshot("acme", "u1")
    assert [risk["memory_ids"] for risk in repaired["risks"]] == [risk["memory_ids"] for risk in risks]
    loaded.refresh(full=True)
    assert content(loaded.snapshot("acme", "u1")) == content(repaired)


@pytest.mark.e2e
def test_work_that_is_only_waiting_is_not_damage(loaded, store):
    assert verify(store) == []
    user = Scope("acme", "u1")
    for done_so_far in (
        lambda: None,
        lambda: enrich(store, [user]),
        lambda: refresh_scopes(store, [user], open_synthesiser(store)),
    ):
        with store.read() as db:
            first, last = db.run("SELECT min(source_id), max(source_id) FROM memories WHERE user_id = 'u1'").one()
        forget(store, first)
        loaded.ingest([memory(last, f"A new wording of {first}", tags=[first]), memory(f"n-{first}", RISK)])
        done_so_far()

        assert verify(store) == []


def test_a_home_that_was_never_refreshed_is_not_damaged(engine, memsync):
    engine.ingest(everyday(2))

    assert memsync("verify").stdout == "No damage found.\n"


def test_a_dropped_trigger_is_damage_before_any_write_is_missed(store):
    assert verify(store) == []
    write(store, "DROP TRIGGER recalls_inserted" + ("" if store.is_sqlite else " ON recalls"))

    [damage] = verify(store)

    assert damage.check == "database" and "recalls_inserted" in damage.message


@pytest.mark.sqlite_only
def test_a_lost_store_is_not_published_over_the_warehouse(engine, memsync, home):
    engine.ingest(everyday(2))
    engine.refresh()
    engine.close()
    for path in home.glob("store.sqlite*"):
        path.unlink()
    published = sorted(home.rglob("*.parquet"))

    result = memsync("verify", "--repair")

    assert (result.returncode, sorted(home.rglob("*.parquet"))) == (1, published)
    assert "lost or replaced" in result.stdout and "Restore a backup" in result.stderr
    memsync("store", "An agent writes on, unaware.")
    for command in (["refresh"], ["compact"], ["status", "--check"]):
        assert memsync(*command).returncode == 1
    assert sorted(home.rglob("*.parquet")) == published


@pytest.mark.sqlite_only
def test_a_corrupt_file_is_reported_and_not_written_to(loaded, store, memsync, home):
    with store.read() as db:
        page, size = db.value("SELECT rootpage FROM sqlite_master WHERE name = 'facts'"), db.value("PRAGMA page_size")
    store.close()
    loaded.close()
    with store.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    store.close()
    with (home / "store.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    before = (home / "store.sqlite").read_bytes()

    result = memsync("verify", "--repair")

    assert (result.returncode, (home / "store.sqlite").read_bytes()) == (1, before)
    assert "Damaged (database)" in result.stdout
