import csv
import html
import io
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.explorer import exploring
from memsync_pipeline.interfaces.explorer.app import PAGES
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.trackers import add_tracker, tracker_matches
from memsync_pipeline.snapshots.browse.lists import list_facts
from memsync_pipeline.store.keys import create_key, revoke_key
from memsync_pipeline.store.scopes import read_states
from memsync_pipeline.why.journal import store_entries
from tests.explorer.conftest import MARKUP, ODD_USER, PRIVATE, SECRET
from tests.orchestration.services import wait_for
from tests.pipeline.builders import column, day, memory


def crawl(client, *starts):
    """One page for each shape of address and each user."""
    pages, waiting = {}, list(starts)
    while waiting:
        url = waiting.pop()
        query = parse_qs(urlsplit(url).query)
        shape = urlsplit(url).path, *sorted(query), *query.get("user", ()), *query.get("csv", ())
        if shape not in pages and query.get("tenant") != ["globex"]:
            pages[shape] = page = client.get(url)
            assert page.status_code == 200, f"{url}: {page.text[-600:]}"
            waiting += sorted(client.links(page))
    return pages


def test_every_link_opens_and_no_page_leaks_or_runs_what_a_user_wrote(story, store, analyst):
    add_tracker(store, "acme", "plants", "planting the garden")

    pages = crawl(analyst, "/", "/slice?tenant=acme&where=plan=1", "/search?tenant=acme&q=garden+leukaemia+sensor")

    assert {shape[0][1:] for shape in pages} == set(PAGES)
    for shape, page in pages.items():
        assert SECRET not in page.text and "Zanzibar" not in page.text, shape
        assert "csv" in shape or not re.search("<script|<i>", page.text), shape
        assert "u2" in shape or "chemotherapy" not in page.text, shape
    assert any("chemotherapy" in page.text for page in pages.values())
    assert any(ODD_USER in shape for shape in pages)


def test_a_themes_count_leads_to_all_its_memories_by_page_and_as_csv(story, analyst):
    theme = analyst.get(analyst.link(analyst.get("/tenant?tenant=acme"), "garden"))
    second = analyst.get(analyst.link(theme, "Next page"))
    download = analyst.get(f"{theme.url}&csv=memories")

    assert "33 memories" in theme.text and "1 memory is counted but not shown" in theme.text
    assert "<mark>garden</mark>" in theme.text and "Next page" not in second.text
    assert len(set(re.findall(r'<li id="m(\d+)"', theme.text + second.text))) == 32
    rows = list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"))))
    assert len(rows) == 32
    assert [(row["user_id"], row["text"]) for row in rows if row["source_id"] == "markup"] == [
        (f"'{ODD_USER}", f"'{MARKUP}")
    ]
    assert len(re.findall('<li id="m', analyst.get(f"{theme.url}&from=2026-01-11&to=2026-01-13").text)) == 3


def test_each_figure_of_a_tenant_leads_to_as_many_memories(story, analyst):
    tiles = re.findall(
        r'href="(/memories[^"]*)">[^<]*<strong>(\d+)', html.unescape(analyst.get("/tenant?tenant=acme").text)
    )

    assert len(tiles) == 3
    for url, count in tiles:
        page, download = analyst.get(url).text, analyst.get(f"{url}&csv=memories").text
        withheld = "1 memory is counted but not shown" in page
        assert f"<h2>{count} memories" in page and len(download.splitlines()) - 1 == int(count) - withheld


def test_a_trend_leads_to_the_memories_that_it_counts(engine, analyst):
    topics = ["sailing" if n >= 90 and n % 4 else "garden" for n in range(120)]
    engine.ingest([memory(n, f"Note {n} on {one}", topic=one, created_at=day(n // 2)) for n, one in enumerate(topics)])
    trends, overview = engine.snapshot("acme")["trends"], analyst.get("/tenant?tenant=acme")

    assert trends
    for trend in trends:
        count = trend["previous_window" if trend["direction"] == "falling" else "current_window"]["count"]
        assert f"<h2>{count} memories" in analyst.get(analyst.link(overview, trend["title"])).text
    assert "where=theme" in analyst.get("/slice?tenant=acme&where=tag!=x").text
    both = ",".join(str(theme["topic_id"]) for theme in engine.snapshot("acme")["themes"])
    assert "<h2>120 memories" in analyst.get(f"/memories?tenant=acme&where=theme={both}").text


def test_segments_keep_the_pages_filters(story, analyst):
    page = analyst.get("/segments?tenant=acme&where=plan=1&to=2026-01-11")
    chips = re.findall(r'<li><a href="(/slice[^"]*)">.*?small">(\d+)<', html.unescape(page.text))

    assert chips
    for url, count in chips:
        assert int(count) < 15 and f"<h2>{count} memories" in analyst.get(url.replace("/slice", "/memories")).text


def test_corrections_show_at_once_and_can_be_undone(story, analyst, engine):
    def titles():
        return {theme["title"] for theme in engine.snapshot("acme")["themes"]}

    before, overview = titles(), analyst.get("/tenant?tenant=acme")
    renamed = analyst.submit(analyst.get(analyst.link(overview, "sailing")), "rename", title="<b>Boats")
    assert "<h1><bdi>&lt;b&gt;Boats" in renamed.text and "<b>Boats" in titles()
    hidden = analyst.submit(renamed, "hide")
    assert "<b>Boats" not in titles()
    analyst.submit(hidden, "undo")
    analyst.submit(analyst.get("/corrections?tenant=acme"), "undo")
    assert titles() == before

    [risk] = [one for one in engine.snapshot("acme")["risks"] if one["user_count"] == 2]
    dismissed = analyst.submit(analyst.get(f"/risk?tenant=acme&id={risk['risk_id']}"), "dismiss")
    assert risk["id"] not in dismissed.text and risk["id"] in analyst.submit(dismissed, "undo").text


def test_a_search_changes_nothing_and_becomes_a_tracker_that_takes_a_verdict(story, analyst, engine, store):
    found = analyst.get("/search?tenant=acme&user=u2&q=sailed the boat")
    assert found.text.count("<mark>boat</mark>") == 6
    with store.read() as db:
        assert db.value("SELECT count(*) FROM recalls") == 0

    tracker = analyst.submit(found, "track", name="boats", question="sailing a boat")
    wrong = tracker_matches(store, Scope("acme"), "boats")["matches"][0]["memory_id"]
    analyst.submit(tracker, "judge", verdict="wrong", memory=wrong)

    assert wrong not in [match["memory_id"] for match in tracker_matches(store, Scope("acme"), "boats")["matches"]]
    assert "u2" in analyst.get(f"{tracker.url}&csv=users").text
    assert "Remove this" not in analyst.get("/tracker?tenant=acme&user=u2&name=boats").text
    analyst.submit(analyst.get("/tracker?tenant=acme&name=boats"), "untrack")
    assert engine.trackers("acme") == []


def test_a_decisions_page_shows_which_link_broke(story, analyst):
    page = analyst.get(analyst.link(analyst.get("/user?tenant=acme&user=u1"), "We decided to ship"))

    assert '<li class="broken">' in page.text and "deleted since" in page.text and "load test" not in page.text


def test_a_tenants_pages_show_neither_a_journal_entry_nor_a_private_risk_that_was_dismissed(
    story, analyst, engine, store
):
    store_entries(store, Scope("acme", "u1"), [{"id": "said", "session_id": "s", "text": PRIVATE}])
    meta = {"decision": "Hire a gardener", "evidence": [{"raw_record_id": "said"}]}
    engine.ingest([memory("hire", "We decided to hire a gardener.", topic="garden", meta=meta)])
    [risk] = [one for one in engine.snapshot("acme", "u2")["risks"] if "leukaemia" in one["text"]]
    engine.dismiss(risk["id"])

    decision = analyst.link(analyst.get("/decisions?tenant=acme"), "We decided to hire")
    assert "leukaemia" not in analyst.get(decision).text and "leukaemia" in analyst.get(f"{decision}&user=u1").text
    corrections = analyst.get("/corrections?tenant=acme").text
    assert "Dismissed the risk" in corrections and risk["title"] not in corrections


def test_the_list_of_tenants_shows_no_risk_that_was_written_under_looser_rules(engine, analyst):
    with Engine(quote_private=True) as loose:
        loose.ingest([memory("private", PRIVATE, user="u2"), memory("other", "Planted the garden")])
        [risk] = loose.snapshot("acme")["risks"]

    page = analyst.get("/").text
    assert "refresh due" in page and risk["title"] not in page


def test_only_the_token_or_a_tenants_key_opens_it_and_a_key_shows_one_tenant(story, store, stranger):
    key, secret = create_key(store, Scope("acme"))
    users_secret = create_key(store, Scope("acme", "u1"))[1]

    locked = stranger.get("/tenant?tenant=acme&page=2")
    assert (locked.status_code, stranger.get("/?token=guess").status_code) == (401, 401)
    assert stranger.submit(locked, "sign-in", key=users_secret).status_code == 401
    assert "garden" in stranger.submit(locked, "sign-in", key=secret).text
    assert "globex" not in stranger.get("/").text and secret not in str(stranger.cookies)
    assert {stranger.get(f"/{name}?tenant=globex&id=1").status_code for name in PAGES if name} == {404}
    revoke_key(store, key.key_id)
    assert stranger.get("/").status_code == 401


def test_off_loopback_it_does_not_start_without_keys(store):
    with pytest.raises(InvalidInput, match="keys create"), exploring(store, "0.0.0.0", 0):
        pass


def test_a_form_from_another_site_changes_nothing(story, analyst, engine):
    theme = analyst.get(analyst.link(analyst.get("/tenant?tenant=acme"), "sailing"))

    assert analyst.submit(theme, "hide", form_token="guess").status_code == 403
    analyst.headers["Sec-Fetch-Site"] = "same-site"
    assert analyst.submit(theme, "hide").status_code == 403
    assert "sailing" in [one["title"] for one in engine.snapshot("acme")["themes"]]


def test_a_bad_address_gets_a_page_that_says_what_is_wrong(story, analyst):
    for url, status, words in [
        ("/tenant?tenant=nobody", 404, "There is no"),
        ("/theme?tenant=acme&id=x", 400, "whole number"),
        ("/theme?tenant=acme&id=999", 404, "merged or hidden"),
        ("/slice?tenant=acme&where=plna=1", 400, "keys are: plan"),
        ("/memories?tenant=acme&from=soon", 400, "not a day"),
        ("/nowhere?page=2", 404, "no such page"),
    ]:
        page = analyst.get(url)
        assert (page.status_code, words in page.text) == (status, True), url


@pytest.mark.first_pass
def test_an_empty_home_says_how_to_load_and_a_large_load_says_that_it_is_being_read(analyst, engine):
    assert "memsync analyze" in analyst.get("/").text
    engine.ingest([memory(f"m{n}", f"Watered bed {n}", topic="garden") for n in range(250)])

    assert "refresh due" in analyst.get("/").text
    assert "A refresh is running" in analyst.get("/tenant?tenant=acme").text
    wait_for(lambda: "250 memories" in analyst.get("/tenant?tenant=acme").text, "the refresh")
    assert column(engine, "SELECT count(*) FROM memories") == [250]


@pytest.mark.first_pass
def test_a_users_lasting_facts_are_listed_without_the_reader(engine, store):
    texts = {"fact": "Prefers window seats on every flight.", "remark": "It rained for an hour this morning."}
    engine.ingest([memory(key, text) for key, text in texts.items()])
    engine.refresh()

    with store.read() as db:
        [user] = read_states(db, [Scope("acme", "u1")])
        current = list_facts(db, user, store.settings, 10).current

    assert [quote.text for quote in current] == [texts["fact"]]
