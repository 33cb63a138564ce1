"""Calls are a function of the set of observations."""

import random
from itertools import accumulate, combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from buddyledger.dedupe import Joined, matching, pairing
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of, turn_key
from buddyledger.model.records import Batch, Observation
from buddyledger.pipeline import pipeline
from buddyledger.store import rows
from buddyledger.store.search import plan_compaction, rivals
from buddyledger.store.search.candidates import Candidates
from buddyledger.usage import Counts
from support.local import POLICY, LocalLedger, reconcile
from support.observations import SHAPES, observed
from support.recordings import copy_files
from support.samples import START

# Few values, so that ids, counts and times collide: twins, parallel calls and the rules' edges.
TIMES = (0, 1, 500, 1000, 2000, 3000, 3001, 300_000, 7 * DAY_MS, 7 * DAY_MS + 1000, 400 * DAY_MS)
# Source, client, format and kind of id.
WRITERS = (
    *[("transcript", "codebuddy", "transcript", "codebuddy")] * 3,
    *[("trace", "codebuddy", "trace", None)] * 3,
    *[("span", "codebuddy", "span", "codebuddy")] * 2,
    ("ide", "codebuddy", "ide", None),
    ("response", None, "response", "response"),
    ("span", None, "gateway", "response"),
    ("span", None, "app", None),
    ("transcript", "other", "transcript", None),
    ("log", "other", "log", None),
)


def made_up(one, names="abcde", times=TIMES, writers=WRITERS):
    """An observation. `one` chooses among values."""
    source, client, form, id_kind = one(*writers)
    name, turn = one(*names), one("t1", "T-1", "t2", None)
    counts = Counts(one(100, 200), one(10, 10, 20, 1), one(None, 0, 50))
    key, at = key_of(id_kind or (client, form), name), START + one(*times)
    found = Observation(source, key, at, counts, credits=one(None, 0.1, 0.7))
    found.client, found.format, found.id_kind = client, form, id_kind
    found.product = one("codebuddy", "codebuddy", "codebuddy", "workbuddy")
    found.machine, found.session_id = one("m1", "m1", "m1", "m2", None), one("s1", "s1", "s2", None)
    found.model = one(None, "hy3", "hy3", "kimi")
    if source in ("transcript", "span", "log"):
        found.turn_id, found.counts = turn, one(counts, counts, counts, Counts(), Counts(100))
    if source in ("transcript", "ide", "trace"):
        found.file_key, found.line, found.revision = one("f1", "f2"), one(1, 2), one(0, 0, 1)
    if source in ("trace", "span", "log"):
        found.started_at, found.ended_at = at, at + one(0, 1000, 400_000)
        found.forwarded = one(False, True)
        found.status = one("ok", "ok", "error")
    if source == "trace":
        found.family = key_of("trace", name in "ab")
        found.doubt = "unused" if found.product == "workbuddy" else None
    if source == "ide":
        found.turn_id, found.grain = turn or "t1", "turn"
        found.call_key, found.counts = turn_key(found.turn_id), Counts(300, 30, one(None, 60))
    found.time_guessed = found.started_at is None and one(*[False] * 7, True)
    return found.seal()


def distinct(observations):
    """One record is the same whenever it is read."""
    return list({observation.observation_id: observation for observation in observations}.values())


@st.composite
def observations(draw):
    # One draw for all fields, which is many times faster than one each.
    choices = int.from_bytes(draw(st.binary(min_size=13, max_size=13)))

    def one(*values):
        nonlocal choices
        choices, index = divmod(choices, len(values))
        return values[index]

    return made_up(one)


EVIDENCE = st.lists(observations(), min_size=4, max_size=16).map(distinct)


def by_id(calls):
    return sorted(calls, key=lambda call: call.call_id)


@settings(max_examples=400)
@given(EVIDENCE, st.data())
def test_order_and_repeats_change_nothing(evidence, data):
    repeats = data.draw(st.lists(st.sampled_from(evidence), max_size=5))
    calls = by_id(reconcile(evidence))
    assert by_id(reconcile(data.draw(st.permutations(evidence + repeats)))) == calls
    assert len({call.call_id for call in calls}) == len(calls)
    used = [
        o.observation_id
        for _, e in Joined(evidence, POLICY).calls()
        for o in e.current + e.superseded
    ]
    assert sorted(used) == sorted(o.observation_id for o in evidence)


def crowd(seed, size):
    """Many records with few counts, close together, so that one more undoes others' pairings."""
    chance = random.Random(seed)
    names = "abcde" if seed % 3 == 0 else [f"n{n}" for n in range(size * 3)]
    times = TIMES if seed % 2 else range(0, 20_000, 50)
    return chance, distinct(made_up(lambda *v: chance.choice(v), names, times) for _ in range(size))


def by_the_book(rule, groups, partners, policy):
    """Every admitted pair in order of distance, each taken if both are still free."""

    def admitted(a, b):
        return rule.admits(a.kind, b.kind) and matching.admits(rule, a, b, policy)

    pairs = combinations(sorted(groups, key=lambda group: group.key), 2)
    taken = set()
    for a, b in sorted(pairs, key=lambda pair: abs(pair[0].end_ms - pair[1].end_ms)):
        if not taken & {a.key, b.key} and admitted(a, b):
            taken |= {a.key, b.key}
            yield a, b


def test_matching_equals_taking_every_pair_nearest_first(monkeypatch):
    crowds = [crowd(seed, 60)[1] for seed in range(30)]
    found = [by_id(reconcile(evidence)) for evidence in crowds]
    assert {"counts", "time", "one_count"} <= {call.match for calls in found for call in calls}
    monkeypatch.setattr(pairing, "match", by_the_book)
    assert found == [by_id(reconcile(evidence)) for evidence in crowds]


def stored_calls(local):
    return local.rows("""
        SELECT call_id, input_tokens, output_tokens, credits::DOUBLE, sources, "match",
            conflict, counted, paired_keys, session_id, turn_id
        FROM calls ORDER BY call_id
    """)


def as_stored(calls):
    return [
        (
            *(c.call_id, *c.counts.totals, c.credits, c.sources, c.match, c.conflict, c.counted),
            *(c.paired_keys, c.session_id, c.turn_id),
        )
        for c in by_id(calls)
    ]


def test_batching_and_restarts_change_nothing_and_rebuild_agrees(
    tmp_path, pytestconfig, monkeypatch
):
    for seed in range(pytestconfig.getoption("crowds")):
        monkeypatch.setattr(plan_compaction, "MOST_PLANNED_PROGRAMS", (0, 6, 6, 0)[seed % 4])
        chance, evidence = crowd(seed, 40)
        arriving = evidence + evidence[:3]
        local = LocalLedger(tmp_path / str(seed))
        done = 0
        while done < len(arriving):
            size = chance.choice((1, 1, 2, 12))
            local.pipeline.take(Batch([replace(o) for o in arriving[done : done + size]]))
            done += size
            assert stored_calls(local) == as_stored(reconcile(arriving[:done])), seed
            if chance.random() < 0.05:
                local.restart()
        changes = local.rebuild()
        local.close()
        assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)


def chain(count):
    """Lines and generations in turn, with gaps that grow, so that one more shifts every pair."""
    times = accumulate(range(100, 100 + count))
    return [
        observed(f"c{n}", source=("transcript", "trace")[n % 2], at=at - 1000 * (n % 2))
        for n, at in enumerate(times)
    ]


def test_a_record_that_shifts_every_pair_takes_a_fixed_number_of_searches(local, monkeypatch):
    first, *others = evidence = chain(400)
    local.pipeline.take(Batch([replace(o) for o in others]))
    before, searches, search = stored_calls(local), [], Candidates.rivals
    monkeypatch.setattr(Candidates, "rivals", lambda *a: searches.append(1) or search(*a))
    local.pipeline.take(Batch([replace(first)]))
    assert stored_calls(local) == as_stored(reconcile(evidence))
    assert len(set(stored_calls(local)) - set(before)) == 200
    assert len(searches) <= 8


@pytest.mark.parametrize("kind", SHAPES)
def test_one_more_call_loads_few_observations_however_the_others_lie(local, kind, monkeypatch):
    local.pipeline.take(Batch([o for n in range(500) for o in SHAPES[kind](n)]))
    loaded, select = [], rows.select_observations
    monkeypatch.setattr(rows, "select_observations", lambda *a: loaded.extend(r := select(*a)) or r)
    for observation in SHAPES[kind](500):
        local.pipeline.take(Batch([observation]))
    assert local.rows("SELECT count(*), count(input_tokens) FROM calls") == [(501, 501)]
    assert len(loaded) < 40


def test_many_programs_pair_as_a_few_do_without_a_plan_for_each_two(local, monkeypatch):
    planned, search = [], rivals._pairs
    monkeypatch.setattr(rivals, "_pairs", lambda *a: planned.append(len(a[1])) or search(*a))
    chance = random.Random(0)
    names, times = [f"n{n}" for n in range(1000)], range(0, 100_000, 50)
    writers = [("span", None, f"service {n}", None) for n in range(40)]
    evidence = [made_up(lambda *v: chance.choice(v), names, times, writers) for _ in range(203)]
    for start, stop in pairwise((0, 150, 200, 201, 202, 203)):
        local.pipeline.take(Batch([replace(o) for o in evidence[start:stop]]))
        assert stored_calls(local) == as_stored(reconcile(evidence[:stop]))
    assert local.rows("SELECT count(paired_keys) > 10 FROM calls") == [(True,)]
    assert max(planned) < 2000


def test_a_rebuild_in_small_steps_changes_nothing(local, recordings, monkeypatch):
    copy_files(recordings, local.home)
    local.scan()
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 25)
    changes = local.rebuild()
    assert (changes.calls_after, changes.added, changes.removed, changes.revised) == (131, 0, 0, 0)
