"""Publishing fits the default `memory_mb`. `.ci/versions` runs this on the lowest DuckDB too."""

from buddyledger.model.records import Batch
from buddyledger.store.published.reader import open_published
from support.observations import observed

# Two months, with the last commit not yet checkpointed.
CALLS, A_COMMIT, APART_MS = 25_000, 5000, 200_000
MODELS = ("deepseek-v4-flash", "kimi-k2.5", "claude-sonnet-4-5")


def records_of(n):
    labels = {"session_id": f"s{n // 100}", "turn_id": f"t{n // 10}", "user_id": f"u{n % 50}"}
    labels |= {"project": f"p{n // 900}", "folder": f"/src/p{n // 900}", "model": MODELS[n % 3]}
    sources = ("transcript", "span")
    return [observed(f"c{n}", 1000 + n, at=n * APART_MS, source=s, **labels) for s in sources]


def test_publishing_leaves_a_quarter_of_the_memory_for_stores_that_need_more(local):
    local.restart(memory_mb=local.settings.memory_mb * 3 // 4)
    for start in range(0, CALLS, A_COMMIT):
        numbers = range(start, start + A_COMMIT)
        local.pipeline.take(Batch([record for n in numbers for record in records_of(n)]))
    local.pipeline.publish()
    with open_published(local.settings.published) as db:
        assert db.execute("SELECT count(*) FROM calls").fetchall() == [(CALLS,)]
