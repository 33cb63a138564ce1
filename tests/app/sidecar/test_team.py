"""One running hub, as its lead, a developer and a browser see it."""

import asyncio
import base64
import csv
import io
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.gate import Gate, only_user
from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.store.published.reader import open_published
from buddyledger.store.published.views import TABLES
from buddyledger.web.endpoints import BY_NAME
from support import browser as browsers
from support import samples
from support.hub import token_for
from support.product import Product, eventually
from support.restrictions import need

OTHERS = "bobs-secret"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    hub = Product(tmp_path_factory.mktemp("team"))
    scopes = {"send": "ana", "relay": "collector", "read": "lead", "read-own": "ana"}
    tokens = {scope: token_for(hub, user, scope) for scope, user in scopes.items()}
    with hub.serving("--behind-tls-proxy", "true") as sidecar:
        own = samples.export(samples.stream_span("a", 100, 10))
        values = {"model.id": OTHERS, "codebuddy.session_id": OTHERS}
        spans = (
            samples.stream_span("b", 7000, 700, values=values),
            samples.stream_span("c", took=-9),
        )
        other = samples.export(*spans, resource={"user.id": OTHERS, "team": OTHERS})
        assert sidecar.post(own, token=tokens["send"]).status == 200
        assert sidecar.post(other, token=tokens["relay"]).status == 200

        def get(path, scope):
            return sidecar.request(
                "GET", path, headers={"Authorization": f"Bearer {tokens[scope]}"}
            )

        eventually(lambda: get("/api/overview", "read").json()["total"]["calls"] == 2)
        yield SimpleNamespace(hub=hub, sidecar=sidecar, tokens=tokens, get=get)


def test_a_limited_token_sees_nobody_else_on_any_route(team):
    theirs = team.get(f"/api/calls?user={OTHERS}", "read").json()["rows"][0]["call_id"]
    assert team.get(f"/api/call?call={theirs}", "read-own").status == 404
    assert team.get(f"/api/calls?user={OTHERS}", "read-own").json()["rows"] == []
    downloads = (f"download?table={table}" for table in ("calls", "sessions", "user"))
    for name in (*BY_NAME, *downloads):
        reply = team.get(f"/api/{name}", "read-own")
        assert reply.status in (200, 400) and OTHERS.encode() not in reply.body, name
    own, everyone = (team.get("/api/overview", scope) for scope in ("read-own", "read"))
    assert (own.json()["total"]["total_tokens"], own.json()["skipped_records"]) == (110, 0)
    assert own.headers["ETag"] != everyone.headers["ETag"]
    assert team.get("/", "read-own").status == team.get("/static/main.js", "read-own").status == 200
    assert team.sidecar.post({}, token=team.tokens["read-own"]).status == 403
    assert team.get("/api/overview", "relay").status == 403
    with open_published(team.hub.data / "published", only_user="ana") as db:
        for table in (*TABLES, "uncounted"):
            assert OTHERS not in str(db.execute(f"FROM {table}").fetchall()), table


def test_a_route_that_does_not_ask_whose_calls_it_may_show_is_closed_to_a_limited_token(tmp_path):
    tokens = {scope: Tokens(tmp_path).create(scope, "ana")[1] for scope in ("read", "read-own")}

    async def respond(request):
        return web.Response(text=str(only_user()) if request.path == "/asks" else "everyone's")

    async def answers():
        app = web.Application(middlewares=[Gate(Settings(data_dir=str(tmp_path))).guard_reading])
        app.router.add_get("/{name}", respond)
        async with TestClient(TestServer(app)) as client:
            replies = [
                await client.get(path, headers={"Authorization": f"Bearer {token}"})
                for token in tokens.values()
                for path in ("/asks", "/forgets")
            ]
            return [await reply.text() if reply.ok else reply.status for reply in replies]

    assert asyncio.run(answers()) == ["None", "everyone's", "ana", 403]


def test_a_sending_token_at_sign_in_is_asked_again_with_the_reason(team):
    typed = base64.b64encode(f"me:{team.tokens['send']}".encode()).decode()
    reply = team.sidecar.request("GET", "/", headers={"Authorization": f"Basic {typed}"})
    assert reply.status == 401 and reply.headers["WWW-Authenticate"].startswith("Basic ")
    assert b"a reading token is needed" in reply.body


def test_the_page_lists_the_contacts_and_a_revoked_token_raises_no_prompt(team):
    need(browsers.CHROMIUM, browsers.MISSING)
    tokens = Tokens(team.hub.data)
    token, secret = tokens.create("read", "leaver")
    with browsers.chromium() as browser:
        page, prompts = browser.new_page(), []
        devtools = page.context.new_cdp_session(page)

        def sign_in(event):
            prompts.append(event["request"]["url"])
            answer = {"response": "ProvideCredentials", "username": "me", "password": secret}
            reply = {
                "authChallengeResponse": answer if len(prompts) == 1 else {"response": "CancelAuth"}
            }
            devtools.send("Fetch.continueWithAuth", {"requestId": event["requestId"]} | reply)

        devtools.on("Fetch.authRequired", sign_in)
        devtools.on(
            "Fetch.requestPaused",
            lambda event: devtools.send("Fetch.continueRequest", {"requestId": event["requestId"]}),
        )
        devtools.send("Fetch.enable", {"handleAuthRequests": True})
        browsers.visit(page, f"{team.sidecar.url}/?since=all")
        listed = page.locator("[data-panel=contacts]").inner_text()
        assert all(user in listed for user in ("ana", "collector", OTHERS))
        tokens.revoke(token.id)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        assert "token" in page.locator("#trouble .trouble").inner_text()
    assert len(prompts) == 1


def test_token_list_says_who_was_heard_from(team):
    token_for(team.hub, "new")
    heard = {(t["user"], t["scope"]): t["last_heard"] for t in team.hub.json("token", "list")}
    assert heard["ana", "send"] and heard["collector", "relay"] and heard["new", "send"] is None


def test_a_team_assigned_late_is_in_the_running_hubs_page(team):
    team.hub.configure('[users.ana]\nteam = "payments"\ncost_center = 4711')
    choices = lambda: team.get("/api/choices", "read").json()  # noqa: E731
    eventually(lambda: choices().get("cost_center") == ["", "4711"])
    assert choices()["team"] == [OTHERS, "payments"]


def test_a_developers_doctor_fails_and_counts_the_calls_that_wait(team, tmp_path):
    developer = Product(tmp_path)
    samples.write_transcript(developer.home, [samples.line(n) for n in range(3)])
    token, secret = Tokens(team.hub.data).create("send", "gone")
    Tokens(team.hub.data).revoke(token.id)
    developer.configure(f'forward = "{team.sidecar.url}"')
    developer.env["BUDDYLEDGER_FORWARD_TOKEN"] = secret
    stopped = developer.attempt("doctor")
    with developer.serving() as sidecar:
        eventually(lambda: "revoked" in sidecar.log)
        refused = developer.attempt("doctor")
    for done in (stopped, refused):
        assert done.returncode == 1 and "3 calls wait" in " ".join(done.stdout.split())


def test_a_csv_in_credits_has_the_bill_and_its_currency(tmp_path):
    hub = Product(tmp_path)
    hub.configure('currency = "CNY"\ncurrency_rate = 7\ncredit_price = 0.05')
    lines = [samples.line(n, usage={"credit": 12.5}) for n in range(2)]
    samples.write_transcript(hub.home, [*lines, samples.line("unreported")])
    month = ("--since", "2026-09", "--until", "2026-09")
    text = hub.run("report", "--by", "team", *month, "--unit", "credits", "--format", "csv")
    assert list(csv.reader(io.StringIO(text.removeprefix("\ufeff")))) == [
        ["team", "calls", "credits", "bill", "currency", "calls_without_credits"],
        ["", "3", "25.0", "1.25", "CNY", "1"],
    ]
