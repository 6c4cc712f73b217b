"""Pages in a real browser. A test module imports both fixtures, and takes `open_page`."""

import pytest
from playwright.sync_api import sync_playwright

from tests.tools import require_tool


# Playwright keeps an event loop running, which the tests of other modules must not find.
@pytest.fixture(scope="module")
def browser():
    chromium = require_tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML from a file. The test fails if the page throws, logs an error, opens a dialog or fetches anything."""
    pages, problems = [], []

    def open_page(html, **options):
        file = tmp_path / f"page{len(pages)}.html"
        file.write_bytes(html.encode())
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or problems.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
