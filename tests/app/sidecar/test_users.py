"""Whose calls they are: behind a relay, in the map of users, and in the list of contacts."""

import json
import time
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest

from buddyledger.app.config.attributes import check_attributes
from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.team_checks import examine_forwarding, findings_about
from buddyledger.app.sidecar.forwarding import fixed_at_start
from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.app.writer.requests import Reply, SidecarStatus
from buddyledger.model.errors import UserError
from buddyledger.reports import calls
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import usage
from support import log_exports, samples
from support.forwarding import hurried_store
from support.local_hub import LocalHub
from support.observations import observed
from support.otlp_backend import listening


@pytest.fixture
def store(tmp_path, monkeypatch):
    with hurried_store(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture
def hub(tmp_path):
    with closing(LocalHub(tmp_path / "hub", relay_user_attribute="enduser.id")) as opened:
        yield opened


def send(hub, token, *resources, counts=(100, 10)):
    """One export, with one call of the last minute for each resource."""
    at = int(time.time() * 1000) - samples.START - 60_000
    exports = [
        samples.export(samples.stream_span(f"{token} {r}", *counts, at=at), resource=r)
        for r in resources
    ]
    body = {"resourceSpans": [export["resourceSpans"][0] for export in exports]}
    hub.export(json.dumps(body).encode(), token, "json")


def test_only_a_relay_names_the_user(hub):
    named = [{"enduser.id": "ana"}, {"enduser.id": "李雷"}, {"user.id": "other attribute"}]
    send(hub, hub.token("collector", "relay"), *named)
    send(hub, hub.token("bob"), *named)
    assert hub.calls_by_user() == {"ana": 1, "李雷": 1, "collector": 1, "bob": 3}
    assert hub.contacts().keys() == {"ana", "李雷", "collector", "bob"}


def test_a_relay_finds_the_user_on_a_log_record_but_not_by_its_random_id(tmp_path):
    record = log_exports.api_request("a", 100, 10)
    record["attributes"] += samples.attributes({"user.email": "ana@example.com", "user.id": "f00"})
    for name, user in (("user.email", "ana@example.com"), ("user.id", "collector")):
        with closing(LocalHub(tmp_path / name, relay_user_attribute=name)) as hub:
            body = json.dumps(log_exports.logs(record)).encode()
            hub.export(body, hub.token("collector", "relay"), "json", "logs")
            assert hub.calls_by_user() == {user: 1} and user in hub.contacts()


@pytest.mark.parametrize("named", [{}, {"enduser.id": "Ana@example.com"}])
def test_a_relays_span_joins_the_developers_line_on_this_hub_and_the_next(hub, store, named):
    body = json.dumps(samples.export(samples.stream_span("a", 100, 10), resource=named)).encode()
    hub.export(body, hub.token("collector", "relay"), "json")
    store.take(observed("a", credits=2.5))
    query = "SELECT user_id, credits::DOUBLE, sources FROM calls"
    with listening() as door, closing(LocalHub(store.settings.folder.with_name("next"))) as second:
        door.answer = hub.answering(hub.token("ana"))
        store.forward(door)
        assert hub.rows(query) == [("ana", 2.5, "span+transcript")]
        door.answer = second.answering(second.token("east", "relay"))
        hub.store.forward(door)
        assert second.rows(query) == hub.rows(query)


def test_a_hub_that_forwards_to_a_hub_keeps_its_users_apart(hub, store):
    sent = [observed(n, sender=user, user_id=user) for n, user in enumerate(["ana", "ana", "bob"])]
    copy = observed(0, sender="bob", user_id="bob")
    store.take(*sent, copy, observed("own"), observed("own", source="span", user_id="an account"))
    with listening() as door:
        door.answer = hub.answering(hub.token("east", "relay"))
        store.forward(door, user="ops", users={"bob": {"team": "web"}})
    assert hub.calls_by_user() == {"ana": 2, "bob": 1, "ops": 1}
    assert hub.rows("SELECT DISTINCT user_id FROM calls WHERE attributes LIKE '%web%'") == [
        ("bob",)
    ]


def test_the_map_of_users_applies_to_history_and_beats_the_sender(hub):
    send(hub, hub.token("ana"), {"team": "said"})
    send(hub, hub.token("o'neil"), {})
    send(hub, hub.token("zoe"), {"team": "said"})

    def teams(users):
        pipeline = hub.store.pipeline
        pipeline.config = pipeline.config._replace(
            user_attributes=Settings(users=users).user_attributes
        )
        with hub.published() as db:
            query = "SELECT team, attributes->>'cost_center' FROM calls ORDER BY user_id"
            return db.execute(query).fetchall()

    as_sent = teams({})
    assert as_sent == [("said", None), (None, None), ("said", None)]
    users = {"ana": {"team": "支付"}, "o'neil": {"team": 'a "b"'}, "zoe": {"cost_center": 4711}}
    assert teams(users) == [("支付", None), ('a "b"', None), ("said", "4711")]
    assert teams({}) == as_sent


def test_an_attribute_may_have_any_name_but_a_columns(hub):
    check_attributes(["cost_center", "story_points", "output_format"], {})
    send(hub, hub.token("ana"), {})
    with hub.published() as db:
        selection = Selection()
        taken = {*flatten(calls.list_calls(db, selection)[0]), *flatten(usage(db, selection).total)}
    for name in taken - {"team"}:
        with pytest.raises(UserError, match="new column"):
            check_attributes([name], {})


def test_doctor_names_the_silent_and_those_without_counts_or_credits(hub):
    send(hub, hub.token("ana"), {}, counts=())
    send(hub, hub.token("bob"), {})
    hub.token("new")
    hub.token("lead", "read")
    settings = hub.store.settings
    tokens = Tokens(settings.folder).all()

    def details(days):
        heard = hub.contacts(datetime.now(UTC) + timedelta(days))
        return [finding.details for finding in findings_about([*heard.values()], tokens, settings)]

    heard, silent, short = details(0)
    assert [line[:3] for line in heard] == ["ana", "bob"] and silent == ["new: never"]
    assert short == [
        "ana: 1 call without counts, 1 without credits",
        "bob: 0 calls without counts, 1 without credits",
    ]
    assert details(10) == [silent + heard]


def test_a_user_who_changes_team_leaves_past_bills_as_they_were(hub):
    # The samples' START is 16:00 in Shanghai, so the next day begins eight hours later.
    hours = (7, 8)
    hub.store.take(*(observed(h, h, at=h * 3_600_000, user_id="ana") for h in hours))
    moved = [{"team": "old", "site": "x"}, {"since": date(2026, 9, 30), "team": "new"}]
    users = Settings(users={"ana": moved}, timezone="Asia/Shanghai").user_attributes
    hub.store.pipeline.config = hub.store.pipeline.config._replace(user_attributes=users)
    with hub.published() as db:
        query = "SELECT team, attributes->>'site' FROM calls ORDER BY started_at"
        assert db.execute(query).fetchall() == [("old", "x"), ("new", "x")]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [([{"team": "a"}, {"team": "b"}], "of its own"), ({"since": "10/1"}, "must be a date")],
)
def test_a_mistake_in_a_users_dates_is_named(entries, cause):
    with pytest.raises(UserError, match=cause):
        Settings(users={"ana": entries}).user_attributes  # noqa: B018


def test_tokens_end_by_their_user_or_their_date(product):
    tokens = Tokens(product.data)
    lasting = product.run("token", "create", "--user", "bo", "--expires", "90d").strip()
    ended = tokens.create("send", "cy", datetime.now(UTC))[1]
    own = [tokens.create(scope, "ana")[1] for scope in ("send", "read-own")]
    assert product.run("token", "revoke", "--user", "ana").count("is revoked") == 2
    valid = [bool(tokens.find(f"Bearer {secret}")) for secret in (lasting, ended, *own)]
    assert valid == [True, False, False, False]
    assert "already over" in product.refusal(
        "token", "create", "--user", "x", "--expires", "2020-01"
    )


def test_doctor_names_a_forwarding_setting_that_needs_a_restart():
    started = Settings(forward="https://hub.example.com")
    reply = Reply(sidecar=SidecarStatus("", "", [], fixed_at_start(started)))
    (finding,) = examine_forwarding(reply, "", Settings(forward=started.forward, forward_ca="ca"))
    assert "other settings: forward_ca." in finding.message
