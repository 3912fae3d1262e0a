"""From a file to a page, and the page in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.answers.story import load_story
from tests.pipeline.builders import RISK, day, memory

MARKUP = "<img src=x onerror=alert(1)></style><script>alert(2)</script>"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_analyze_goes_from_a_spreadsheet_export_to_a_page(memsync):
    Path("export.csv").write_text(f"Memory;userId;timestamp\n{RISK};../ana;2026-01-05\n;../ana;2026-01-06\n")

    result = memsync("analyze", "export.csv", "--tenant", "acme")

    assert result.returncode == 3 and "Memory -> text" in result.stderr
    page = Path(result.stdout.strip())
    assert page.parent == Path() and "supplier contract" in page.read_text()


def test_analyze_writes_a_page_for_each_tenant(memsync):
    Path("export.csv").write_text("text,tenant_id\nAbout zanzibar trips,one\nAbout timbuktu trips,two\n")

    assert memsync("analyze", "export.csv", "--out", "pages").returncode == 0

    assert {path.name: "zanzibar" in path.read_text() for path in Path("pages").iterdir()} == {
        "report-one.html": True,
        "report-two.html": False,
    }


def test_analyze_takes_the_reading_flags(memsync):
    Path("export.csv").write_text("Remark,when,importance\nGreen tea,03/04/2026 01:00,7\n")
    flags = ["--map", "text=Remark", "--map", "created_at=when", "--date-order", "mdy", "--timezone", "Asia/Tokyo"]

    result = memsync("analyze", "export.csv", *flags, "--importance-scale", 10)

    assert "as of 3 Mar 2026" in Path(result.stdout.strip()).read_text()


def test_analyze_shows_a_file_of_recalls_once_there_are_memories(memsync, engine):
    Path("early.csv").write_text("source_id,at\n1,2026-02-01\n")
    Path("late.csv").write_text("source_id,at\n1,2026-03-01\n")
    scope = ["--tenant", "acme", "--user", "u1"]

    early = memsync("analyze", "early.csv", *scope)
    assert early.returncode == 1 and "no memories to report on" in early.stderr

    engine.ingest([memory(1)])
    engine.refresh()
    assert "as of 1 Mar 2026" in Path(memsync("analyze", "late.csv", *scope).stdout.strip()).read_text()


@pytest.mark.parametrize("out", ["report.pdf", "-"])
def test_a_name_that_is_no_page_does_not_become_a_folder(memsync, out):
    assert memsync("report", "--out", out).returncode == 2


def test_since_counts_the_datas_last_days_on_a_first_import(memsync, engine):
    engine.ingest([memory(n, topic="plans", created_at=day(n)) for n in (0, 16, 17, 23, 24, 25, 30)])

    page = Path(memsync("report", "--tenant", "acme", "--since", "7d").stdout.strip()).read_text()

    assert "29 Jan 2026 to 4 Feb 2026" in page
    assert "<strong>3 memories</strong>" in page and "2 in the 7 days before" in page
    later = Path(memsync("report", "--tenant", "acme", "--since", "2030-01-01").stdout.strip()).read_text()
    assert "Nothing since 1 Jan 2030" in later
    assert memsync("report", "--tenant", "acme", "--since", "soon").returncode == 2
    assert memsync("report", "--tenant", "acme", "--since", "9999y").returncode == 0
    assert memsync("report", "--tenant", "nobody").returncode == 1


@pytest.mark.first_pass
def test_with_min_users_a_tenants_page_quotes_nobody(memsync, engine, store, monkeypatch):
    load_story(engine, store)
    monkeypatch.setenv("MEMSYNC_MIN_USERS", "2")

    page = Path(memsync("report", "--tenant", "acme", "--since", "4w").stdout.strip()).read_text()

    assert "withheld" in page
    assert 'class="words"' not in page and RISK not in page  # two users wrote it, so a phrase of it may be a title
    assert not [words for words in ("ship in march", "cutover") if words in page.lower()]


@pytest.mark.e2e
def test_the_page_works_offline_on_a_phone_and_in_print_and_text_stays_text(memsync, engine, store):
    hostile = memory(MARKUP, f"The {MARKUP} server outage is blocking orders. {'W' * 150}", topic=MARKUP)
    load_story(engine, store, [hostile, memory("d", MARKUP + " again", meta={"decision": MARKUP})])
    path = Path(memsync("report", "--tenant", "acme", "--user", "u1", "--since", "7d").stdout.strip()).absolute()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 740})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())

        assert (requests, complaints) == ([path.as_uri()], [])
        assert page.locator("img, script").count() == 0
        expect(page.locator("#decisions")).to_contain_text(MARKUP)
        expect(page.locator("#decisions .node.absent")).to_have_text("A memory that has been deleted")
        expect(page.locator("#trends svg rect.own").first).to_be_visible()
        first, second = (page.locator("#risks details").nth(n) for n in range(2))
        expect(first.locator(".evidence")).to_be_hidden()
        first.locator("summary").click()
        expect(first.locator(".evidence")).to_be_visible()
        page.evaluate("document.querySelectorAll('.theme').forEach(theme => theme.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        is_shown = "evidence => evidence.checkVisibility()"
        assert not second.locator(".evidence").evaluate(is_shown)
        page.emulate_media(media="print")
        assert second.locator(".evidence").evaluate(is_shown)
