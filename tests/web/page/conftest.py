"""One browser and page, and the sidecars and hubs that it visits."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support import browser as browsers
from support import clients, demo, demo_clients, samples
from support import provider_mock as mock
from support.browser import visit
from support.hub import Certificate, token_for
from support.page import FORMULA, LONG_NAMES, MARKUP, SPANNING, WORKED
from support.product import Product
from support.restrictions import need

DESKTOP = {"width": 1280, "height": 720}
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
[[prices]]
model = "hourly"
input = 3
cache_read = 0.3
cache_write = 3.75
cache_write_1h = 6
output = 15
"""
MIXED_SETTINGS = f"""
timezone = "Asia/Shanghai"
credit_price = 0.05
budgets = [
  {{ credits = 500, period = "week" }},
  {{ tokens = 1e9, period = "day", each = "project", where = {{ product = "codex" }} }},
]
{SETTINGS.replace("monthly_credits = 2000", "")}"""
SPECIAL_TERMS = {
    "claude-opus-4-6": {"speed": "fast", "server_tool_use": {"web_search_requests": 2}},
    "claude-haiku-4-5": {"speed": "unheard-of"},
}
TEAM_SETTINGS = """
currency = "CNY"
currency_rate = 7.1
credit_price = 0.05
[users]
ana = { team = "payments" }
bo = { team = "search" }
"""
expect.set_options(timeout=10_000)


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
    hostile = samples.line("hostile", model=MARKUP, sessionId=MARKUP, cwd=f"/work/{MARKUP}")
    samples.write_transcript(product.home, [hostile], "hostile")
    session = {"codebuddy.session_id": WORKED}
    failed = session | {"stream.status": "error"}
    return samples.export(
        samples.stream_span("rich", 10_000, 1000, values=session, took=4200),
        samples.stream_span("summary", 400, 41, values=session, at=30_000),
        samples.stream_span("failed", values=failed, at=40_000),
        resource={"workspacePath": "/home/dev/demo-app"},
    )


def write_edge_cases(product):
    """Long before the invented weeks: a session over two days, its fork, and awkward names."""
    day, own = -24 * demo.HOUR_MS, {"sessionId": SPANNING, "model": "spanning", "cwd": "/w/span"}
    lines = []
    for n, (at, input_tokens, cached, agent) in enumerate(
        [
            (100 * day, 10_000, 0, "cli"),
            (100 * day + 60_000, 20_000, 10_000, "cli"),
            (99 * day, 30_000, 0, "cli"),
            (99 * day + 60_000, 31_000, 30_000, "compact"),
            (99 * day + 120_000, 5_000, 4_000, "cli"),
        ]
    ):
        usage = {"prompt_cache_hit_tokens": cached} | ({"credit": 2} if agent == "cli" else {})
        data = {"agent": agent}
        lines.append(
            samples.line(f"span {n}", input_tokens, 0, at=at, usage=usage, data=data, **own)
        )
    samples.write_transcript(product.home, lines, SPANNING)
    forked = samples.line("forked", at=98 * day, sessionId="its-fork", cwd="/w/span")
    samples.write_transcript(product.home, [lines[0], forked], "its-fork")
    for name in (*LONG_NAMES, FORMULA):
        own = {"sessionId": samples.long_id(name), "model": "hourly", "cwd": f"/w/{name}"}
        line = samples.line(name, 1, 0, at=90 * day, usage={"credit": 0.0004}, **own)
        samples.write_transcript(product.home, [line], own["sessionId"])
    replies = [mock.chat()[0], mock.anthropic()[1][0]]
    replies.append(mock.anthropic("msg_kept_for_an_hour")[0] | {"model": "hourly"})
    return samples.write(product.root / "replies.jsonl", samples.json_lines(replies))


@pytest.fixture(scope="package")
def browser():
    need(browsers.CHROMIUM, browsers.MISSING)
    with browsers.chromium() as running:
        yield running


@pytest.fixture(scope="package")
def sidecar(browser, tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("page"))
    product.configure(SETTINGS)
    spans = samples.json_lines([write_special_calls(product)])
    demo.fill(
        product, 14, samples.write(product.root / "special.json", spans), write_edge_cases(product)
    )
    with product.serving() as running:
        running.product = product
        yield running


@pytest.fixture(scope="package")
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
    for n, (user, session, input_tokens) in enumerate(calls):
        values, at = {"codebuddy.session_id": session}, (n - 700) * 24 * demo.HOUR_MS
        resource = {"workspacePath": "/work/a-project-with-a-long-name"}
        resource |= {"userId": user} if user else {}
        resource |= {"team": "platform"} if user in ("dev-01", "dev-02") else {}
        span = samples.stream_span(f"call {n}", input_tokens, 10, values=values, at=at)
        exports.append(samples.export(span, resource=resource))
    product.run("import", samples.write(product.root / "team.jsonl", samples.json_lines(exports)))
    with product.serving() as running:
        yield running


@pytest.fixture(scope="package")
def mixed(browser, agent_runs, tmp_path_factory):
    """Five clients, of which CodeBuddy is billed in credits, and Codex is near its limit.

    CodeBuddy has 64 calls with a long context, at 2 credits each, and Claude Code has 96.
    """
    product = Product(tmp_path_factory.mktemp("mixed"))
    product.configure(MIXED_SETTINGS)
    runs = clients.named(agent_runs["claude-code"], "2.1.358/gateway")
    runs += [agent_runs[name][0] for name in ("codex", "gemini-cli", "qwen-code")]
    clients.write_files(clients.home_files(runs), product.home)
    own = {"model": "by-hand", "usage": {"prompt_cache_hit_tokens": 150_000, "credit": 2}}
    lines = [samples.line(n, 200_000, 100, at=n * 1000, **own) for n in range(64)]
    samples.write_transcript(product.home, lines)
    start = datetime.fromtimestamp(samples.START / 1000, UTC)
    calls = [((start + timedelta(seconds=n)).isoformat(), 190_000, 10, 5) for n in range(96)]
    demo_clients.claude_code(product.home, "long-contexts", "/home/dev/shop", calls)
    worktree = "/home/dev/shop/.claude/worktrees/fix-login"
    for n, (model, terms) in enumerate(SPECIAL_TERMS.items(), 1):
        call = (start + timedelta(hours=n)).isoformat(), 0, 1000, 100
        demo_clients.claude_code(product.home, model, worktree, [call], "fix-login", model, **terms)
    demo_clients.codex_windows(product.home, (300, 90, 120), (10_080, 12, 600))
    product.run("scan")
    with product.serving() as running:
        running.product = product
        yield running


@pytest.fixture(scope="package")
def team(browser, tmp_path_factory):
    """A hub with TLS and tokens. Last month, ana and bo sent calls, four of bo's without credits.

    cy has a token that never connected. `passwords` holds each reader's token.
    """
    product = Product(tmp_path_factory.mktemp("team"))
    product.configure(TEAM_SETTINGS)
    certificate = Certificate(product.root)
    senders = {user: token_for(product, user) for user in ("ana", "bo", "cy")}
    passwords = {user: token_for(product, user, "read-own") for user in ("ana", "cy")}
    passwords["lead"] = token_for(product, "lead", "read")
    last_month = (datetime.now(UTC).replace(day=1) - timedelta(1)).replace(day=10)
    at = int(last_month.timestamp() * 1000) - samples.START
    with product.serving(*certificate.flags, tls=certificate.trust) as running:
        for user, credits in {"ana": [30.5, 10.0], "bo": [7.25, *[None] * 4]}.items():
            spans = []
            for n, amount in enumerate(credits):
                values = {"model.id": "gpt-5", "codebuddy.session_id": user}
                values |= {"wb.model.credit": amount} if amount else {}
                spans.append(samples.stream_span((user, n), 900_000, 900, values=values, at=at + n))
            assert running.post(samples.export(*spans), token=senders[user]).status == 200
        product.run("scan")
        running.product, running.passwords = product, passwords
        yield running


@pytest.fixture(scope="package")
def usual_page(browser):
    """Shared by the tests that need no options, since a new one costs a browser process."""
    return browser.new_page(locale="en-US", has_touch=True)


@pytest.fixture
def new_page(browser, usual_page):
    """Opens a page. It may not log an error, break the policy, or ask another host for anything."""
    problems = []

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    def open_page(url, *, viewport=DESKTOP, fake_clock=False, **options):
        page, host = usual_page, urlsplit(url).hostname
        if options or fake_clock:
            page = stack.enter_context(browser.new_page(**{"locale": "en-US"} | options))
        page.set_viewport_size(viewport)
        if fake_clock:
            page.clock.install()
        listeners = {
            "console": on_console,
            "pageerror": lambda error: problems.append(error),
            "dialog": lambda dialog: problems.append(dialog.message),
            "request": lambda sent: urlsplit(sent.url).hostname == host or problems.append(sent),
        }
        for event, listener in listeners.items():
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        return visit(page, url)

    with ExitStack() as stack:
        yield open_page
    assert problems == []
