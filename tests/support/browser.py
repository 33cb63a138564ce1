"""Headless Chromium, for the page's tests and its benchmark."""

import os
import shutil
import tempfile
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, _NAMES)), None)
MISSING = f"none of {', '.join(_NAMES)} is on PATH"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_QUIET.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
# Ends when the view has its figures, and its chart if it has one. Playwright's own waits look only
# twice a second, which would be most of what the benchmark measures.
_DRAWN = """() => new Promise((done, fail) => {
    setTimeout(() => fail(new Error("the view was never drawn")), 60_000);
    const isDrawn = () => document.querySelector("main[aria-busy=false]:not(:has(.chart:empty))");
    const look = () => (isDrawn() ? done() : requestAnimationFrame(look));
    look();
})"""


@contextmanager
def own_environment():
    """For a browser, so that it reads and writes nothing in the real home."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        yield kept | {"HOME": home, "USERPROFILE": home, "TMPDIR": home, "TEMP": home}


@contextmanager
def chromium():
    assert CHROMIUM, MISSING
    with sync_playwright() as playwright, own_environment() as env:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET, env=env)
        try:
            yield browser
        finally:
            browser.close()


def drawn(page):
    page.evaluate(_DRAWN)
    return page


def visit(page, url):
    page.goto(url, wait_until="commit")
    return drawn(page)
