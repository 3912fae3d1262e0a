"""A tenant that is large and varied enough for two levels."""

import json
import random

import pytest
from typer.testing import CliRunner

from memsync_pipeline import Engine
from memsync_pipeline.enrich.recount import recount
from memsync_pipeline.enrich.topics.parents import move_topics
from memsync_pipeline.interfaces.cli import build_app
from memsync_pipeline.model.themes import Theme, Tree
from memsync_pipeline.store.scopes import scope_ids
from tests.pipeline.builders import counted_steps, memory

SUBJECTS = """baggage suitcase luggage carousel|boarding gate queue pass|hotel reception pillow minibar
passport visa customs border|mortgage escrow refinance lender|overdraft fee statement branch
pension retirement annuity savings|invoice receipt billing vat|tomato seedling compost greenhouse
puppy leash kennel terrier|sourdough flour yeast oven|espresso latte beans grinder
postgres replica schema index|docker container kubernetes pod|password login authenticator token
guitar chord amplifier strings""".replace("\n", "|").split("|")


def rows(start, count, tenant="acme"):
    draw = random.Random(start)
    for number in range(start, start + count):
        words = draw.sample(SUBJECTS[number % len(SUBJECTS)].split(), 3)
        yield {
            "tenant_id": tenant,
            "user_id": f"u{draw.randrange(7)}",
            "id": f"m{number}",
            "text": "@support the {} and the {} with the {} https://t.co/x{}".format(*words, number),
            "created_at": f"2025-03-{1 + draw.randrange(20):02}T09:00:00Z",
        }


def memsync(*arguments):
    result = CliRunner().invoke(build_app(), [*arguments, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.fixture
def tenant(home, monkeypatch):
    monkeypatch.setenv("MEMSYNC_READER", "false")
    with Engine() as engine:
        engine.ingest(rows(0, 240))
        engine.refresh()
        yield engine


def test_the_list_the_views_and_the_snapshot_count_the_same_themes(tenant, store):
    with store.write() as db:
        db.run("DELETE FROM memories WHERE user_id = 'u0' AND memory_id % 3 > 0")
    tenant.ingest(row | {"user_id": "newcomer"} for row in rows(240, 3))
    tenant.refresh()

    listed = memsync("themes", "list", "--tenant", "acme")

    counts = {theme["id"]: (theme["title"], theme["memory_count"], theme["user_count"]) for theme in listed}
    joined = """SELECT theme_id, title, count(*) FILTER (copies > 0), count(DISTINCT user_id)
                FROM memories JOIN themes USING (theme_id) GROUP BY ALL"""
    assert {row[0]: row[1:] for row in tenant.sql(joined).iter_rows()} == counts
    snapshot = tenant.snapshot("acme")
    assert 6 <= len(snapshot["themes"]) <= 12
    assert any(theme["children"] for theme in snapshot["themes"])
    for theme in snapshot["themes"]:
        assert counts[theme["theme_id"]] == (theme["title"], theme["memory_count"], theme["user_count"])
    assert sum(theme["memory_count"] for theme in listed) == snapshot["memory_count"]
    titles = [each["title"] for theme in listed for each in (theme, *theme["children"])]
    assert len(set(titles)) == len(titles)
    assert not [title for title in titles if "support" in title.lower() or "t.co" in title.lower()]


def test_ids_and_titles_hold_through_new_data_a_rebuild_and_enriching_again(tenant):
    def titles():
        return {(theme["theme_id"], theme["title"]) for theme in tenant.snapshot("acme")["themes"]}

    before = titles()

    tenant.ingest(rows(240, 48))
    tenant.refresh()
    grown = titles()
    tenant.refresh(full=True)
    assert titles() == grown
    memsync("reenrich")

    assert len(before - grown) <= 1
    assert len(grown - titles()) <= 1


def test_a_topic_that_is_nearly_its_whole_theme_gets_no_second_title(tenant, store):
    def themes():
        return {theme["theme_id"]: theme for theme in tenant.snapshot("acme")["themes"]}

    pairs = {key: theme["topic_ids"] for key, theme in themes().items() if len(theme["topic_ids"]) == 2}
    with store.write() as db:
        for _, other in pairs.values():
            most = db.column("SELECT memory_id FROM facts WHERE topic_id = :id", id=other)[2:]
            db.run("DELETE FROM memories WHERE memory_id IN :most", most=most)
        db.run("UPDATE syntheses SET names = '[]'")  # a title that it has already would hold

    assert {len(theme["children"]) for key, theme in themes().items() if key in pairs} == {0}


@pytest.mark.sqlite_only
def test_moving_a_topic_counts_its_own_users_and_not_the_tenants_others(tenant, store):
    tenant.ingest(row | {"user_id": "newcomer"} for row in rows(240, 1))
    tenant.refresh()
    [(topic, theme)] = tenant.sql("SELECT topic_id, theme_id FROM memories WHERE user_id = 'newcomer'").rows()
    other = next(each["theme_id"] for each in tenant.snapshot("acme")["themes"] if each["theme_id"] != theme)
    steps = counted_steps(store)

    def steps_to_move(parent):
        steps.clear()
        with store.write() as db:
            move_topics(db, scope_ids(db, "acme", [""])[""], {topic: parent})
        taken = len(steps)
        assert recount(store, "acme", [scope for scope in tenant.scopes() if scope.user_id], repair=False) == []
        return taken

    few = steps_to_move(other)
    tenant.ingest(memory(n, user=f"bystander{n}", topic="notes") for n in range(100))
    tenant.refresh("acme")

    assert steps_to_move(theme) < 1.2 * few


def burst(subject, day, users):
    words = SUBJECTS[subject].split()
    return [
        {"tenant_id": "acme", "user_id": f"new{n % users}", "text": f"{' '.join(words)} {n}", "created_at": day}
        for n in range(15)
    ]


def test_a_day_on_which_many_users_raise_one_subject_is_a_spike_and_one_users_flood_is_not(tenant):
    assert not tenant.snapshot("acme")["trends"]
    tenant.ingest(burst(0, "2025-03-18T10:00:00Z", 15) + burst(13, "2025-03-12T10:00:00Z", 1))

    snapshot = tenant.snapshot("acme")

    [spike] = [trend for trend in snapshot["trends"] if trend["category"] == "spike"]
    assert spike["current_window"]["start"] == spike["current_window"]["end"] == "2025-03-18"
    assert "jumped on 18 Mar 2025" in snapshot["summary"]


def test_an_earlier_spike_does_not_hide_a_later_one(tenant):
    later = [row | {"text": f"{row['text']} again"} for row in burst(0, "2025-03-19T10:00:00Z", 15)]
    tenant.ingest(burst(0, "2025-03-10T10:00:00Z", 15) + later)

    spikes = [trend for trend in tenant.snapshot("acme")["trends"] if trend["category"] == "spike"]

    assert "2025-03-19" in [spike["current_window"]["start"] for spike in spikes]


def test_topics_take_the_place_of_a_mixed_theme_and_strays_fill_the_free_places():
    titled = [Theme(key, 70, 1) for key in range(1, 10)]
    mixed = Theme(20, 100, 1, children=[Theme(21, 60, 1), Theme(22, 31, 1), Theme(23, 9, 1)])
    tree = Tree(
        [mixed, *titled], [Theme(31, 50, 1), Theme(32, 40, 1), Theme(33, 35, 1), Theme(34, 6, 1, "Renamed")], size=1000
    )

    tree.promote(lambda theme: theme is not mixed)

    assert [theme.id for theme in tree.themes[10:]] == [21, 31, 32, 22]
    assert [topic.id for topic in tree.strays] == [33, 34]
