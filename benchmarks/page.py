"""How long the overview takes to appear in headless Chromium, over a million calls."""

import statistics
import time
from pathlib import Path

import synthetic
from playwright.sync_api import Page

from support.browser import chromium, visit
from support.product import Product

CALLS = 1_000_000
LOADS = 5
_SETTLE_MS = 3000
_RANGES = {"default_range": "", "all_time": "?since=all"}


def measure(root: Path) -> dict[str, float]:
    """Median seconds from asking for the page to its last figure, chart and calendar included."""
    product = Product(root)
    synthetic.fill(product.data, CALLS)
    with product.serving() as sidecar, chromium() as browser:
        # One window for all loads. In a new one, Chromium is still loading its own interface.
        page = browser.new_page()
        page.wait_for_timeout(_SETTLE_MS)
        return {
            f"overview_{name}_seconds": statistics.median(
                _load(page, f"{sidecar.url}/{query}") for _ in range(LOADS)
            )
            for name, query in _RANGES.items()
        }


def _load(page: Page, url: str) -> float:
    # Every load is cold: the browser forgets the page's files, and the sidecar keeps no answers.
    page.goto("about:blank")
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    start = time.perf_counter()
    visit(page, url)
    seconds = time.perf_counter() - start
    assert page.locator(".chart canvas").count() == 1, page.inner_text("body")
    # The filters' choices come last, and would compete with the next load.
    page.wait_for_load_state("networkidle")
    return seconds
