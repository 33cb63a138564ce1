import pytest

from buddyledger.model.records import Batch
from buddyledger.pipeline import pipeline, rebuilding
from support.observations import SHAPES


@pytest.mark.parametrize(("memory_mb", "steps"), [(128, 10), (1, 20)])
def test_a_large_store_is_rebuilt_in_as_few_steps_as_memory_allows(
    local, monkeypatch, memory_mb, steps
):
    local.pipeline.take(Batch([o for n in range(1600) for o in SHAPES["serial"](n)]))
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 100)
    monkeypatch.setattr(rebuilding, "WANTED_STEPS", 10)
    local.pipeline.config = local.pipeline.config._replace(memory_mb=memory_mb)
    rebuilding.begin(local.ledger, local.pipeline.config.policy)
    assert len(list(local.pipeline.work())) == steps + 1  # The last one compares.
    changes = local.pipeline.changes
    assert (changes.calls_after, changes.added, changes.removed, changes.revised) == (1600, 0, 0, 0)
