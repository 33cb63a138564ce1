"""A call's card."""

import pytest
from playwright.sync_api import expect

from support.page import WORKED, card_figures, parameters, press, tile

pytestmark = pytest.mark.slow


def test_the_switch_changes_the_whole_card(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=sessions&session={WORKED}")
    page.locator("tbody tr").first.click()
    card = page.get_by_role("dialog")
    names = ["total", "input", "uncached", "cache_read", "cache_write", "input_audio"]
    names += ["output", "text", "reasoning", "output_audio", "speed"]
    tokens = "11,000 10,000 2,500 6,000 1,000 500 1,000 600 300 100 250"
    assert card_figures(page) == dict(zip(names, tokens.split(), strict=True))
    expect(card.locator(".chip")).to_have_text(["OTLP span", "Transcript"])
    expect(card.locator("[data-side=input] .bar i")).to_have_count(4)
    expect(card.locator("[data-side=output] .bar i")).to_have_count(3)
    press(card, "Points")
    points = "25,200 16,000 5,000 3,000 3,000 5,000 9,200 4,800 2,400 2,000 2,300 8,000"
    assert card_figures(page) == dict(zip([*names, "saved"], points.split(), strict=True))
    widths = [
        part.bounding_box()["width"] for part in card.locator("[data-side=input] .bar i").all()
    ]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 0.6, 0.6, 1], abs=0.01)
    press(card, "Money")
    assert card_figures(page)["total"] == "¥0.1764"
    press(card, "Credits")
    assert card_figures(page) == {"total": "1.25", "rate": "113.64"}
    expect(card.locator(".bar")).to_have_count(0)
    page.reload()
    assert card_figures(page)["total"] == "1.25"


def test_unknown_shows_as_unknown_and_the_keyboard_reaches_the_card(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=sessions&session={WORKED}")
    links = page.locator("tbody a")
    # A busy browser tells of a closed dialog only after the next keys. This one never does.
    page.evaluate("addEventListener('close', (event) => event.stopPropagation(), true)")

    def move_on(rows):
        page.keyboard.press("Escape")
        assert "call" not in parameters(page)
        for _ in range(rows):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        return card_figures(page)

    links.nth(1).press("Enter")
    known = {name: text for name, text in card_figures(page).items() if text != "unknown"}
    sides = {"input": "200", "input unsplit": "200", "output": "20", "output unsplit": "20"}
    assert known == sides | {"total": "220"}
    assert move_on(2)["output"] == "40"
    expect(page.get_by_role("table", name="Conflict").locator("tbody tr")).to_have_text(
        ["Transcript40040", "OTLP span40041"]
    )
    assert set(move_on(1).values()) == {"unknown"}


def test_a_partial_call_counts_its_input_and_unpriced_audio_is_named(sidecar, new_page):
    page = new_page(
        f"{sidecar.url}/?since=all&view=calls&model=gpt-4o-mini&model=claude-*&product=api"
    )
    expect(tile(page, "tokens")).to_contain_text("8,867 tokens")
    expect(page.locator("main")).to_contain_text("as far as known: 1 partial call")
    expect(page.locator("main")).to_contain_text("(gpt-4o-mini with audio)")
    page.get_by_role("row").filter(has_text="Partial").click()
    figures = card_figures(page)
    assert [figures[n] for n in ("total", "input", "output")] == ["7,010", "7,010", "unknown"]
    expect(page.get_by_role("dialog")).to_contain_text("so only its input counts")


def test_a_card_shows_its_rates_and_one_hour_writes_apart(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=calls&model=hourly&product=api&unit=points")
    page.locator("tbody a").click()
    figures = card_figures(page)
    assert [figures[n] for n in ("cache_write", "cache_write_1h", "total")] == [
        "5,625",
        "3,000",
        "11,655",
    ]
    working = ["10 × 3", "5,000 × 0.3", "1,500 × 3.75", "500 × 6", "100 × 15"]
    expect(page.locator(".working")).to_have_text(working)
    press(page.get_by_role("dialog"), "Money")
    expect(page.locator(".working").nth(3)).to_have_text("500 × ¥42.00/M")
