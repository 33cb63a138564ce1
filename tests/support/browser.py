"""Headless Chromium, for the page's tests and its benchmark."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, _NAMES)), None)
MISSING = f"none of {', '.join(_NAMES)} is on PATH"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
# The view has its figures, and its chart if it has one.
_DRAWN = "main[aria-busy=false]:not(:has(.chart:empty))"


@contextmanager
def chromium():
    assert CHROMIUM, MISSING
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


def drawn(page):
    page.wait_for_selector(_DRAWN, state="attached")
    return page


def visit(page, url):
    page.goto(url, wait_until="commit")
    return drawn(page)
