"""Coverage: what each source saw."""

import pytest
from playwright.sync_api import expect

from support.browser import drawn
from support.page import parameters, press, tile

pytestmark = pytest.mark.slow


def test_coverage_has_the_terminals_totals_and_each_sources_tokens(sidecar, new_page):
    total = sidecar.product.json("coverage")["total"]
    page = new_page(f"{sidecar.url}/?since=all&view=coverage")
    expect(page.locator("main")).to_contain_text(
        f"would claim {total['claimed_tokens']:,} tokens. The calls used {total['total_tokens']:,}."
    )
    page.get_by_label("Model", exact=True).select_option("by-hand")
    sources = drawn(page).get_by_role("table", name="What each source saw")
    transcript = sources.get_by_role("row").filter(has_text="Transcript")
    expect(transcript.locator("td.number")).to_have_text(["100.0%", "4", "12.0K", "2", "550"])


def test_a_forks_copies_are_explained(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=coverage&model=spanning")
    expect(page.locator("main")).to_contain_text("Includes copies of 10,000 tokens, counted once")


def test_conflicts_lead_to_their_calls(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=coverage&project=demo-app")
    tile(page, "conflicts").get_by_role("link").click()
    expect(page.locator("tbody .badge")).to_have_text(["Compaction", "Conflict"])
    page.locator("tbody tr").click()
    expect(page.get_by_role("table", name="Conflict")).to_be_visible()
    press(page, "Close")
    page.get_by_role("link", name="Coverage").click()
    expect(tile(page, "tokens")).to_contain_text("11,990 tokens")
    assert parameters(page) == {"since": "all", "view": "coverage", "project": "demo-app"}
