"""Sidecars and a hub, as separate processes."""

import json
from collections import Counter
from contextlib import ExitStack

import duckdb
import pytest

from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.model.continuity import HEARTBEAT_SPAN
from buddyledger.store.published.reader import open_published
from support import recordings as recorded
from support import samples
from support.hub import Certificate, token_for
from support.otlp_backend import listening
from support.product import CANARY, Product, eventually

pytestmark = pytest.mark.slow

_DIFFERING = "machine, user_id, attributes, team, claimed_tokens, match, folder, tools"
_CALLS = f"SELECT * EXCLUDE ({_DIFFERING}) FROM calls"


def published(product, query):
    """Without a process for each look, which would take the cores from the sidecars."""
    with open_published(product.data / "published", ["team"]) as db:
        return db.execute(query).fetchall()


def observations(product):
    try:
        return set(published(product, "SELECT user_id, observation_id FROM observations"))
    except duckdb.Error:
        return set()


def member(root, user, url, token, ca, protocol="http"):
    product = Product(root)
    product.configure(f"""
        forward = "{url}"
        forward_protocol = "{protocol}"
        forward_token = "{token}"
        forward_ca = '{ca}'
        attributes = {{ team = "team-of-{user}" }}
    """)
    product.user = user
    return product


def has_all_of(hub, products):
    held = observations(hub)
    for product in products:
        own = {(product.user, key) for _, key in observations(product)}
        if not own or not own <= held:
            return False
    return True


def test_a_hub_matches_the_bills_after_it_and_a_sidecar_were_killed(tmp_path, recordings):
    hub, tls = Product(tmp_path / "hub"), Certificate(tmp_path)
    users = ["dev-01", "dev-02", "dev-03"]
    tokens = [token_for(hub, user) for user in users]
    shares = [recordings[n::3] for n in range(3)]
    with ExitStack() as stack:

        def start(product, *flags, **options):
            sidecar = product.start(*flags, **options)
            stack.callback(sidecar.kill)
            return sidecar

        central = start(hub, *tls.flags, tls=tls.trust)
        ports = {"http_port": central.http_port, "grpc_port": central.grpc_port}
        routes = [(central.url, "http"), (f"https://127.0.0.1:{central.grpc_port}", "grpc")]
        team = [
            member(tmp_path / user, user, url, token, tls.ca, protocol)
            for user, token, (url, protocol) in zip(
                users, tokens, [*routes, routes[0]], strict=True
            )
        ]
        # Only the trace files at first: their calls are merged later, on the hub too.
        for product, share in zip(team, shares, strict=True):
            recorded.copy_files(share, product.home, ["traces"])
        sidecars = [start(product) for product in team]
        eventually(lambda: len({user for user, _ in observations(hub)}) == 3)

        for product, sidecar, share in zip(team, sidecars, shares, strict=True):
            recorded.copy_files(share, product.home, ["projects"])
            for number, path in enumerate(recorded.exports(share)):
                assert sidecar.post(path.read_bytes()).status == 200
                if number == 5 and product is team[0]:
                    central.kill()
        # It has acknowledged spans that it had nowhere to forward to.
        sidecars[1].kill()
        central = start(hub, *tls.flags, tls=tls.trust, **ports)
        sidecars[1] = start(team[1])

        # One session is copied to another user's machine, and one client exports to the hub too.
        for product in team:
            product.run("scan")
        eventually(lambda: has_all_of(hub, team))
        recorded.copy_files(shares[0][:4], team[2].home)
        for path in recorded.exports(shares[1]):
            assert central.post(path.read_bytes(), token=tokens[1]).status == 200
        team[2].run("scan")
        eventually(lambda: has_all_of(hub, team))
        assert [sidecar.stop() for sidecar in (*sidecars, central)] == [0] * 4

    calls = hub.sql("SELECT user_id, team, input_tokens, output_tokens FROM calls")
    assert recorded.counts(calls) == recorded.knowable(recordings)
    for user, share in zip(users, shares, strict=True):
        own = [call for call in calls if call["user_id"] == user]
        assert recorded.counts(own) == recorded.knowable(share)
        assert {call["team"] for call in own} == {f"team-of-{user}"}
    for product in team[:2]:
        on_the_hub = published(hub, f"{_CALLS} WHERE user_id = '{product.user}'")
        assert Counter(on_the_hub) == Counter(published(product, _CALLS))
    assert published(hub, "SELECT count(*) FROM diagnostics") == [(0,)]
    assert published(hub, "SELECT count(coalesce(path, folder, tools)) FROM observations") == [(0,)]
    for sidecar in (*sidecars, central):
        assert "Traceback" not in sidecar.log and "bl_" not in sidecar.log


@pytest.mark.parametrize("mode", ["observations", "calls"])
def test_no_content_and_no_path_is_on_the_wire_whatever_otel_variables_say(product, mode):
    project = {"workspacePath": "/home/dev/demo-app", "team": "core", "note": CANARY}
    samples.write_transcript(product.home, [samples.line("a", 1)])
    samples.write_trace(product.home, [samples.generation("g", 2, 20, at=3_600_000)])
    ide = product.home / ".local" / "share" / "CodeBuddyExtension" / "Data"
    samples.write_ide_index(ide, [samples.ide_request("t", 3)])

    def records():
        """A sidecar that is slow to read its files sends a heartbeat first."""
        return [span for span in backend.spans if span["name"] != HEARTBEAT_SPAN]

    with listening() as backend, listening() as meant_for_codebuddy:
        product.env |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": meant_for_codebuddy.url,
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": meant_for_codebuddy.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"x-key={CANARY}",
            "OTEL_RESOURCE_ATTRIBUTES": f"note={CANARY}",
            "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "4",
            "OTEL_ATTRIBUTE_COUNT_LIMIT": "2",
            "OTEL_TRACES_SAMPLER": "always_off",
            "OTEL_SDK_DISABLED": "true",
        }
        with product.serving("--forward", backend.url, "--forward-mode", mode) as sidecar:
            sidecar.post(samples.export(samples.stream_span("b", 4, 40), resource=project))
            eventually(lambda: len(records()) == 4)
    assert meant_for_codebuddy.requests == []
    name = "buddyledger.input_tokens" if mode == "observations" else "gen_ai.usage.input_tokens"
    assert sorted(span[name] for span in records()) == [1, 2, 3, 4]
    sent = b"".join(r.body + json.dumps(r.headers).encode() for r in backend.requests)
    assert samples.long_id("a").encode() in sent and b"demo-app" in sent
    for private in (CANARY, product.root.name, "/home/dev", ".codebuddy", ".json"):
        assert private.encode() not in sent


def test_doctor_shows_a_revoked_token_and_a_rebuilt_hub_is_filled_again(tmp_path):
    hub, tls = Product(tmp_path / "hub"), Certificate(tmp_path)
    token, secret = Tokens(hub.data).create("send", "dev-01")
    with hub.serving(*tls.flags, tls=tls.trust) as central:
        laptop = member(tmp_path / "laptop", "dev-01", central.url, secret, tls.ca)
        samples.write_transcript(laptop.home, [samples.line("a", 1)])
        with laptop.serving() as sidecar:
            eventually(lambda: observations(hub))
            Tokens(hub.data).revoke(token.id)
            sidecar.post(samples.export(samples.stream_span("b", 2, 20)))
            eventually(lambda: "Cannot forward" in sidecar.log)
            findings = laptop.attempt("doctor")
    assert findings.returncode == 1 and "revoked" in findings.stdout
    assert secret not in findings.stdout + sidecar.log

    rebuilt = Product(tmp_path / "rebuilt")
    laptop.env["BUDDYLEDGER_FORWARD_TOKEN"] = token_for(rebuilt, "dev-01")
    with rebuilt.serving(*tls.flags, tls=tls.trust, http_port=central.http_port), laptop.serving():
        eventually(lambda: len(observations(rebuilt)) == 2)  # Without being asked.
        assert "send everything again" in laptop.run("service", "resend")
    assert published(rebuilt, "SELECT input_tokens FROM calls ORDER BY ALL") == [(1,), (2,)]
