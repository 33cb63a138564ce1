"""What the page says when it has no figures, or older ones."""

import glob
import time

import pytest
from playwright.sync_api import expect

from support import samples
from support.browser import visit
from support.page import card_figures, tile
from support.product import eventually
from support.restrictions import need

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


def test_a_page_beyond_the_last_says_so(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=calls&model=by-hand&page=99")
    expect(page.locator("main")).to_contain_text("There is no page 99. This list has 1 page.")
    page.get_by_role("link", name="Go to the last page").click()
    expect(page.locator("tbody tr")).to_have_count(4)


def test_an_ambiguous_or_unknown_id_and_a_missing_rate_are_named(product, new_page):
    product.configure('currency = "CNY"')
    ids = [f"{'0' * 31}{end}" for end in "ab"]
    for name in ids:
        line = samples.line(name, sessionId=f"twins-{name[-1]}", data={"messageId": name})
        samples.write_transcript(product.home, [line], name)
    product.run("scan")
    with product.serving() as sidecar:
        page = new_page(f"{sidecar.url}/?since=all&view=sessions&session=twins-")
        expect(page.get_by_role("alert")).to_contain_text("Several ids start with “twins-”.")
        page.get_by_role("link", name="twins-b").click()
        expect(page.locator(".crumbs h2")).to_have_text("twins-b")
        expect(tile(page, "cost")).to_contain_text("In USD, as currency_rate is not set")
        expect(page.locator("main > .notes")).to_contain_text("in USD, because currency_rate")
        visit(page, f"{sidecar.url}/?since=all&view=sessions&session=twin&call=000000")
        expect(page.locator("main")).to_contain_text("No session has this id.")
        expect(page.get_by_role("dialog")).to_contain_text("Several ids start with “000000”.")
        page.get_by_role("dialog").locator("a.id").first.click()
        assert card_figures(page)["total"] == "110"


def test_an_open_page_follows_the_clock_although_no_call_arrives(product, new_page):
    library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    need(library, "libfaketime is not installed")
    clock = product.root / "clock"
    faked = [f"LD_PRELOAD={library[0]}", f"FAKETIME_TIMESTAMP_FILE={clock}", "FAKETIME_NO_CACHE=1"]
    faked += ["FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0", "NO_FAKE_STAT=1"]

    def set_clock(hours):
        """To so many hours after the first call, which is at 08:00."""
        offset = round(samples.START / 1000 + hours * 3600 - time.time())
        samples.write(clock.with_suffix(".new"), f"{offset:+}".encode()).replace(clock)

    def in_time(hours, *texts):
        set_clock(hours)
        eventually(lambda: page.clock.fast_forward(10_000) or texts[0] in page.inner_text("main"))
        assert all(text in page.inner_text("main") for text in texts)

    product.configure("monthly_credits = 1000")
    calls = [("early", 0, 210), ("late", 71 * 3_600_000, 30)]
    lines = [samples.line(name, at=at, usage={"credit": n}) for name, at, n in calls]
    samples.write_transcript(product.home, lines)
    product.run("scan")
    set_clock(71.5)
    with product.serving(prefix=["env", *faked]) as sidecar:
        page = new_page(f"{sidecar.url}/?since=today", fake_clock=True)
        in_time(71.5, "pace of 80 a day", "110 tokens")
        # On the same day, the early call leaves the three days that gave that pace.
        in_time(72.5, "pace of 34.29 a day", "110 tokens")
        in_time(88.1, "No calls match")
        expect(page.get_by_label("First day")).to_have_value("2026-10-03")
