"""The short way from columns to calls gives what `dedupe` gives."""

import random

import pytest
from msgspec.structs import replace

from buddyledger.dedupe import reconcile
from buddyledger.localsources import scan
from buddyledger.model.columns import concatenate, pack, unpack
from buddyledger.model.counts import Counts
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of, turn_key
from buddyledger.model.records import RESPONSE_IDS, Batch, Observation
from buddyledger.pipeline import pipeline, rebuilding, suppress_forgotten
from buddyledger.store.tables import bulk, forget_queue
from support.local import LocalLedger
from support.observations import observed
from support.samples import START, generation, line, write_trace, write_transcript

TABLES = {
    "observations": "* EXCLUDE (arrival)",
    "calls": "* EXCLUDE (revised)",
    "candidates": "*",
    "sessions": "*",
    "folders": "*",
    "days": "day, observations",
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


def by_id(observations):
    return sorted(observations, key=lambda o: o.observation_id)


def test_packing_loses_nothing():
    for seed in range(30):
        observations = made_up(seed)
        halves = [pack(Batch(half)) for half in (observations[:20], observations[20:])]
        packed = concatenate(part for half in halves for part in half.packed)
        left = [o for half in halves for o in half.observations]
        assert len(packed) > len(packed.samples) > 0
        assert by_id(unpack(packed) + left) == by_id(observations)


@pytest.mark.parametrize("settings", [{}, {"disabled_products": ("workbuddy",)}])
def test_the_short_way_stores_what_the_long_way_does(tmp_path, monkeypatch, settings):
    short, long = (LocalLedger(tmp_path / name, **settings) for name in ("short", "long"))
    taken, add = [], bulk.add
    monkeypatch.setattr(bulk, "add", lambda *args: (taken.append(len(args[1])), add(*args)))
    seeds = range(12, 16) if settings else range(12)
    for seed in seeds:
        observations = made_up(seed)
        # The last part repeats some of what is stored.
        for part in (observations[:24], observations[20:]):
            added = short.pipeline.take(pack(Batch([replace(o) for o in part])))
            assert added == long.pipeline.take(Batch([replace(o) for o in part]))
        for table, columns in TABLES.items():
            query = f"SELECT {columns} FROM {table} ORDER BY ALL"
            assert short.rows(query) == long.rows(query), (seed, table)
        calls = reconcile(filter(short.settings.policy.admits, observations))
        stored = short.rows("SELECT call_id, input_tokens, model, counted FROM calls ORDER BY 1")
        assert stored == sorted(
            (c.call_id, c.counts.input_tokens, c.model, c.counted) for c in calls
        )
        assert short.rows("SELECT count(*) - count(DISTINCT arrival) FROM observations") == [(0,)]
        for local in (short, long):
            local.ledger.db.execute("".join(f"DELETE FROM {t};" for t in (*TABLES, "standings")))
    assert sum(taken) > 10 * len(seeds)
    short.close()
    long.close()


def take_packed(local, observations):
    return local.pipeline.take(pack(Batch([replace(o) for o in observations])))


@pytest.mark.parametrize("seed", range(3))
def test_what_comes_during_a_rebuild_finds_the_records_that_are_not_rebuilt_yet(local, seed):
    observations, policy = made_up(seed), local.settings.policy
    take_packed(local, observations[::2])
    rebuilding.begin(local.ledger, policy)
    rebuilding.step(local.ledger, policy, 4 * seed + 1)
    take_packed(local, observations[1::2])
    local.pipeline.catch_up()
    stored = local.rows("SELECT call_id, input_tokens, paired_keys, counted FROM calls ORDER BY 1")
    assert stored == sorted(
        (c.call_id, c.counts.input_tokens, c.paired_keys, c.counted)
        for c in reconcile(observations)
    )


def test_a_forgotten_call_stays_away(local):
    take_packed(local, [observed("a", 1)])
    forget_queue.enqueue_all(local.ledger, local.settings.policy)
    local.pipeline.catch_up()
    assert take_packed(local, [observed("a", 1), observed("b", 2)]) == 1
    assert local.counts() == [(2, 10)]


def test_a_batch_is_stored_wholly_or_not_at_all_and_is_new_to_a_forwarder(local, monkeypatch):
    take_packed(local, [observed("a", 1)])
    batch = [observed("b", 2), observed("c", 3), observed("timed", 4, source="trace")]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(suppress_forgotten, "take", lambda *_: 1 / 0)
        take_packed(local, batch)
    assert (local.counts(), local.ledger.last_arrival()) == ([(1, 10)], 1)
    take_packed(local, batch)
    assert [o.counts.input_tokens for o in local.ledger.observations_after(1, 3)] == [2, 3, 4]
    assert local.rows("SELECT count(*) FROM calls WHERE revised BETWEEN 2 AND 4") == [(3,)]


def test_trace_files_do_not_keep_transcripts_from_the_short_way(local, monkeypatch):
    monkeypatch.setattr(scan, "_JOB_FILES", 1)
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 1)
    taken, add = [], bulk.add
    monkeypatch.setattr(bulk, "add", lambda *args: (taken.append(len(args[1])), add(*args)))
    for root, tokens in ((".workbuddy", 100), (".workbuddy-ai", 200)):
        write_trace(local.home, [generation(root, tokens)], root=root)
        write_transcript(local.home, [line(root, tokens)], root=root)
    local.scan()
    assert (taken, local.counts()) == ([1, 1], [(100, 10), (200, 10)])
