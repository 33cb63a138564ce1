"""How long the overview takes to appear in headless Chromium, over a million calls."""

import statistics
import time
from pathlib import Path

import synthetic
from playwright.sync_api import Browser

from support.browser import chromium, visit
from support.product import Product

CALLS = 1_000_000
LOADS = 5
_RANGES = {"default_range": "", "all_time": "?since=all"}


def measure(root: Path) -> dict[str, float]:
    """Median seconds from asking for the page to its last figure, chart and calendar included."""
    product = Product(root)
    synthetic.fill(product.data, CALLS)
    with product.serving() as sidecar, chromium() as browser:
        return {
            f"overview_{name}_seconds": statistics.median(
                _load(browser, f"{sidecar.url}/{query}") for _ in range(LOADS)
            )
            for name, query in _RANGES.items()
        }


def _load(browser: Browser, url: str) -> float:
    # A new context has nothing cached, and the sidecar keeps no answers.
    with browser.new_context() as context:
        page = context.new_page()
        start = time.perf_counter()
        visit(page, url)
        seconds = time.perf_counter() - start
        assert page.locator(".chart canvas").count() == 1, page.inner_text("body")
        # The filters' choices come last, and would compete with the next load.
        page.wait_for_load_state("networkidle")
        return seconds
