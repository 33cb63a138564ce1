"""Who gets in: tokens, TLS, and what one sender can do to another's rows."""

import base64
import http.client
import os
from contextlib import closing
from itertools import permutations
from types import SimpleNamespace

import pytest

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.gate import Gate
from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.exporter.otlp.destination import read_destination
from buddyledger.exporter.otlp.link import Link
from buddyledger.model.errors import UserError
from buddyledger.receiver.service import Peer, Refusal
from support.hub import PROXIED, Certificate, grpc_status, token_for
from support.local import reconcile
from support.observations import observed
from support.product import Product, Server, free_port
from support.samples import export, line, stream_span, write_transcript


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("hub"))
    tls = Certificate(product.root)
    send, read = token_for(product, "dev-01"), token_for(product, "lead", "read")
    with product.serving(*tls.flags, tls=tls.trust) as sidecar:
        yield SimpleNamespace(product=product, sidecar=sidecar, ca=tls.ca, send=send, read=read)
    assert "bl_" not in sidecar.log


@pytest.mark.parametrize(
    ("held", "over_http", "over_grpc"),
    [
        (None, 401, "UNAUTHENTICATED"),
        ("bl_wrong", 401, "UNAUTHENTICATED"),
        ("read", 403, "PERMISSION_DENIED"),
        ("send", 200, "OK"),
    ],
)
def test_only_a_sending_token_sends(hub, held, over_http, over_grpc):
    token = getattr(hub, str(held), held)
    assert hub.sidecar.post(export(), token=token).status == over_http
    assert grpc_status(hub.sidecar, token, hub.ca) == over_grpc


@pytest.mark.parametrize("path", ["/v1/metrics", "/v1/logs"])
def test_the_other_signals_need_a_token_too(hub, path):
    json = {"Content-Type": "application/json"}
    assert hub.sidecar.request("POST", path, b"{}", json).status == 401
    assert hub.sidecar.request("POST", path, b"{}", json | bearer(hub.send)).status == 200


@pytest.mark.parametrize("path", ["/", "/api/overview", "/static/main.js"])
def test_only_a_reading_token_reads(hub, path):
    def status(headers):
        return hub.sidecar.request("GET", path, headers=headers).status

    assert status({}) == status(basic("bl_wrong")) == 401
    assert (status(bearer(hub.send)), status(basic(hub.send))) == (403, 401)
    assert status(bearer(hub.read)) == status(basic(hub.read)) == 200


def test_a_browser_is_asked_for_a_password(hub):
    assert hub.sidecar.request("GET", "/").headers["WWW-Authenticate"].startswith("Basic")


@pytest.mark.parametrize(
    "header", ["Bearer", "Basic !", "Basic é", "Basic /w==", "Bearer é", "x y"]
)
def test_a_malformed_authorization_is_refused(hub, header):
    assert hub.sidecar.post(export(), {"Authorization": header}).status == 401


def test_the_health_checks_need_no_token(hub):
    for path in ("/healthz", "/readyz"):
        assert hub.sidecar.request("GET", path).json() == {"status": "ok"}


def test_neither_port_speaks_clear_text_once_tls_is_on(hub):
    link = http.client.HTTPConnection("127.0.0.1", hub.sidecar.http_port, timeout=60)
    with pytest.raises((OSError, http.client.HTTPException)):
        link.request("GET", "/healthz")
        link.getresponse()
    link.close()
    assert grpc_status(hub.sidecar, hub.send) == "UNAVAILABLE"


def test_a_token_is_shown_once_kept_as_a_hash_and_revoked_at_once(hub):
    product, sidecar = hub.product, hub.sidecar
    token = product.run("token", "create", "--user", "dev-02").strip()
    assert sidecar.post(export(), token=token).status == 200
    stored = product.data / "tokens.json"
    assert token not in stored.read_text()
    assert os.name == "nt" or stored.stat().st_mode & 0o077 == 0
    (listed,) = [row for row in product.json("token", "list") if row["user"] == "dev-02"]
    assert listed.keys() >= {"id", "scope", "user", "created", "revoked"} and "sha256" not in listed
    product.run("token", "revoke", listed["id"])
    assert sidecar.post(export(), token=token).status == 401
    assert grpc_status(sidecar, token, hub.ca) == "UNAUTHENTICATED"
    assert sidecar.post(export(), token=hub.send).status == 200


def test_a_sender_can_neither_write_as_another_user_nor_revise_their_rows(hub):
    other = token_for(hub.product, "dev-03")
    as_the_first = {"userId": "dev-01"}
    hub.sidecar.post(export(stream_span("a", 100, 10)), token=hub.send)
    hub.sidecar.post(export(stream_span("a", 900, 90), resource=as_the_first), token=other)
    hub.sidecar.post(export(stream_span("b", 7, 1), resource=as_the_first), token=other)
    assert hub.sidecar.post(export(stream_span("c", 5, 5)), token=hub.read).status == 403
    assert hub.product.rows("SELECT user_id, input_tokens, conflict FROM calls ORDER BY ALL") == [
        ("dev-01", 100, False),
        ("dev-03", 7, False),
        ("dev-03", 900, True),
    ]


def test_listening_beyond_loopback_without_a_token_is_refused(product):
    ports = ["--http-port", free_port(), "--grpc-port", free_port()]
    assert "token create" in product.refusal("serve", "--host", "0.0.0.0", *ports)


def test_a_certificate_with_another_key_is_refused(product):
    (product.root / "other").mkdir()
    cert, key = Certificate(product.root).cert, Certificate(product.root / "other").key
    ports = ["--http-port", free_port(), "--grpc-port", free_port()]
    assert "PEM" in product.refusal("serve", "--tls-cert", cert, "--tls-key", key, *ports)


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_forwarder_trusts_only_the_authority_it_is_given(hub, protocol):
    def answer(ca):
        url = f"https://127.0.0.1:{getattr(hub.sidecar, f'{protocol}_port')}"
        with closing(Link(read_destination("forward", url, protocol, hub.send, ca))) as link:
            return link.send([])

    assert answer(str(hub.ca)).taken
    untrusted = answer(None)
    assert not untrusted.taken and "forward_ca" in untrusted.reason


def test_without_tokens_the_page_answers_only_to_a_loopback_name(product):
    with product.serving() as sidecar:
        assert sidecar.request("GET", "/", headers={"Host": "other.invalid"}).status == 403
        assert sidecar.request("GET", "/", headers={"Host": "localhost:1"}).status == 200
        assert sidecar.post(export()).status == 200


def test_a_token_does_not_cut_off_the_machines_own_clients_and_page(product):
    write_transcript(product.home, [line("a", 90, 10)])
    with product.serving() as sidecar:
        made = product.attempt("token", "create", "--user", "dev-01")
        assert "need no token" in made.stderr
        assert sidecar.post(export(stream_span("a", 90, 10))).status == 200
        assert grpc_status(sidecar) == "OK"
        assert sidecar.request("GET", "/api/overview").status == 200
        assert not (product.data / "last-refusal").exists()

        # What only passes through this account's programs is asked.
        assert sidecar.post(export(), PROXIED).status == 401
        assert sidecar.post(export(), {"Origin": "http://other.invalid"}).status == 403
        for headers in (PROXIED, {"Host": "other.invalid"}, bearer("bl_wrong")):
            assert sidecar.request("GET", "/api/overview", headers=headers).status == 401
        assert sidecar.post(export(), token="bl_wrong").status == 401
        assert (product.data / "last-refusal").exists()
    assert product.rows("SELECT sources, total_tokens FROM calls") == [("span+transcript", 100)]
    stored = b"".join(path.read_bytes() for path in product.root.rglob("*") if path.is_file())
    assert made.stdout.strip().encode() not in stored


def test_a_hub_with_tls_serves_its_own_clients_and_page_on_the_local_port(product):
    write_transcript(product.home, [line("a", 90, 10)])
    tls, port = Certificate(product.root), free_port()
    hub = f"tls_cert = '{tls.cert}'\ntls_key = '{tls.key}'\n"
    product.configure(hub)
    assert "set local_port" in product.attempt("token", "create", "--user", "dev-01").stderr
    product.configure(f"{hub}local_port = {port}")
    with product.serving(tls=tls.trust) as public:
        own = Server(None, port, None, tls=None)
        span = export(stream_span("a", 90, 10))
        assert [own.post(span).status, own.request("GET", "/api/overview").status] == [200, 200]
        assert [public.post(span).status, public.request("GET", "/").status] == [401, 401]
        assert own.post(span, PROXIED).status == 401
        assert f"http://127.0.0.1:{port}" in product.run("env")
    assert product.rows("SELECT sources, total_tokens FROM calls") == [("span+transcript", 100)]


def test_a_page_of_another_site_cannot_send_but_an_exporter_may_use_any_name(product):
    with product.serving() as sidecar:
        for site in ("http://other.invalid:4318", "http://localhost.other.invalid", "null", ""):
            headers = {"Host": "other.invalid:4318", "Origin": site, "Authorization": "Bearer x"}
            reply = sidecar.post(export(stream_span("forged", 900, 90)), headers)
            assert (reply.status, reply.json()["code"]) == (403, 7)
        named = {"Host": "buddyledger:4318"}
        assert sidecar.post(export(stream_span("real", 90, 10)), named).status == 200
        assert sidecar.post(export(), {"Origin": "http://[::1]:3000"}).status == 200
        token = token_for(product, "dev-01")
        assert sidecar.post(export(), {"Origin": "https://hub.invalid"}, token).status == 200
    assert product.rows("SELECT total_tokens FROM calls") == [(100,)]


def test_tokens_cross_the_network_only_with_tls_here_or_at_a_proxy(tmp_path):
    secret = Tokens(tmp_path).create("send", "dev-01")[1]
    for host in ("0.0.0.0", "::", "hub.invalid"):
        with pytest.raises(UserError, match=r"clear text.*behind_tls_proxy"):
            Gate(Settings(data_dir=str(tmp_path), host=host))
    for tls in ({"tls_cert": "cert.pem"}, {"behind_tls_proxy": True}):
        gate = Gate(Settings(data_dir=str(tmp_path), host="0.0.0.0", **tls))
        assert gate.admit(f"Bearer {secret}", Peer()).user == "dev-01"


def test_behind_a_proxy_loopback_needs_a_token_too(tmp_path):
    settings = Settings(data_dir=str(tmp_path), behind_tls_proxy=True)
    with pytest.raises(UserError, match="token create"):
        Gate(settings)
    Tokens(tmp_path).create("read", "lead")
    assert refusal_of(Gate(settings)) == "unauthenticated"


def refusal_of(gate, authorization=None):
    with pytest.raises(Refusal) as refusal:
        gate.admit(authorization, Peer("127.0.0.1"))
    return refusal.value.reason


def test_revoking_the_last_token_opens_no_door(tmp_path):
    tokens = Tokens(tmp_path)
    tokens.revoke(tokens.create("send", "dev-01")[0].id)
    assert refusal_of(Gate(Settings(data_dir=str(tmp_path)))) == "unauthenticated"
    with pytest.raises(UserError, match="token create"):
        Gate(Settings(data_dir=str(tmp_path), host="0.0.0.0"))


def test_a_hub_whose_token_file_is_damaged_or_gone_lets_nobody_in(tmp_path):
    secret = Tokens(tmp_path).create("send", "dev-01")[1]
    gate = Gate(Settings(data_dir=str(tmp_path), host="0.0.0.0", behind_tls_proxy=True))
    assert gate.admit(f"Bearer {secret}", Peer()).sender == "dev-01"
    for damage in ("[{", "", '[{"id": 1}]'):
        (tmp_path / "tokens.json").write_text(damage)
        assert refusal_of(gate, f"Bearer {secret}") == "unavailable"
    (tmp_path / "tokens.json").unlink()
    assert refusal_of(gate, f"Bearer {secret}") == refusal_of(gate) == "unauthenticated"


def test_a_bad_name_or_id_is_refused(product):
    assert "printable" in product.refusal("token", "create", "--user", "dev\n01")
    assert "bl_secret" not in product.refusal("token", "revoke", "bl_secret")


def counted(*claims):
    """Each claim is a sender and an observation, in the order of arrival."""
    for arrival, (sender, observation) in enumerate(claims, 1):
        observation.sender = observation.user_id = sender
        observation.arrival = arrival
    results = set()
    for order in permutations([observation for _, observation in claims]):
        calls = reconcile(order)
        assert len({call.call_id for call in calls}) == len(calls)
        results.add(frozenset((c.user_id, c.counts.input_tokens) for c in calls if c.counted))
    (result,) = results
    return result


def test_a_call_that_two_users_send_counts_for_the_first():
    assert counted(("dev-02", observed("a")), ("dev-01", observed("a"))) == {("dev-02", 100)}


def test_a_copy_without_counts_adds_no_call():
    span = observed("a", None, None, source="span")
    assert counted(("dev-01", observed("a")), ("dev-02", span)) == {("dev-01", 100)}


def test_a_claim_without_counts_does_not_hide_the_real_call():
    span = observed("a", None, None, source="span")
    assert ("dev-02", 100) in counted(("dev-01", span), ("dev-02", observed("a")))


def test_a_copied_generation_is_a_copy_of_the_call_it_belongs_to():
    claims = [("dev-01", observed("a", at=900)), ("dev-01", observed("g", source="trace"))]
    assert counted(*claims, ("dev-02", observed("g", source="trace"))) == {("dev-01", 100)}


def test_a_generation_never_pairs_with_another_users_call():
    claims = [("dev-01", observed("a", at=900)), ("dev-02", observed("g", source="trace"))]
    assert counted(*claims) == {("dev-01", 100), ("dev-02", 100)}


def test_a_token_of_the_sidecars_own_user_joins_its_files(product):
    product.configure("user = 'dev-01'")
    token = product.run("token", "create", "--user", "dev-01").strip()
    write_transcript(product.home, [line("a", 90, 10, usage={"credit": 2})])
    with product.serving() as sidecar:
        assert sidecar.post(export(stream_span("a", 90, 10)), token=token).status == 200
    assert product.rows("SELECT sources, credits, user_id FROM calls") == [
        ("span+transcript", 2, "dev-01")
    ]
