"""A call counts once on a hub, however it came, and no token changes another known user's."""

import pytest
from msgspec.structs import replace

from buddyledger.dedupe import Joined
from buddyledger.model import wire
from buddyledger.model.counts import Counts
from buddyledger.model.keys import key_of, turn_key
from buddyledger.model.records import Batch, Observation
from buddyledger.receiver.exports import Origin, Relay
from support import clients
from support.crowds import as_stored, by_id, crowd, stored_calls
from support.forgetting import choose, forget, forgetting_steps
from support.local import POLICY, LocalLedger, files_in, reconcile, scanned
from support.observations import observed
from support.samples import START

RELAY = Origin(None, "office", "office", Relay("user.email", None, {"ana", "bob"}))


def sent(observation, user):
    return replace(observation, sender=user, user_id=user, forwarded=True)


def relayed(observation, user=None):
    origin = RELAY.named_in({"user.email": user})
    return origin.attribute(replace(observation))


def in_order(*observations):
    return [replace(o, arrival=number) for number, o in enumerate(observations, 1)]


def counted(*observations):
    calls = (call for call in reconcile(in_order(*observations)) if call.counted)
    return sorted((c.user_id, *c.counts.totals, c.sources) for c in calls)


def unnamed(name, source, *counts, at=0, **fields):
    """A record of a client whose files and log records share no id, as Codex's."""
    times = {"started_at": START + at, "ended_at": START + at + 1000} if source == "log" else {}
    own = {"client": "codex", "format": source, "product": "codex", "session_id": "s"}
    own |= {"status": "ok"} | times | fields
    return Observation(source, key_of(name), START + at, Counts(*counts), **own).seal()


LINE = unnamed("line", "transcript", 100, 10, at=1000, file_key="f", machine="m")
LOG = unnamed("log", "log", 100, 10)


@pytest.fixture(scope="module")
def runs(recordings, agent_runs, tmp_path_factory):
    """For each client, its runs and the records that a sidecar forwards from their files."""
    found = {}
    for product, own in (agent_runs | {"codebuddy": recordings}).items():
        home = tmp_path_factory.mktemp("home")
        clients.write_files(clients.home_files(own), home)
        read = scanned(files_in(home)).observations
        found[product] = own, [wire.from_attributes(wire.to_attributes(o)) for o in read]
    return found


@pytest.mark.parametrize("name", [None, "Ana@example.com", "ana"])
def test_every_recording_counts_as_it_does_on_the_developers_machine(runs, name):
    def figures(calls):
        return sorted((c.call_id, c.counts.totals, c.credits, c.duration_ms) for c in calls)

    for product, (own, files) in runs.items():
        at_home = reconcile(files + clients.read_exports(own).observations)
        origin = RELAY.named_in({"user.email": name})
        telemetry = clients.read_exports(own, origin=origin).observations
        forwarded = [sent(o, "ana") for o in files]
        calls = reconcile(in_order(*telemetry, *forwarded))
        assert figures(calls) == figures(at_home), product
        # A Collector may export to the developer's sidecar and to the hub.
        twice = [replace(o, unowned=False) for o in telemetry]
        both = reconcile(in_order(*telemetry, *forwarded, *(sent(o, "ana") for o in twice)))
        assert figures(both) == figures(at_home), product
        in_files = {o.call_key for o in files}
        shared = [call for call in calls if in_files & {call.call_key, *call.partners}]
        assert {(call.user_id, call.sender) for call in shared} == {("ana", "ana")}, product


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_that_a_relay_gives_to_another_known_user_counts_for_the_first(order):
    records = [relayed(LOG, "bob"), sent(LINE, "ana")][::order]
    assert counted(*records, sent(LINE, "cy")) == [(records[0].sender, 100, 10, records[0].source)]


def test_a_token_takes_nothing_from_a_known_user():
    ana = [relayed(observed("a", source="span"), "ana"), relayed(LOG), sent(LINE, "ana")]
    before = reconcile(in_order(*ana))
    forged = [observed("a", 1, 2, credits=9.0), observed("a"), LINE, LOG]
    for record in forged:
        calls = reconcile(in_order(*ana, sent(record, "bob")))
        assert [call for call in calls if call.user_id == "ana"] == before


def test_an_unowned_record_pairs_with_no_strangers_by_chance():
    generation = sent(observed("g", source="trace", machine="m"), "ana")

    def span(*counts, start, end):
        times = {"started_at": START + start, "ended_at": START + end, "status": "ok"}
        return relayed(observed("b", *counts, source="span", at=start, session_id="s", **times))

    assert len(counted(generation, span(100, 10, start=60_000, end=61_000))) == 2
    assert len(counted(generation, span(None, None, start=100, end=500))) == 2
    assert len(counted(generation, span(100, 10, start=100, end=500))) == 1
    assert len(counted(generation, span(None, None, start=100, end=990))) == 1


def turn(*counts):
    own = {"client": "codebuddy", "format": "ide", "grain": "turn", "turn_id": "t"}
    return Observation("ide", turn_key("t"), START, Counts(*counts), **own).seal()


def test_an_unowned_call_belongs_to_the_user_whose_total_covers_it():
    part = observed("a", source="span", turn_id="t")
    expected = [("ana", 100, 10, "span"), ("ana", 900, 90, "ide")]
    assert counted(relayed(part), sent(turn(1000, 100), "ana")) == expected
    assert counted(sent(part, "ana"), relayed(turn(1000, 100))) == expected


def take(local, *observations):
    return local.pipeline.take(Batch([replace(o) for o in observations]))


def assert_settled(local):
    changes = local.rebuild()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("first", [[0], [1], [0, 1]])
def test_a_forgotten_call_returns_by_neither_way(local, first):
    line, span = observed("a", 7), observed("a", 7, source="span")
    ways = [[sent(LINE, "ana"), sent(line, "ana")], [relayed(LOG), relayed(span)]]
    take(local, *(record for way in first for record in ways[way]))
    forget(local)
    assert [take(local, *way) for way in ways * 2] == [0] * 4
    assert local.rows("FROM observations") == []
    assert_settled(local)


@pytest.mark.slow
@pytest.mark.parametrize("copied", [[LINE], [LOG], [LINE, LOG]])
def test_forgetting_a_copy_takes_nothing_from_the_call(local, copied):
    take(local, relayed(LOG), sent(LINE, "ana"))
    take(local, *(sent(record, "bob") for record in copied))
    forget(local, "user_id = 'bob'")
    assert local.rows("SELECT user_id, sources FROM calls") == [("ana", "log+transcript")]
    assert_settled(local)


@pytest.mark.slow
def test_a_users_adopted_call_is_forgotten_after_the_total_that_gave_it_to_them(local):
    take(local, relayed(observed("a", source="span", turn_id="t")), sent(turn(1000, 100), "ana"))
    chosen = choose(local, "user_id = 'ana'")
    forget(local, "grain = 'turn'")
    list(forgetting_steps(local, chosen))
    assert local.counts() == []


def team(seed):
    chance, evidence = crowd(seed, 40)
    ways = [relayed, relayed, lambda o: sent(o, "ana"), lambda o: sent(o, "bob"), lambda o: o]
    arriving = [chance.choice(ways)(o) for o in evidence + chance.sample(evidence, 8)]
    return chance, list({(o.observation_id, o.sender): o for o in arriving}.values())


def test_every_record_of_a_team_is_in_a_call_and_no_two_calls_share_an_id():
    for seed in range(100):
        arriving = in_order(*team(seed)[1])
        results = Joined(arriving, POLICY).calls()
        assert {o.arrival for _, e in results for o in e.current + e.superseded} == {
            o.arrival for o in arriving
        }
        ids = [call.call_id for call, _ in results if call.counted]
        assert len(set(ids)) == len(ids), seed
        assert by_id(reconcile(arriving[::-1])) == by_id(call for call, _ in results), seed


@pytest.mark.slow
def test_batches_give_what_dedupe_gives_and_a_rebuild_agrees_after_forgetting(
    tmp_path, pytestconfig
):
    for seed in range(pytestconfig.getoption("crowds")):
        chance, arriving = team(seed)
        local, done = LocalLedger(tmp_path / str(seed)), 0
        while done < len(arriving):
            size = chance.choice((1, 1, 2, 12))
            take(local, *arriving[done : done + size])
            done += size
            calls = reconcile(in_order(*arriving[:done]))
            assert stored_calls(local) == as_stored(calls), seed
        forget(local, f"lookup % 3 = {seed % 3}")
        take(local, *team(seed + 6)[1][:15])
        assert_settled(local)
        local.close()
