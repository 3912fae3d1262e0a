import json
import re
import tomllib
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from memsync_pipeline.ingest.sql.pull import pull
from memsync_pipeline.ingest.sql.state import source_states
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import open_store

NOTES = "SELECT id, owner AS user_id, body AS text, changed FROM notes WHERE body NOT LIKE '%:draft' -- live ones"
NOON = "2026-04-03 12:00:00"


class Upstream:
    """Somebody else's database."""

    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    def create(self, cursor_type="TIMESTAMP WITH TIME ZONE"):
        self.run(f"CREATE TABLE notes (id TEXT, owner TEXT, body TEXT, changed {cursor_type})")

    def add(self, names, changed=NOON):
        value = "NULL" if changed is None else f"'{changed}'"
        self.run(*(f"INSERT INTO notes VALUES ('{name}', 'ana', 'about {name}', {value})" for name in names))

    def store(self, **changes):
        return open_store(sources={"notes": {"url": self.url, "query": NOTES, "cursor": "changed"} | changes})

    def pull(self, settings=None, **flags):
        with self.store(**settings or {}) as store:
            return pull(store, **flags)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def upstream(request, home, tmp_path):
    on_sqlite = request.param == "sqlite"
    return Upstream(f"sqlite:///{tmp_path}/upstream.db" if on_sqlite else request.getfixturevalue("postgres_url"))


@pytest.mark.parametrize(
    ("cursor_type", "long_ago", "just_before", "newest"),
    [
        ("TIMESTAMP WITH TIME ZONE", "2026-03-01 00:00:00", "2026-04-03 13:59:00+02:00", NOON),
        ("TIMESTAMP", "2026-03-01 00:00:00", "2026-04-03 11:59:00", NOON),
        ("TEXT", "2026-03-01T00:00:00Z", "2026-04-03 04:59:00-07:00", "2026-04-03T12:00:00Z"),
        ("BIGINT", 1, 4_990, 5_000),
        ("BIGINT", 1_770_000_000_000, 1_775_217_540_000, 1_775_217_600_000),
    ],
)
def test_a_pull_skips_old_rows_but_no_equal_late_or_null_cursor(upstream, cursor_type, long_ago, just_before, newest):
    upstream.create(cursor_type)
    upstream.add("ab", long_ago)
    upstream.add("c", newest)
    assert upstream.pull().counts["added"] == 3

    for name, changed in (("d", newest), ("e", just_before), ("f", None)):
        upstream.add(name, changed)
    batch = upstream.pull()

    assert (batch.errors, batch.counts["added"], batch.counts["unchanged"]) == ([], 3, 1)


@pytest.mark.services
def test_a_transaction_that_commits_after_a_later_one_is_not_lost(postgres_url, home, texts):
    upstream = Upstream(postgres_url)
    upstream.create()
    with upstream.engine.begin() as slow:
        slow.exec_driver_sql("INSERT INTO notes VALUES ('a', 'ana', 'slow', now())")
        upstream.run("INSERT INTO notes VALUES ('b', 'ana', 'fast', now())")
        assert upstream.pull().counts["added"] == 1

    upstream.pull()

    assert texts() == ["fast", "slow"]


def test_a_touch_is_no_edit_but_a_new_text_is(upstream):
    upstream.create()
    upstream.add("ab")
    upstream.pull()

    upstream.run("UPDATE notes SET changed = '2026-04-04 00:00:00'", "UPDATE notes SET body = 'new' WHERE id = 'a'")

    counts = upstream.pull().counts
    assert (counts["edited"], counts["unchanged"]) == (1, 1)


def test_one_row_from_the_future_hides_no_other(upstream):
    upstream.create()
    upstream.add("a", "2999-01-01 00:00:00")
    upstream.pull()

    upstream.add("b", to_stored(now()))

    assert upstream.pull().counts["added"] == 1


def test_reconciling_finds_deletes_and_what_the_cursor_missed(upstream, load, texts):
    load([{"user_id": "ana", "text": "from a file"}])
    upstream.create()
    upstream.add("abc")
    upstream.run(f"INSERT INTO notes VALUES ('x', 'ben', 'of a user who leaves', '{NOON}')")
    upstream.pull()
    upstream.run("DELETE FROM notes WHERE id IN ('a', 'x')")
    upstream.add("d", "2020-01-01 00:00:00")

    assert upstream.pull().results[0].changed == 0
    upstream.pull({"reconcile_hours": 0})

    assert texts() == ["about b", "about c", "about d", "from a file"]


def test_an_emptied_source_deletes_nothing_unconfirmed_and_still_delivers(upstream, texts):
    upstream.create()
    upstream.add("abc")
    upstream.pull()
    upstream.run("DELETE FROM notes")
    upstream.add("d")

    assert "--confirm-deletes" in upstream.pull(reconcile=True).errors[0]
    assert len(texts()) == 4
    assert upstream.pull().errors
    assert upstream.pull(confirm_deletes=True).errors == []
    assert texts() == ["about d"]


def test_recalls_are_pulled_once_each(upstream, query):
    upstream.create()
    upstream.add("aab")
    recalls = {"query": "SELECT id AS source_id, changed AS at FROM notes", "cursor": "at"}

    for flags in ({}, {}, {"reconcile": True}):
        assert upstream.pull(recalls, **flags).errors == []

    assert sorted(query("SELECT source_id FROM recalls")) == ["a", "a", "b"]


def test_the_source_is_never_written(upstream):
    upstream.create()
    upstream.add("a")
    writing = "DELETE FROM notes RETURNING *"
    if upstream.engine.dialect.name == "postgresql":
        upstream.run(f"CREATE FUNCTION take() RETURNS SETOF notes LANGUAGE sql AS '{writing}'")
        writing = "SELECT * FROM take()"

    assert upstream.pull({"query": writing}).errors
    assert upstream.pull().counts["added"] == 1


def test_a_failing_source_is_recorded_and_stops_no_other(upstream):
    upstream.create()
    upstream.add("a")
    good = {"url": upstream.url, "query": NOTES, "cursor": "changed"}
    broken = {
        "no file": {"url": "sqlite:///absent.db"},
        "bad url": {"url": "x://u:hunter2@"},
        "typo": {"cursor": "nope"},
    }

    with open_store(sources={name: good | change for name, change in broken.items()} | {"good": good}) as store:
        batch = pull(store)
        failed = [state.name for state in source_states(store) if state.error]

    assert (batch.counts["added"], failed) == (1, list(broken))
    assert "hunter2" not in str(batch.errors)


def test_a_source_that_delivers_nothing_for_long_is_quiet(upstream):
    upstream.create()
    upstream.add("a")
    with upstream.store() as store:
        pull(store)
        assert not source_states(store)[0].quiet
        with store.write() as db:
            db.run("UPDATE source_cursors SET delivered_at = :then", then=to_stored(now() - timedelta(days=3)))
        pull(store)
        assert source_states(store)[0].quiet


def test_the_documented_langgraph_source_works(memsync, home, database, texts):
    page = (Path(__file__).parents[2] / "docs" / "importers.md").read_text(encoding="utf-8")
    settings = re.search(r"```toml\n(\[sources\.langgraph\].*?)```", page, re.DOTALL)[1]
    url = tomllib.loads(settings)["sources"]["langgraph"]["url"]
    (home / "memsync.toml").write_text(settings.replace(url, f"sqlite:///{database('langgraph_store')}"))

    pulls = [json.loads(memsync("pull", "langgraph", "--json").stdout) for _ in range(2)]

    assert [(counts["added"], counts["edited"]) for counts in pulls] == [(4, 0), (0, 0)]
    assert "Works from Lisbon" in texts()
    assert memsync("pull", "other").returncode == 1
