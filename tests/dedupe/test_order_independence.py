"""Calls are a function of the set of observations."""

import tempfile
from pathlib import Path

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from buddyledger.app.ingest import pipeline
from buddyledger.dedupe import reconcile
from buddyledger.usage import Counts
from buddyledger.usage.fields import DAY_MS, key_of, turn_key
from buddyledger.usage.records import Batch, Observation
from support.local import LocalLedger
from support.recordings import copy_files
from support.samples import START

# Few values, so that ids, counts and times collide: twins, parallel calls and the rules' edges.
TIMES = (0, 1, 500, 1000, 3000, 3001, 300_000, 601_000, 601_001, 400 * DAY_MS)


@st.composite
def observations(draw):
    # One draw for all fields, which is many times faster than one each.
    choices = int.from_bytes(draw(st.binary(min_size=8, max_size=8)))

    def one(*values):
        nonlocal choices
        choices, index = divmod(choices, len(values))
        return values[index]

    source = one("transcript", "transcript", "trace", "trace", "span", "span", "ide", "response")
    at, name, turn = START + one(*TIMES), one(*"abcde"), one("t1", "T-1", "t2", None)
    counts = Counts(one(100, 200), one(10, 20), one(None, 0, 50))
    found = Observation(source, key_of(name), at, counts, credits=one(None, 0.1, 0.7))
    found.product = one("codebuddy", "codebuddy", "codebuddy", "workbuddy")
    found.machine, found.session_id = one("m1", "m1", "m2", None), one("s1", "s2")
    if source in ("transcript", "span"):
        found.turn_id, found.counts = turn, one(counts, counts, Counts())
    if source in ("transcript", "ide", "trace"):
        found.file_key, found.line, found.revision = one("f1", "f2"), one(1, 2), one(0, 0, 1)
    if source in ("trace", "span"):
        found.started_at, found.ended_at = at, at + one(0, 1000, 400_000)
        found.forwarded = one(False, True)
        found.status = one("ok", "ok", "error")
    if source == "trace":
        found.call_key = key_of("generation", name)
    if source == "ide":
        found.turn_id = turn or "t1"
        found.call_key, found.counts = turn_key(found.turn_id), Counts(300, 30, one(None, 60))
    return found.seal()


EVIDENCE = st.lists(observations(), min_size=4, max_size=16)


def by_id(calls):
    return sorted(calls, key=lambda call: call.call_id)


@settings(max_examples=400)
@given(EVIDENCE, st.data())
def test_order_and_repeats_change_nothing(evidence, data):
    repeats = data.draw(st.lists(st.sampled_from(evidence), max_size=5))
    calls = by_id(reconcile(evidence))
    assert by_id(reconcile(data.draw(st.permutations(evidence + repeats)))) == calls
    assert len({call.call_id for call in calls}) == len(calls)
    paired = [call.generation_key for call in calls if call.generation_key]
    assert len(set(paired)) == len(paired)


@settings(max_examples=20)
@given(st.lists(observations(), min_size=8, max_size=20), st.data())
def test_batching_and_restarts_change_nothing_and_rebuild_agrees(evidence, data):
    expected = [
        (c.call_id, *c.counts.totals, c.credits, c.sources, c.match, c.conflict, c.counted)
        for c in by_id(reconcile(evidence))
    ]
    arriving = data.draw(st.permutations(evidence + evidence[:3]))
    with tempfile.TemporaryDirectory() as root:
        local = LocalLedger(Path(root))
        while arriving:
            size = data.draw(st.integers(1, 5))
            batch, arriving = arriving[:size], arriving[size:]
            local.pipeline.take(Batch([msgspec.structs.replace(o) for o in batch]))
            if data.draw(st.integers(0, 9)) == 9:
                local.restart()
        stored = local.rows("""
            SELECT call_id, input_tokens, output_tokens, credits::DOUBLE, sources, "match",
                conflict, counted
            FROM calls ORDER BY call_id
        """)
        changes = local.pipeline.rebuild()
        local.close()
    assert stored == expected
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)


def test_a_rebuild_in_small_steps_changes_nothing(local, recordings, monkeypatch):
    copy_files(recordings, local.home)
    local.scan()
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 25)
    changes = local.pipeline.rebuild()
    assert (changes.calls_after, changes.added, changes.removed, changes.revised) == (131, 0, 0, 0)
