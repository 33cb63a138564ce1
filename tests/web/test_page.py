"""The page in headless Chromium, against a running sidecar."""

import re
from contextlib import ExitStack
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from support import browser as browsers
from support import clients, demo, samples
from support import provider_mock as mock
from support.browser import drawn, visit
from support.product import Product, eventually
from support.restrictions import need

MARKUP = "<img src=x onerror=alert(1)>"
WORKED = "session-worked-by-hand"
SETTINGS = """
currency = "CNY"
currency_rate = 7
monthly_credits = 2000
[[prices]]
model = "by-hand"
input = 2
cache_read = 0.5
cache_write = 3
input_audio = 10
output = 8
output_audio = 20
"""
expect.set_options(timeout=30_000)


def write_special_calls(product):
    """One session whose figures can be worked out by hand, and one of hostile names."""
    rich = {"prompt_cache_hit_tokens": 6000, "prompt_cache_write_tokens": 1000, "credit": 1.25}
    rich["prompt_tokens_details"] = {"audio_tokens": 500}
    rich["completion_tokens_details"] = {"reasoning_tokens": 300, "audio_tokens": 100}
    own = {"sessionId": WORKED, "model": "by-hand"}
    lines = [
        samples.line("rich", 10_000, 1000, usage=rich, **own),
        samples.line("bare", 200, 20, at=10_000, **own),
        samples.line("helper", 300, 30, at=20_000, data={"isSubAgent": True}, **own),
        samples.line("summary", 400, 40, at=30_000, data={"agent": "compact"}, **own),
    ]
    samples.write_transcript(product.home, lines, WORKED)
    hostile = samples.line("hostile", model=MARKUP, sessionId=MARKUP, cwd=f"/home/{MARKUP}")
    samples.write_transcript(product.home, [hostile], "hostile")
    session = {"codebuddy.session_id": WORKED}
    failed = session | {"stream.status": "error"}
    return samples.export(
        samples.stream_span("rich", 10_000, 1000, values=session, took=4200),
        samples.stream_span("summary", 400, 41, values=session, at=30_000),
        samples.stream_span("failed", values=failed, at=40_000),
        resource={"workspacePath": "/home/dev/demo-app"},
    )


@pytest.fixture(scope="module")
def browser():
    need(browsers.CHROMIUM, browsers.MISSING)
    with browsers.chromium() as running:
        yield running


@pytest.fixture(scope="module")
def sidecar(browser, tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("page"))
    product.configure(SETTINGS)
    spans = samples.json_lines([write_special_calls(product)])
    demo.fill(product, 14, samples.write(product.root / "special.json", spans))
    with product.serving() as running:
        running.product = product
        yield running


@pytest.fixture(scope="module")
def hub(browser, tmp_path_factory):
    """Three users and an unknown one. The calls are of an earlier year, whose dates are longest."""
    product = Product(tmp_path_factory.mktemp("hub"))
    calls = [
        ("dev-01", "alone", 40_000_000),
        ("dev-01", "shared", 300),
        ("dev-02", "shared", 200),
        (MARKUP, "an-id-of-20-letters-", 100),
        (None, "nobodys", 50),
    ]
    exports = []
    for n, (user, session, given) in enumerate(calls):
        values, at = {"codebuddy.session_id": session}, (n - 700) * 24 * demo.HOUR_MS
        resource = {"workspacePath": "/work/a-project-with-a-long-name"}
        resource |= {"userId": user} if user else {}
        span = samples.stream_span(f"call {n}", given, 10, values=values, at=at)
        exports.append(samples.export(span, resource=resource))
    product.run("import", samples.write(product.root / "team.jsonl", samples.json_lines(exports)))
    with product.serving() as running:
        yield running


@pytest.fixture(scope="module")
def usual_page(browser):
    """Shared by the tests that need no options, since a new one costs a browser process."""
    return browser.new_page(locale="en-US")


@pytest.fixture
def new_page(browser, usual_page):
    """Opens a page. It may not log an error, break the policy, or ask another host for anything."""
    problems = []

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    def open_page(url, *, fake_clock=False, **options):
        page, host = usual_page, urlsplit(url).netloc
        if options or fake_clock:
            page = stack.enter_context(browser.new_page(**{"locale": "en-US"} | options))
        if fake_clock:
            page.clock.install()
        listeners = {
            "console": on_console,
            "pageerror": lambda error: problems.append(error),
            "dialog": lambda dialog: problems.append(dialog.message),
            "request": lambda sent: urlsplit(sent.url).netloc == host or problems.append(sent.url),
        }
        for event, listener in listeners.items():
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        return visit(page, url)

    with ExitStack() as stack:
        yield open_page
    assert problems == []


def parameters(page):
    query = parse_qs(page.evaluate("location.search")[1:], keep_blank_values=True)
    return {name: values[0] for name, values in query.items()}


def tile(page, name):
    return page.locator(f"[data-tile={name}]")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def card_figures(page):
    page.wait_for_selector("dialog .side")
    return page.evaluate("""() => Object.fromEntries(
        [...document.querySelectorAll("dialog [data-figure]")].map((e) => {
            const side = e.closest("[data-side]")?.dataset.side;
            const name = e.dataset.figure;
            return [name === "unsplit" ? `${side} unsplit` : name, e.textContent];
        }))""")


def test_the_overview_shows_the_terminals_totals_and_what_they_leave_out(sidecar, new_page):
    report = sidecar.product.json("report", "--by", "model")
    total, page = report["total"], new_page(f"{sidecar.url}/?since=all")
    expect(tile(page, "tokens")).to_contain_text(f"{total['total_tokens']:,} tokens")
    expect(tile(page, "tokens")).to_contain_text(f"Omits {total['calls_without_counts']} call")
    expect(tile(page, "cost")).to_contain_text(f"¥{total['cost']:,.2f}")
    expect(tile(page, "cost").locator(".omission")).to_have_text(
        [
            re.compile(f"Omits {total['calls_without_counts']} calls? without counts"),
            re.compile(f"Omits {total['calls_without_price']} unpriced"),
        ]
    )
    expect(tile(page, "credits")).to_contain_text(f"Omits {total['calls_without_credits']} calls")
    expect(page.locator("main")).to_contain_text("of 2,000 used")
    listed = page.locator("[data-breakdown=model] a").all_text_contents()
    assert listed == [row["model"] for row in report["rows"]]
    colours = page.locator(".chart canvas").evaluate("""(canvas) => [...new Set(new Uint32Array(
        canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer))]""")
    swatches = page.locator(".panel:has(.chart) .swatch").evaluate_all(
        "(all) => all.map((e) => getComputedStyle(e).backgroundColor.match(/\\d+/g).map(Number))"
    )
    assert len(swatches) >= 4
    assert all(int.from_bytes([255, *rgb[::-1]]) in colours for rgb in swatches[:3])

    page.get_by_role("link", name="Coverage").click()
    claimed = sidecar.request("GET", "/api/coverage").json()["total"]["claimed_tokens"]
    expect(page.locator("main")).to_contain_text(
        f"would claim {claimed:,} tokens. The calls used {total['total_tokens']:,}."
    )
    expect(page.get_by_role("table", name="What each source saw")).to_contain_text("Trace file")


def test_the_range_and_the_filters_live_in_the_address(sidecar, new_page):
    page = new_page(sidecar.url)
    press(page, "All time")
    page.get_by_label("Model", exact=True).select_option("by-hand")
    expect(tile(page, "tokens")).to_contain_text("11,990 tokens")
    assert parameters(page) == {"since": "all", "model": "by-hand"}
    page.reload()
    expect(tile(page, "tokens")).to_contain_text("11,990 tokens")
    expect(page.get_by_label("Model", exact=True)).to_have_value("by-hand")

    page.get_by_label("Last day").fill("2026-09-28")
    expect(page.locator("main")).to_contain_text("No calls match")
    page.get_by_label("First day").fill("2026-09-29")
    expect(page.locator("main")).to_contain_text("By hour")
    assert parameters(page) == {"since": "2026-09-29", "until": "2026-09-29", "model": "by-hand"}
    page.go_back()
    expect(page.get_by_label("Model", exact=True)).to_have_value("All")

    visit(page, f"{sidecar.url}/?since=soon")
    expect(page.get_by_role("alert")).to_contain_text("'soon' is not a date")


def test_a_session_opens_to_its_calls_and_the_switch_changes_the_whole_card(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=sessions")
    expect(page.locator("tbody tr")).to_have_count(25)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2 of")
    page.get_by_label("Project", exact=True).select_option("demo-app")
    page.get_by_role("cell", name="demo-app").click()
    rows = page.get_by_role("table", name="Calls in order").locator("tbody tr")
    expect(rows).to_have_count(5)
    marks = [row.locator(".badge").all_inner_texts() for row in rows.all()]
    assert marks == [[], [], ["Subagent"], ["Compaction", "Conflict"], ["Failed"]]

    rows.first.click()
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
    assert card_figures(page) == dict.fromkeys(names, "unknown") | {"total": "1.25"}
    page.reload()
    assert card_figures(page)["total"] == "1.25"


def test_unknown_shows_as_unknown_and_the_keyboard_reaches_the_card(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&view=sessions&session={WORKED}")
    links = page.locator("tbody a")

    def move_on(rows):
        page.keyboard.press("Escape")
        expect(page.locator("tbody a:focus")).to_have_count(1)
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
        ["OTLP span40041", "Transcript40040"]
    )
    assert set(move_on(1).values()) == {"unknown"}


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


def test_chinese_follows_the_browser_and_names_points_and_credits_apart(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all", locale="zh-CN")
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")
    expect(page.locator("#units button")).to_have_text(["Token", "成本积分", "金额", "平台积分"])
    expect(tile(page, "cost")).to_contain_text("成本积分")
    expect(tile(page, "credits")).to_contain_text("平台积分")
    english, chinese = page.evaluate("""() => Promise.all(["en", "zh-CN"].map(
        async (name) => (await import(`/static/locales/${name}.js`)).default))""")
    assert {key: set(re.findall(r"{(\w+)", text)) for key, text in english.items()} == {
        key: set(re.findall(r"{(\w+)", text)) for key, text in chinese.items()
    }
    page.get_by_label("语言").select_option("en")
    expect(tile(page, "tokens")).to_contain_text("Total tokens")
    expect(tile(visit(page, f"{sidecar.url}/?since=all"), "tokens")).to_contain_text("Total tokens")


def test_hostile_names_show_as_text_everywhere(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all")

    def shown(selector):
        expect(page.locator(selector).first).to_contain_text(MARKUP)
        assert page.locator("img").count() == 1  # The logo.

    shown("main > .notes")
    page.locator("[data-breakdown=project]").get_by_role("link", name=MARKUP).click()
    expect(tile(page, "tokens")).to_contain_text("110 tokens")
    shown("[data-breakdown=model]")
    shown(".filter[data-active] option:checked")
    page.get_by_role("link", name="Sessions").click()
    shown("tbody")
    page.locator("tbody a").click()
    shown(".crumbs h2")
    page.locator("tbody a").click()
    shown("#card-title")
    shown(".card-place")


def test_a_dark_phone_has_every_view_without_sideways_scrolling(sidecar, new_page):
    size = {"width": 360, "height": 740}
    page = new_page(f"{sidecar.url}/?since=all", viewport=size, color_scheme="dark")

    def brightness():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert brightness() < 60
    page.get_by_label("Theme").select_option("light")
    assert brightness() > 200
    for step in ("[data-key=overview]", "[data-key=coverage]", "[data-key=sessions]", "tbody a"):
        page.locator(step).first.click()
        assert drawn(page).evaluate("document.documentElement.scrollWidth") <= size["width"]
    page.locator("tbody a").first.click()
    card_figures(page)
    assert page.get_by_role("dialog").evaluate("(e) => e.scrollWidth <= e.clientWidth")


def test_users_show_when_the_selection_has_several(hub, new_page):
    page = new_page(f"{hub.url}/?since=all")
    users = page.locator("[data-breakdown=user]")
    expect(users.locator("h2")).to_have_text("By user")
    expect(users.locator("a")).to_have_text(["dev-01", "dev-02", MARKUP, "unknown"])
    expect(users.locator("li").nth(1)).to_contain_text("210")
    page.get_by_role("link", name="Sessions").click()
    expect(page.locator("th").nth(1)).to_have_text("User")
    expect(page.locator("td:nth-child(2)")).to_have_text(["unknown", MARKUP, "dev-01, …", "dev-01"])
    page.go_back()
    users.get_by_role("link", name="dev-02").click()
    expect(tile(page, "tokens")).to_contain_text("210 tokens")
    expect(users).to_have_count(0)
    assert parameters(page) == {"since": "all", "user": "dev-02"}

    visit(page, f"{hub.url}/?since=all&lang=zh-CN")
    expect(users.locator("h2")).to_have_text("按用户")
    page.locator("[data-key=sessions]").click()
    expect(page.locator("th").nth(1)).to_have_text("用户")


def test_one_known_user_and_an_unknown_one_are_not_several(hub, new_page):
    page = new_page(f"{hub.url}/?since=all&user=dev-01&user=")
    # The filters' choices are asked for after the users have been drawn.
    expect(page.get_by_label("User", exact=True)).to_contain_text("dev-02")
    expect(page.locator("#users")).to_be_hidden()
    page.get_by_role("link", name="Sessions").click()
    expect(page.locator("th").nth(1)).to_have_text("Project")


def test_the_sessions_table_fits_a_phone_in_both_languages(sidecar, hub, new_page):
    for server, filters in ((sidecar, [""]), (hub, ["", "&user=dev-01"])):
        page = new_page(server.url, viewport={"width": 360, "height": 740})
        for query in (f"lang={name}{more}" for name in ("zh-CN", "en") for more in filters):
            visit(page, f"{server.url}/?since=all&view=sessions&{query}")
            assert page.locator(".scroll").evaluate("(e) => e.scrollWidth - e.clientWidth") == 0


def test_a_late_response_never_overwrites_a_newer_one(sidecar, new_page):
    page = new_page(f"{sidecar.url}/?since=all&model=by-hand")
    # Holds an answer that has fully arrived, which cancelling the request can no longer stop.
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (url) => {
            if (!String(url).includes("overview?since=7d")) return real(url);
            const response = await real(url);
            const text = await response.text();
            await new Promise((resolve) => (window.release = resolve));
            return Object.assign(response, { text: async () => text });
        };
    }""")
    press(page, "7 days")
    eventually(lambda: page.evaluate("'release' in window"))
    press(page, "All time")
    expect(tile(drawn(page), "tokens")).to_contain_text("11,990 tokens")
    page.evaluate("() => { release(); return new Promise((done) => setTimeout(done)); }")
    assert "11,990 tokens" in page.inner_text("main")


def test_a_partial_call_counts_its_input_and_unpriced_audio_is_named(product, new_page):
    product.run("import", stdin=samples.json_lines([mock.chat()[0], mock.anthropic()[1][0]]))
    ((call_id,),) = product.rows("SELECT call_id FROM calls WHERE output_tokens IS NULL")
    with product.serving() as sidecar:
        page = new_page(f"{sidecar.url}/?since=all")
        expect(tile(page, "tokens")).to_contain_text("8,867 tokens")
        expect(page.locator("main")).to_contain_text("as far as known: 1 partial call")
        expect(page.locator("main")).to_contain_text("(gpt-4o-mini with audio)")
        visit(page, f"{sidecar.url}/?since=all&call={call_id}")
        figures = card_figures(page)
        assert [figures[n] for n in ("total", "input", "output")] == ["7,010", "7,010", "unknown"]
        expect(page.get_by_role("dialog")).to_contain_text("so only its input counts")
        page.goto("about:blank")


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
    in_time("The sidecar does not answer")
    expect(tile(page, "tokens")).to_contain_text("110 tokens")


def test_products_are_named_and_one_without_credits_shows_none(product, agent_runs, new_page):
    runs = [agent_runs["claude-code"][0], agent_runs["codex"][0]]
    with product.serving() as running:
        page = new_page(f"{running.url}/?since=all")
        expect(page.locator(".set-up")).to_contain_text("Claude Code, Codex, Gemini CLI")
        clients.write_files(clients.home_files(runs), product.home)
        product.run("scan")
        page.reload()
        products = page.locator("[data-breakdown=product]")
        expect(products.get_by_role("link")).to_have_count(2)
        expect(page.locator("body")).not_to_contain_text(re.compile("credits", re.IGNORECASE))
        products.get_by_role("link", name="Claude Code").click()
        expect(products).to_have_count(0)
        assert parameters(page)["product"] == "claude-code"
