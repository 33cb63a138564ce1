"""A record that was copied to several machines belongs to all of them."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from buddyledger.model.records import Batch
from support import clients
from support import recordings as recorded
from support.crowds import EVIDENCE, as_stored, stored_calls
from support.forgetting import forget
from support.local import files_in, reconcile, scanned
from support.observations import observed


def on(machine, observations):
    """The records as a hub gets them from that machine's sidecar."""
    own = {"machine": machine, "forwarded": True}
    return [
        replace(o, **own, file_key=o.file_key and f"{machine} {o.product} {o.file_key}").seal()
        for o in observations
    ]


def figures(observations):
    calls = reconcile(observations)
    return sorted((c.call_id, c.counts.totals, c.credits, c.counted, c.paired_keys) for c in calls)


@settings(max_examples=100)
@given(EVIDENCE, st.data())
def test_a_copy_of_any_of_the_records_on_another_machine_changes_no_call(evidence, data):
    # One version of each record, since a copy of a file has the versions up to some point.
    original = on("m", {(o.call_key, o.record): o for o in evidence}.values())
    copied = [o for o in original if data.draw(st.booleans())]
    machine = data.draw(st.sampled_from("az"))
    assert figures(original + on(machine, copied)) == figures(original)


def test_the_recordings_count_once_whatever_the_machines_ids(recordings, tmp_path):
    runs = [run for run in recordings if run.parent.name == "2.163.0-default"]
    recorded.copy_files(runs, tmp_path)
    records = scanned(files_in(tmp_path)).observations + clients.read_exports(runs).observations
    alone = figures(on("m", records))
    assert len(alone) == 30
    for seed in range(8):
        machines = [f"{random.Random(seed * 3 + n).getrandbits(64):x}" for n in range(2 + seed % 2)]
        assert figures([o for machine in machines for o in on(machine, records)]) == alone


@pytest.mark.parametrize("names", ["az", "za"])
def test_a_file_that_was_rewritten_more_often_elsewhere_is_not_the_later_one(names):
    early = observed("a", 100, 1, file_key="f", line=1)
    late = observed("a", 100, 50, file_key="f", line=2)
    (call,) = reconcile(on(names[0], [replace(early, revision=3)]) + on(names[1], [early, late]))
    assert (call.counts.totals, call.conflict) == ((100, 50), False)


@pytest.mark.parametrize("machine", "ab")
def test_a_stored_or_forgotten_copy_takes_a_late_partner_from_either_machine(local, machine):
    lines = [observed(n, n, file_key="f") for n in (1, 2)]
    generations = [observed(f"g{n}", n, source="trace", file_key="t") for n in (1, 2)]
    local.pipeline.take(Batch(on("a", lines) + on("b", lines)))
    forget(local, "input_tokens = 2")
    local.pipeline.take(Batch(on("a", lines)))
    local.pipeline.take(Batch(on(machine, generations)))
    assert stored_calls(local) == as_stored(reconcile(on("a", [lines[0], generations[0]])))
    local.pipeline.take(Batch(on("c", [observed("g3", 2, source="trace", file_key="t")])))
    assert local.counts() == [(1, 10), (2, 10)]
