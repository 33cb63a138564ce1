"""A call costs the same in Python as in the published files."""

import random
from itertools import product

import pytest

from buddyledger.model.counts import Counts, contradiction
from buddyledger.model.keys import key_of
from buddyledger.model.records import Batch, Observation
from buddyledger.store.published.publish import publish
from buddyledger.store.published.reader import open_published
from buddyledger.usage.pricing.costs import Cost, cost_of
from buddyledger.usage.pricing.rates import Pricing, Rate
from buddyledger.usage.terms import Terms
from support.samples import START

PARTS = (
    *("input", "cache_read", "cache_write", "cache_write_1h", "input_audio"),
    *("output", "reasoning", "output_audio", "request", "search"),
)
POINTS = [n for n in Cost.__struct_fields__ if n.endswith("_points") and n != "request_points"]
# The largest value of each count that has a price, in the order of `Counts`.
SIZES = (9000, 3000, 4000, 4000, 900, 5000, 1000, 1000)


def possible_counts(rng):
    """Each count is unknown, zero or positive, in every combination that a call can have."""
    for choice in product((None, 0, 1), repeat=len(SIZES)):
        pairs = zip(choice, SIZES, strict=True)
        counts = Counts(*(known and rng.randint(size * 9 // 10, size) for known, size in pairs))
        if not contradiction(counts):
            yield counts


@pytest.mark.parametrize("unpriced", [(), ("input_audio", "output_audio", "search")])
def test_the_formulas_agree_for_every_combination_of_unknown_counts(local, unpriced):
    rng = random.Random(21)
    prices = {part: rng.randint(1, 9999) / 100 for part in PARTS if part not in unpriced}
    rate, sample = Rate("m", None, "test", **prices), list(possible_counts(rng))
    observations = [
        Observation("response", key_of(n), START, counts, model="m", searches=n % 3 or None).seal()
        for n, counts in enumerate(sample)
    ]
    local.pipeline.take(Batch(observations))
    publish(local.ledger, local.settings.published, Pricing("", lambda *_: [rate]), ())
    columns = ", ".join([*Counts.__struct_fields__, *(f"{name}::DOUBLE" for name in POINTS)])
    with open_published(local.settings.published) as db:
        found = db.execute(
            f"SELECT web_searches, {columns} FROM (FROM calls UNION ALL FROM uncounted)"
        ).fetchall()
    assert len(found) == len(sample)
    for searches, *row in found:
        counts, points = Counts(*row[: -len(POINTS)]), tuple(row[-len(POINTS) :])
        cost = cost_of("m", counts, rate, Terms(searches=searches))
        assert points == tuple(getattr(cost, name) for name in POINTS), counts
        if cost.cost_points is not None:
            parts = sum(filter(None, points[1:5])) + cost.request_points + cost.search_points
            assert cost.cost_points == round(parts, 6), counts


def test_reasoning_costs_although_the_output_is_unknown():
    rate = Rate("m", None, "test", **dict.fromkeys(PARTS, 2) | {"request": 0})
    cost = cost_of("m", Counts(100, None, reasoning_tokens=30), rate)
    assert (cost.cost_points, cost.output_points, cost.reasoning_points) == (260, 60, 60)
