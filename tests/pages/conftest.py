import shutil
from itertools import count

import pytest
from playwright.sync_api import sync_playwright
from support import lacking


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("Chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a document in Chromium. It must ask for no other file, and raise no error."""
    numbers = count()
    pages, events, paths = [], [], []

    def open_document(document, width=1280, **options):
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(document if isinstance(document, str) else document.to_html(), "utf-8")
        page = browser.new_page(offline=True, viewport={"width": width, "height": 720}, **options)
        for event in "request", "pageerror", "console", "dialog":
            page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
        page.goto(path.as_uri())
        pages.append(page)
        paths.append(path.as_uri())
        return page

    yield open_document
    for page in pages:
        page.close()
    assert events == paths
