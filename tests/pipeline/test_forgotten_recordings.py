"""After any `forget`, no order of sources brings back a forgotten call or removes another."""

import random
from collections import Counter
from itertools import zip_longest

import pytest
from msgspec.structs import replace

from buddyledger.dedupe import Joined
from buddyledger.model.records import Batch
from buddyledger.receiver.exports import Origin, read_export
from support import clients
from support import recordings as recorded
from support.forgetting import forget
from support.local import POLICY, READERS, files_in, scanned


def exports_of(run):
    for path in sorted(run.glob("otlp/*")):
        signal = "logs" if ".logs." in path.name else "traces"
        if ".metrics." not in path.name:
            encoding = "json" if path.suffix == ".json" else "protobuf"
            yield read_export(
                path.read_bytes(), encoding, Origin(), READERS, signal
            ).batch.observations


@pytest.fixture(scope="module")
def sources(tmp_path_factory, recordings, agent_runs):
    """Every recording's records in batches: by format of file, and by the exports' order."""
    runs = [*recordings, *recorded.unpack(tmp_path_factory.mktemp("latest"), "recordings-2.191.1")]
    runs += [run for own in agent_runs.values() for run in own]
    # Its title has a reply's counts and lies within that reply's time. Until the reply's own span
    # comes the two are one call, and forgetting that call cannot stand for both.
    runs.remove(*clients.named(agent_runs["opencode"], "twins"))
    home = tmp_path_factory.mktemp("home")
    clients.write_files(clients.home_files(runs), home)
    read = scanned(files_in(home)).observations
    main = {"transcript", "rollout", "chat"}
    files = [[o for o in read if (o.format in main) == is_main] for is_main in (True, False)]
    steps = zip_longest(*(filter(None, exports_of(run)) for run in runs), fillvalue=())
    return {"files": files, "otlp": [[o for own in step for o in own] for step in steps]}


def take(local, batches):
    for batch in batches:
        local.pipeline.take(Batch([replace(o) for o in batch]))


def check(local, early, late, condition):
    take(local, early)
    before = set(local.rows("SELECT observation_id FROM observations"))
    forget(local, condition)
    gone = {name for (name,) in before - set(local.rows("SELECT observation_id FROM observations"))}
    take(local, late)
    everything = Joined([replace(o) for batch in early + late for o in batch], POLICY).calls()
    expected = Counter(
        (call.product, *call.counts.totals, call.status)
        for call, evidence in everything
        if call.counted and gone.isdisjoint(o.observation_id for o in evidence.current)
    )
    query = "SELECT product, input_tokens, output_tokens, status FROM calls WHERE counted"
    stored = Counter(local.rows(query))
    assert gone
    assert {"returned": stored - expected, "removed": expected - stored} == {
        "returned": {},
        "removed": {},
    }
    changes = local.rebuild()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)


def test_a_call_that_was_retried_stays_forgotten_when_its_logs_come(local, agent_runs):
    (run,) = clients.named(agent_runs["codex"], "0.177.4/retry")
    clients.feed(local, [run], "files")
    assert (34504, 1665) in local.counts()
    forget(local)
    take(local, exports_of(run))
    assert {counts for counts in local.counts() if counts != (None, None)} == set()


@pytest.mark.slow
@pytest.mark.parametrize("condition", ["true", "lookup % 2 = 1"])
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(("first", "second"), [("files", "otlp"), ("otlp", "files")])
def test_one_source_is_forgotten_before_the_other_comes(
    local, sources, first, second, way, condition
):
    check(local, sources[first], (sources[first] + sources[second])[::way], condition)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_forgetting_comes_at_any_point_of_any_order(local, sources, seed):
    chance = random.Random(seed)
    batches = sources["files"] + sources["otlp"]
    chance.shuffle(batches)
    cut = chance.randrange(2, len(batches) - 1)
    check(local, batches[:cut], batches[cut:], chance.choice(["true", "lookup % 2 = 1"]))
