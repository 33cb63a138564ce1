"""Calls are a function of the set of observations."""

import random
from itertools import accumulate, combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from buddyledger.dedupe import Joined, matching, pairing
from buddyledger.model.records import Batch
from buddyledger.pipeline import pipeline
from buddyledger.store import rows
from buddyledger.store.search import plan_compaction
from buddyledger.store.search.candidates import Candidates
from buddyledger.store.search.plan_compaction import Compaction
from support.crowds import EVIDENCE, as_stored, by_id, crowd, made_up, stored_calls
from support.local import POLICY, LocalLedger, reconcile
from support.observations import SHAPES, observed
from support.recordings import copy_files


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
    planned, merged = [], Compaction.merged
    monkeypatch.setattr(Compaction, "merged", lambda *a: planned.append(len(r := merged(*a))) or r)
    chance = random.Random(0)
    names, times = [f"n{n}" for n in range(1000)], range(0, 100_000, 50)
    writers = [("span", None, f"service {n}", None) for n in range(40)]
    evidence = [made_up(lambda *v: chance.choice(v), names, times, writers) for _ in range(203)]
    for start, stop in pairwise((0, 150, 200, 201, 202, 203)):
        local.pipeline.take(Batch([replace(o) for o in evidence[start:stop]]))
        assert stored_calls(local) == as_stored(reconcile(evidence[:stop]))
    assert local.rows("SELECT count(paired_keys) > 10 FROM calls") == [(True,)]
    assert max(planned) < 30


def test_a_rebuild_in_small_steps_changes_nothing(local, recordings, monkeypatch):
    copy_files(recordings, local.home)
    local.scan()
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 25)
    changes = local.rebuild()
    assert (changes.calls_after, changes.added, changes.removed, changes.revised) == (131, 0, 0, 0)
