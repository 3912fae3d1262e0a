import shutil
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.orchestration.test_browser import LOOPBACK_ONLY

pytestmark = [pytest.mark.e2e, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")]


@pytest.fixture
def printed_address(story):
    command = [sys.executable, "-m", "memsync_pipeline", "explore", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def test_an_analyst_on_a_phone_goes_from_a_tenant_to_its_memories_and_corrects_a_theme_by_keyboard(printed_address):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[LOOPBACK_ONLY])
        page = browser.new_page(viewport={"width": 360, "height": 740})
        complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))

        def press(role, name, heading):
            with page.expect_navigation():
                page.get_by_role(role, name=name, exact=True).first.press("Enter")
            expect(page.get_by_role("heading", level=1)).to_have_text(heading)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, heading

        page.goto(printed_address)
        assert "token" not in page.url
        press("link", "acme", "acme")
        press("link", "garden", "garden")
        expect(page.get_by_role("group", name="Memories per day")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the memories as CSV").press("Enter")
        assert "Planted row 7" in download.value.path().read_text()
        page.get_by_label("Title").fill("Allotment")
        press("button", "Rename", "Allotment")
        press("button", "Undo", "acme")
        press("link", "u1", "u1")
        press("link", "We decided to ship in March.", "Why this was decided")
        expect(page.locator("li.broken")).to_contain_text("deleted")
        press("link", "acme", "acme")
        page.get_by_role("searchbox").fill("garden shed")
        press("button", "Search", "Search")
        expect(page.get_by_role("main")).to_contain_text("<script>alert(1)</script>")
        press("button", "Track", "garden shed")
        press("button", "Right", "garden shed")
        expect(page.get_by_role("button", name="Right", pressed=True)).to_be_visible()
        press("link", "Segments", "Segments")
        press("link", "Compare by plan", "Segments")
        press("link", "1", "plan=1")
        assert complaints == []
