"""The overview: its figures, chart, findings and credits."""

import re

import pytest
from playwright.sync_api import expect

from buddyledger.reports.why.findings import THRESHOLDS
from support import claude_lines, clients
from support.browser import drawn, visit
from support.page import FORMULA, LONG_NAMES, column, downloaded, parameters, press, tile

pytestmark = pytest.mark.slow


def test_the_overview_shows_the_terminals_totals_and_what_they_leave_out(sidecar, new_page):
    report = sidecar.product.json("report", "--by", "model")
    total, page = report["total"], new_page(f"{sidecar.url}/?since=all")
    expect(tile(page, "tokens")).to_contain_text(f"{total['total_tokens']:,} tokens")
    expect(tile(page, "tokens")).to_contain_text(f"Omits {total['calls_without_counts']} call")
    expect(tile(page, "cost")).to_contain_text(f"¥{total['cost']:,.2f}")
    expect(tile(page, "cost").locator(".omission")).to_have_text(
        [
            re.compile(f"Omits {total['calls_without_counts']} calls? without counts"),
            "Omits the rest of 1 partial call",
            re.compile(f"Omits {total['calls_without_price']} unpriced"),
        ]
    )
    expect(tile(page, "credits")).to_contain_text("at least")
    expect(page.locator("main")).to_contain_text("of 2,000 used")
    listed = page.locator("[data-breakdown=model] li a").all_text_contents()
    assert listed == [row["model"] for row in report["rows"]]
    colours = page.locator(".chart canvas").evaluate("""(canvas) => [...new Set(new Uint32Array(
        canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer))]""")
    swatches = page.locator(".panel:has(.chart) .swatch").evaluate_all(
        "(all) => all.map((e) => getComputedStyle(e).backgroundColor.match(/\\d+/g).map(Number))"
    )
    assert len(swatches) >= 4
    assert all(int.from_bytes([255, *rgb[::-1]]) in colours for rgb in swatches[:3])


def test_the_keyboard_reads_the_chart_and_picks_a_day(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=2026-09-29&until=2026-10-05&model=by-hand")
    page.locator(".chart").press("Home")
    expect(page.locator(".tip")).to_contain_text("Sep 29, 2026")
    expect(page.locator(".tip")).to_contain_text("Total11,990")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tip")).to_contain_text("Sep 30, 2026No calls")
    page.locator(".calendar [data-key='2026-09-30']").press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator(".calendar [aria-current]")).to_be_focused()
    assert parameters(page) == {"since": "2026-09-29", "until": "2026-09-29", "model": "by-hand"}


def test_products_are_named_and_one_without_credits_shows_none(product, agent_runs, new_page):
    runs = [agent_runs["claude-code"][0], agent_runs["codex"][0]]
    with product.serving() as running:
        page = new_page(f"{running.url}/?since=all")
        expect(page.locator(".set-up")).to_contain_text("Claude Code, Codex, Gemini CLI")
        clients.write_files(clients.home_files(runs), product.home)
        product.run("scan")
        page.reload()
        products = page.locator("[data-breakdown=product]")
        expect(products.locator("li")).to_have_count(2)
        expect(page.locator("body")).not_to_contain_text(re.compile("credits", re.IGNORECASE))
        products.get_by_role("link", name="Claude Code").click()
        expect(products).to_have_count(0)
        assert parameters(page)["product"] == "claude-code"


@pytest.mark.parametrize("gesture", ["click", "tap"])
def test_a_bar_leads_to_its_day(sidecar, new_page, gesture):
    page = new_page(f"{sidecar.url}/?since=2026-09-27&until=2026-10-03&model=by-hand")
    plot = page.locator(".u-over")
    getattr(plot, gesture)(position={"x": plot.bounding_box()["width"] * 2.5 / 7, "y": 100})
    expect(page.locator("main")).to_contain_text("By hour")
    assert parameters(page) == {"since": "2026-09-29", "until": "2026-09-29", "model": "by-hand"}


def test_the_allowance_stays_without_calls_and_keeps_its_estimate_apart(sidecar, new_page):
    cycle = sidecar.request("GET", "/api/overview").json()["allowance"]
    page = new_page(f"{sidecar.url}/?model=by-hand")
    press(page, "Today")
    expect(drawn(page).locator("main")).to_contain_text("No calls match")
    expect(page.locator("main")).to_contain_text("Credit allowance")

    def worded(**figures):
        return page.evaluate(
            """async (cycle) => (await import("/static/views/allowance.js"))
                .allowance(cycle).querySelector("p").textContent""",
            cycle | {"credits": 560, "calls_without_credits": 9} | figures,
        )

    both = "At least 540.17 of 560 used, and an estimated 45 more.About 25.17 over."
    assert both in worded(used=540.17, estimated=45, left=-25.17)
    assert "At most 19.83 left." in worded(used=540.17, estimated=None, left=19.83)
    assert "used is unknown" in worded(used=None, estimated=None, left=None)


def test_credits_are_at_least_with_the_estimate_apart_or_unknown(sidecar, hub, new_page):
    page = new_page(f"{sidecar.url}/?since=all&model=spanning")
    expect(tile(page, "credits").locator(".value")).to_have_text("at least 8")
    # 31,000 tokens at 8 credits for 65,000.
    expect(tile(page, "credits")).to_contain_text("An estimated 3.82 more for 1 call")
    visit(page, f"{hub.url}/?since=all")
    expect(tile(page, "credits").locator(".value")).to_have_text("unknown")


def test_the_findings_are_those_of_why(sidecar, new_page):
    why = sidecar.product.json("why", "--since", "30d")
    found = [*why["findings"], why["cheaper_model"]]
    assert why["findings"]
    page = new_page(sidecar.url)
    expect(page.locator(".findings strong")).to_have_text([f"{f['share']:.1%}" for f in found])
    expect(page.locator(".findings")).not_to_contain_text("undefined")
    words = page.evaluate("async () => (await import('/static/locales/en.js')).default")
    assert all(f"finding.{kind}" in words for kind in THRESHOLDS)


def test_small_amounts_never_read_as_0(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&project={LONG_NAMES[0]}")
    expect(tile(page, "cost").locator(".value")).to_have_text("¥0.000021")
    expect(tile(page, "credits").locator(".value")).to_have_text("0.0004")


def test_a_download_is_the_terminals_file_and_holds_no_formula(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=2026-01-01&until=2026-09-30")
    name, content = downloaded(page, "project")
    flags = ("--since", "2026-01-01", "--until", "2026-09-30", "--by", "project", "--format", "csv")
    assert content.decode() == sidecar.product.run("report", *flags)
    assert f"\n'{FORMULA}," in content.decode()
    assert name == "buddyledger-project-2026-01-01-to-2026-09-30.csv"


def test_clients_compare_by_hit_rate_and_the_cost_of_a_call(mixed, new_page):
    page = new_page(f"{mixed.url}/?since=all")
    products = page.locator("[data-breakdown=product]")
    codebuddy = products.locator("li").filter(has_text="CodeBuddy").locator(".share")
    # 50,000 uncached tokens at $2 a million, 150,000 cached at $0.50, and 100 of output at $8.
    expect(codebuddy).to_contain_text(["75.0%", "¥1.23"])
    expect(products.locator(".ranking-head")).to_contain_text("Cache hitList price a call")
    press(page, "Credits")
    expect(codebuddy).to_have_text(["100.0%", "75.0%", "2"])


def test_the_bill_leads_and_the_list_price_is_never_taken_for_it(mixed, new_page):
    page = new_page(f"{mixed.url}/?since=all&view=calls&unit=money&model=by-hand")
    expect(page.locator(".tile dt")).to_contain_text(
        ["CodeBuddy credits", "Bill", "Total tokens", "List price, not your bill"]
    )
    expect(tile(page, "bill").locator(".value")).to_have_text("¥6.40")
    expect(page.locator("main")).not_to_contain_text(re.compile("Estimated cost|cache saved"))
    assert column(page, "List price")[0] == "¥1.23"
    page.locator("tbody a").first.click()
    expect(page.locator(".card-total")).to_contain_text("List price, not your bill")
    expect(page.get_by_role("dialog")).to_contain_text("Billed: 2 credits (¥0.10)")


def test_a_finding_in_credits_counts_only_the_calls_that_took_them(mixed, new_page):
    page = new_page(f"{mixed.url}/?since=all&unit=credits")
    expect(page.locator(".findings")).to_contain_text(
        "64 calls with a context of over 150,000 tokens took 128 credits (¥6.40)."
    )
    press(page, "Tokens")
    expect(page.locator("#findings h3")).to_have_text(
        ["Paid in credits", "Paid by subscription or key"]
    )
    expect(page.locator(".findings")).to_contain_text(["64 calls with", "at list prices"])


def test_a_tier_has_its_breakdown_its_mark_and_its_missing_price(mixed, new_page):
    report = mixed.product.json("report", "--by", "tier", "--unit", "money")["rows"]
    cost = next(row["cost"] for row in report if row["tier"] == "fast")
    page = new_page(f"{mixed.url}/?since=all&unit=money")
    expect(page.locator("main > .notes")).to_contain_text("claude-haiku-4-5 in the tier unheard-of")
    fast = page.locator("[data-breakdown=tier] li").filter(has_text="Fast")
    expect(fast.locator(".amount")).to_have_text(f"¥{cost:.2f}")
    fast.get_by_role("link").click()
    page.get_by_role("link", name="Calls", exact=True).click()
    expect(page.locator("tbody .badge")).to_have_text(["Fast"])
    page.locator("tbody a").click()
    expect(page.locator(".measures")).to_contain_text("Web searches2Request and search fees¥0.14")


def test_tokens_without_any_call_have_no_mean(product, new_page):
    totals = claude_lines.total({claude_lines.MODEL: 100, "claude-haiku-4-5": 500})
    claude_lines.write_session(product.home, claude_lines.prompt(1), claude_lines.reply(2), totals)
    product.run("scan")
    with product.serving() as running:
        page = new_page(f"{running.url}/?since=all&model=claude-haiku-4-5")
        expect(tile(page, "tokens")).to_contain_text("550 tokens")
        expect(tile(page, "calls")).to_have_text("Calls0")
