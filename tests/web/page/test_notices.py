"""What the page says when it has no figures, or older ones."""

import pytest
from playwright.sync_api import expect

from support import samples
from support.page import tile
from support.product import eventually

pytestmark = pytest.mark.slow


def test_an_empty_store_explains_set_up_and_then_refreshes_by_itself(product, new_page):
    with product.serving() as sidecar:
        eventually(lambda: sidecar.request("GET", "/api/overview").status == 200)
        page = new_page(f"{sidecar.url}/?since=all", fake_clock=True)

        def in_time(text):
            eventually(lambda: page.clock.fast_forward(10_000) or text in page.inner_text("body"))

        expect(page.locator("main")).to_contain_text(f"env --endpoint '{sidecar.url}')")
        expect(page.locator("main")).to_contain_text("On a hub")
        sidecar.post(samples.export(samples.stream_span("first", 100, 10)))
        in_time("110 tokens")
        product.configure("monthly_credits = = 5")
        in_time("The settings file has a mistake.")
        product.configure("monthly_credits = 500")
        in_time("Credit allowance")
        expect(page.get_by_role("alert")).to_be_empty()
    in_time("The sidecar does not answer")
    expect(tile(page, "tokens")).to_contain_text("110 tokens")
