"""Tiers, regions and searches, and what the project's own tables add to genai-prices."""

import runpy
from datetime import UTC, datetime
from pathlib import Path

import pytest

from buddyledger.model.counts import Counts
from buddyledger.reports.calls import list_calls, rate_of
from buddyledger.reports.footnotes import UnpricedModel, footnotes
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import usage
from buddyledger.usage import Price, PriceBook, Response
from buddyledger.usage.pricing.price_list import find_entry
from buddyledger.usage.pricing.supplement import TABLES, supplement
from support.calls import published
from support.samples import START

# Points for one uncached token, one read from the cache and one of output, which are the three
# prices for a million.
ONE_EACH = Counts(2, 1, 1)
CASES = [
    ("claude-opus-5", {}, (5, 0.5, 25)),
    ("claude-opus-5", {"tier": "standard"}, (5, 0.5, 25)),
    ("claude-opus-5", {"tier": "fast"}, (10, 1, 50)),
    ("claude-opus-5", {"tier": "fast", "region": "us"}, (11, 1.1, 55)),
    ("claude-opus-5", {"tier": "batch"}, (2.5, 0.25, 12.5)),
    ("claude-opus-4-6", {"tier": "fast"}, (30, 3, 150)),
    ("claude-opus-4-7", {"region": "us"}, (5.5, 0.55, 27.5)),
    ("claude-sonnet-4-5", {"region": "us"}, (3, 0.3, 15)),
    ("gpt-6.3-astra", {"tier": "priority"}, (16, 0.8, 80)),
    ("gpt-5.4", {"tier": "flex"}, (1.25, 0.13, 7.5)),
    # No rate is known for these, and the standard one would be wrong.
    ("gpt-5.4", {"tier": "priority", "at": "2026-10-11T23:59"}, None),
    ("gpt-5.4", {"tier": "priority", "provider": "azure"}, None),
    ("gpt-6.3-astra", {"tier": "flex"}, None),
    ("claude-opus-5", {"tier": "fast+priority"}, None),
    ("claude-sonnet-5", {"tier": "fast"}, None),
    ("claude-opus-5", {"region": "eu"}, None),
    ("claude-opus-4-6-fast", {}, None),
    ("qwen3-max", {"tier": "batch"}, None),
    ("glm-5", {"searches": 1}, None),
    # Names with a maker.
    ("anthropic/claude-4.6-opus-20260205", {}, (5, 0.5, 25)),
    ("anthropic/claude-opus-5", {"tier": "fast"}, (10, 1, 50)),
    ("anthropic/claude-opus-4.6-fast", {}, (30, 3, 150)),
    ("openrouter/anthropic/claude-opus-4.6", {}, (5, 0.5, 25)),
    ("models/gemini-2.5-flash-lite", {"at": "2026-06-01T00:00"}, (0.1, 0.01, 0.4)),
    ("z-ai/glm-5", {}, (1, 0.2, 3.2)),
    ("Qwen/Qwen3-Coder-Plus", {}, (1, 0.1, 5)),
    ("ollama/deepseek-r1", {}, None),
    ("corp/claude-opus-5", {}, None),
    # DeepSeek: before it had peak hours, then a Saturday that had them, and one that had none.
    ("deepseek-v4-pro", {"at": "2026-07-01T07:00"}, (0.435, 0.003625, 0.87)),
    ("deepseek-v4-pro", {"at": "2026-08-22T07:00"}, (1.32, 0.044, 3.96)),
    ("deepseek-v4-pro", {"at": "2026-08-29T07:00"}, (0.66, 0.022, 1.98)),
    ("deepseek-v4-pro", {"at": "2026-08-31T01:00"}, (1.32, 0.044, 3.96)),
    ("deepseek-v4-pro", {"at": "2026-08-31T04:00"}, (0.66, 0.022, 1.98)),
    ("deepseek-v4-pro", {"at": "2026-10-01T07:00"}, (0.66, 0.022, 1.98)),
    ("deepseek-v4-flash", {"at": "2026-08-31T07:00"}, (0.44, 0.014, 1.32)),
    ("deepseek-v4.1-flash", {"at": "2026-10-30T07:00"}, (0.3, 0.006, 1.2)),
    ("deepseek-v3.2", {}, (0.28, 0.028, 0.42)),
    ("kimi-k2", {}, (0.6, 0.15, 2.5)),
    ("moonshotai/kimi-k2", {"provider": "openrouter"}, (0.57, 0.57, 2.3)),
    ("qwen3-max", {"provider": "openai"}, (1.2, 0.24, 6)),
    ("hy3-ioa", {}, (0.132, 0.033, 0.528)),
    ("hy4", {}, (0.417, 0.021, 1.2505)),
    ("hy4", {"at": "2027-01-01T00:00"}, (0.834, 0.042, 2.501)),
    # A plan's names.
    *((name, {}, None) for name in ("hy3-x", "coder-model", "kimi-for-coding", "auto")),
]


def milliseconds(at="2026-12-15T12:00", **_):
    return int(datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp() * 1000)


def cost(book, model, counts=ONE_EACH, **terms):
    fields = {name: value for name, value in terms.items() if name != "at"}
    return book.cost(Response(None, model, milliseconds(**terms), counts, **fields))


def prices_in(row):
    parts = row.uncached_points, row.cache_read_points, row.output_points
    return None if row.cost_points is None else parts


@pytest.mark.parametrize(("model", "terms", "prices"), CASES)
def test_the_price_in_python(model, terms, prices):
    assert prices_in(cost(PriceBook(), model, **terms)) == prices


def test_the_ledger_has_the_same_prices_and_finds_each_calls_rate(local):
    calls = [
        terms | {"model": model, "counts": ONE_EACH, "agent": f"{n:03}"}
        for n, (model, terms, _) in enumerate(CASES)
    ]
    db = published(local, [call | {"at": milliseconds(**call) - START} for call in calls])
    stored = sorted(list_calls(db, Selection()), key=lambda call: call.agent)
    rates = (rate_of(db, call) for call in stored)
    expected = [prices for *_, prices in CASES]
    assert list(map(prices_in, stored)) == expected
    assert [rate and (rate.input, rate.cache_read, rate.output) for rate in rates] == expected


def test_tiers_are_grouped_by_and_one_without_a_price_is_named(local):
    opus = {"model": "claude-opus-5", "counts": Counts(1000, 0)}
    calls = [opus, opus | {"tier": "standard"}, opus | {"tier": "fast", "searches": 2}]
    db = published(local, [*calls, opus | {"tier": "priority"}, {"searches": 3}])
    rows = usage(db, Selection(), ["tier"]).rows
    assert {row.dimensions["tier"]: row.cost_points for row in rows} == {
        "standard": 10_000,
        "fast": 10_000 + 20_000,
        "priority": None,
    }
    assert footnotes(db, Selection()).unpriced_models == [
        UnpricedModel("claude-opus-5", 1, tier="priority"),
        UnpricedModel("hy3", 1, web_searches=3),
    ]
    assert cost(PriceBook(), "claude-opus-5", tier="priority").unpriced == (
        "claude-opus-5: priority",
    )


def test_a_surcharge_leaves_the_search_fee_alone_and_context_tiers_apply():
    searching = cost(PriceBook(), "claude-opus-5", Counts(10, 0), region="us", searches=3)
    assert (searching.search_points, searching.cost_points) == (30_000, 30_055)
    sizes = [Counts(size, 1) for size in (32_000, 32_001, 256_001)]
    assert [cost(PriceBook(), "qwen3-coder-plus", c).output_points for c in sizes] == [5, 9, 60]


def test_an_own_price_is_for_the_standard_tier_unless_it_names_another():
    book = PriceBook(
        [
            Price(model="claude-opus-5", input=1, output=0),
            Price(model="claude-opus-5", region="eu", input=2, output=0),
            Price(model="claude-opus-5", tier="Priority", input=3, output=0, web_search=0.5),
            Price(model="flat", tier="*", input=4, output=0),
        ]
    )

    def points(model="claude-opus-5", **terms):
        return cost(book, model, Counts(1, 0), **terms).cost_points

    assert [points(), points("anthropic/claude-opus-5"), points(region="eu")] == [1, 1, 2]
    assert [points(tier="fast"), points(tier="scale"), points("flat", tier="scale")] == [
        10,
        None,
        4,
    ]
    assert [points(searches=1), points(tier="priority", searches=1)] == [10_001, 503]


def test_equal_neighbours_share_a_rate():
    assert len(PriceBook([Price(input=1, output=1)]).resolve("deepseek-v4-pro", None)) == 1


def test_every_row_of_the_tables_is_still_needed():
    for row in supplement().prices:
        entry = find_entry([(row.model, None)], "standard")
        assert (entry and entry.id) == row.replaces, row.model


def test_refreshing_keeps_an_old_price_for_the_days_before():
    refreshed = runpy.run_path(str(Path(TABLES, "refresh.py")))["refreshed"]

    def listed(price):
        entry = {"mode": "chat", "source": "s", "input_cost_per_token": price}
        return dict.fromkeys(
            ("dashscope/qwen9", "other/x"), entry | {"output_cost_per_token": 2e-6}
        )

    first = refreshed([], listed(1e-6), "litellm 1", "2027-01-01")
    assert refreshed(first, listed(1e-6), "litellm 2", "2027-02-01") == first
    second = refreshed(first, listed(5e-7), "litellm 3", "2027-03-01")
    assert [(row.get("since"), row["input"], row["cache_read"]) for row in second] == [
        (None, 1, 0.2),
        ("2027-03-01", 0.5, 0.1),
    ]
    assert refreshed(second, listed(5e-7), "litellm 4", "2027-04-01") == second
