"""A batch's way into the store gives what `dedupe` gives, and reads each session once."""

import pickle
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from buddyledger.app.config import settings as config
from buddyledger.clients import codebuddy
from buddyledger.localsources import jobs
from buddyledger.localsources.files import FilePass
from buddyledger.model.counts import Counts
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of, turn_key
from buddyledger.model.records import RESPONSE_IDS, Batch, Observation
from buddyledger.pipeline import pipeline, preparing, rebuilding, reconciling
from buddyledger.pipeline.bulk_load import bulk_load
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import forget_queue
from support.local import LocalLedger, reconcile
from support.observations import observed
from support.samples import (
    START,
    generation,
    json_lines,
    line,
    write,
    write_transcript,
)

TABLES = {
    "observations": "* EXCLUDE (arrival)",
    "calls": "* EXCLUDE (revised)",
    "candidates": "*",
    "sessions": "*",
    "folders": "*",
}
WRITERS = (
    *[("transcript", "codebuddy", "transcript", "codebuddy")] * 6,
    ("transcript", "codebuddy", "credit line", "codebuddy"),
    ("transcript", "other", "transcript", None),
    ("transcript", "other", "transcript", RESPONSE_IDS),
    ("trace", "codebuddy", "trace", None),
    ("response", None, "response", RESPONSE_IDS),
)
SHARED = {
    "product": ("codebuddy", "workbuddy", None),
    "model": ("hy3", "custom-local:kimi", None),
    "requested_model": ("custom-local:auto", None),
    "session_id": ("s1", "s2", None),
    "thread_id": ("s1", "t", None),
    "copied_into": ("fork", None, None),
    "purpose": ("main", "subagent", None),
    "status": ("error", None, None),
    "doubt": ("provisional", "warm_up", "repeat", None, None),
    "attributes": ('{"team":"a"}', None),
    "first_token_ms": (5, None),
    "ended_at": (START, None),
    **dict.fromkeys(("host_app", "provider", "agent", "user_id", "machine"), ("a", "b", None)),
    **dict.fromkeys(("span", "file_key", "path"), ("a", None)),
    "revision": (0, 1),
    "forwarded": (False, True),
}


def made_up(seed):
    """Files whose calls share their labels. A few keys, counts and turns collide."""
    chance, found = random.Random(seed), {}
    one = chance.choice
    for _ in range(6):
        source, client, form, id_kind = one(WRITERS)
        labels = {name: one(values) for name, values in SHARED.items()}
        labels["folder"], labels["project"] = one((("~/a", "a"), ("~/a/b", "b"), (None, None)))
        labels |= {"client": client, "format": form, "id_kind": id_kind}
        for number in range(8):
            parts = (one((None, 0, 3)) for _ in Counts.__struct_fields__[2:])
            o = Observation(
                source,
                key_of(chance.randrange(150)),
                START + one((0, 1, 900, 5000, 3 * DAY_MS)),
                Counts(one((100, 200, 300, None)), one((10, 20, 1, 0, None)), *parts),
                one((110, None)),
                one((0.0, 0.25, None)),
                one(("request", None)),
                turn_id=one(("t1", "T-1", "t2", "t3", None)),
                tools=one(('["Read"]', None)),
                line=number,
                **labels,
            )
            if chance.random() < 0.03:
                o = replace(o, grain="turn", turn_id="t1", call_key=turn_key("t1"))
            elif chance.random() < 0.03:
                o.started_at, o.family = one(((START, None), (None, key_of("family"))))
            found.setdefault(o.seal().observation_id, o)
    return list(found.values())


@pytest.mark.parametrize("settings", [{}, {"disabled_products": ("workbuddy",)}])
def test_a_store_is_the_same_whether_it_is_filled_at_once_or_in_parts(tmp_path, settings):
    whole, parts = (LocalLedger(tmp_path / name, **settings) for name in ("whole", "parts"))
    for seed in range(8, 12) if settings else range(8):
        observations = made_up(seed)
        # The last part repeats some of what is stored.
        added = take(parts, observations[:24]) + take(parts, observations[20:])
        assert added == take(whole, observations)
        for table, columns in TABLES.items():
            query = f"SELECT {columns} FROM {table} ORDER BY ALL"
            assert whole.rows(query) == parts.rows(query), (seed, table)
        calls = reconcile(filter(whole.settings.policy.admits, observations))
        stored = parts.rows("SELECT call_id, input_tokens, model, counted FROM calls ORDER BY 1")
        assert stored == sorted(
            (c.call_id, c.counts.input_tokens, c.model, c.counted) for c in calls
        )
        assert parts.rows("SELECT count(*) - count(DISTINCT arrival) FROM observations") == [(0,)]
        for local in (whole, parts):
            local.ledger.db.execute("".join(f"DELETE FROM {t};" for t in (*TABLES, "days")))
    whole.close()
    parts.close()


@pytest.mark.parametrize("before", ["nothing", "stored", "forgotten", "other settings"])
def test_a_bulk_load_gives_the_store_that_ingesting_gives(tmp_path, monkeypatch, before):
    monkeypatch.setattr(preparing, "FEWEST_RECORDS", 1)
    shares = Counter()

    def counting(*arguments):
        stored, left = bulk_load(*arguments)
        shares.update(stored=stored.total(), left=len(left))
        return stored, left

    monkeypatch.setattr(pipeline, "bulk_load", counting)
    ingested, bulk = (LocalLedger(tmp_path / name) for name in ("ingested", "bulk"))
    policy = bulk.settings.policy
    if before == "other settings":
        policy = policy._replace(sources=policy.sources[::-1])
    for seed in range(2):
        observations = made_up(seed)
        earlier = observations[:: 3 + seed] if before in ("stored", "forgotten") else []
        for local in (ingested, bulk):
            take(local, earlier)
            if before == "forgotten":
                forget_queue.enqueue_all(local.ledger, local.settings.policy)
                local.pipeline.catch_up()
        rest, parts = Batch(), []
        for start in range(0, len(observations), 8):
            batch = Batch([replace(o) for o in observations[start : start + 8]])
            parts += filter(None, [pickle.loads(pickle.dumps(preparing.prepare(policy, batch)))])
            rest.extend(batch)
        assert bulk.pipeline.take(rest, parts) == take(ingested, observations)
        for table, columns in TABLES.items():
            query = f"SELECT {columns} FROM {table} ORDER BY ALL"
            assert bulk.rows(query) == ingested.rows(query), (seed, table)
        for local in (ingested, bulk):
            tables = (*TABLES, "days", "tombstones", "forgotten_keys")
            local.ledger.db.execute("".join(f"DELETE FROM {t};" for t in tables))
    assert shares["left"]
    assert bool(shares["stored"]) == (before != "other settings")
    ingested.close()
    bulk.close()


def take(local, observations):
    return local.pipeline.take(Batch([replace(o) for o in observations]))


@pytest.mark.parametrize("seed", range(3))
def test_what_comes_during_a_rebuild_finds_the_records_that_are_not_rebuilt_yet(local, seed):
    observations, policy = made_up(seed), local.settings.policy
    take(local, observations[::2])
    rebuilding.begin(local.ledger, policy)
    rebuilding.step(local.ledger, policy, 4 * seed + 1)
    take(local, observations[1::2])
    local.pipeline.catch_up()
    stored = local.rows("SELECT call_id, input_tokens, paired_keys, counted FROM calls ORDER BY 1")
    assert stored == sorted(
        (c.call_id, c.counts.input_tokens, c.paired_keys, c.counted)
        for c in reconcile(observations)
    )


def test_a_forgotten_call_stays_away(local):
    take(local, [observed("a", 1)])
    forget_queue.enqueue_all(local.ledger, local.settings.policy)
    local.pipeline.catch_up()
    assert take(local, [observed("a", 1), observed("b", 2)]) == 1
    assert local.counts() == [(2, 10)]


def test_a_batch_is_stored_wholly_or_not_at_all_and_is_new_to_a_forwarder(local, monkeypatch):
    take(local, [observed("a", 1)])
    batch = [observed("b", 2), observed("c", 3), observed("timed", 4, source="trace")]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Ledger, "add_calls", lambda *_: 1 / 0)
        take(local, batch)
    assert (local.counts(), local.ledger.last_arrival()) == ([(1, 10)], 1)
    take(local, batch)
    assert [o.counts.input_tokens for o in local.ledger.observations_after(1, 3)] == [2, 3, 4]
    assert local.rows("SELECT count(*) FROM calls WHERE revised BETWEEN 2 AND 4") == [(3,)]


@pytest.mark.parametrize("has_forgotten", [False, True])
def test_a_first_reading_pairs_each_record_once(local, monkeypatch, has_forgotten):
    if has_forgotten:
        take(local, [observed("unrelated", 7)])
        forget_queue.enqueue_all(local.ledger, local.settings.policy)
        local.pipeline.catch_up()
    sessions = {f"session-{n}": 100 * n for n in range(1, 6)}
    for name, tokens in sessions.items():
        write_transcript(local.home, [line(name, tokens, at=1020, sessionId=name)], name)
    for name, tokens in reversed(sessions.items()):
        header = {"type": "trace_start", "trace": {"agent": {"sessionId": name}}}
        events = [header, {"type": "span_end", "span": generation(name, tokens, traceId=name)}]
        write(local.home / f".codebuddy/traces/1/trace_{name}.jsonl", json_lines(events))
    monkeypatch.setattr(jobs, "JOB_BYTES", 1)
    monkeypatch.setattr(preparing, "FEWEST_RECORDS", 1)
    paired, joined = [], reconciling.Joined
    for module in (preparing, reconciling):
        monkeypatch.setattr(module, "Joined", lambda *a: paired.extend(a[0]) or joined(*a))
    local.scan()
    assert local.rows("SELECT sources, count(*) FROM calls GROUP BY 1") == [("trace+transcript", 5)]
    assert len(paired) == 10


def test_a_corrected_reader_reads_its_files_again_and_adds_nothing_twice(local, monkeypatch):
    write_transcript(local.home, [line("a", 100), line("b", 200), line("c", 300)])
    local.scan()
    keep = FilePass.keep

    def corrected(reading, o):
        o.tier = "priority"
        if o.counts.input_tokens == 200:
            o.counts = Counts(150, 10)
        elif o.counts.input_tokens == 300:
            o.doubt = "unpaired"
        keep(reading, o)

    monkeypatch.setattr(FilePass, "keep", corrected)
    assert local.scan().files == 0
    formats = tuple(form._replace(version=form.version + 1) for form in codebuddy.CLIENT.formats)
    monkeypatch.setattr(config, "all_clients", lambda: [codebuddy.CLIENT._replace(formats=formats)])
    assert [local.scan().files, local.scan().files] == [1, 0]
    assert local.counts() == [(100, 10), (150, 10)]
    assert local.rows("SELECT DISTINCT tier FROM calls") == [("priority",)]
