import random
from datetime import UTC, date, datetime, timedelta

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import TieredPrices

from buddyledger.reports.prices import Price, PriceBook
from buddyledger.store.reader import open_published
from buddyledger.usage import Counts
from buddyledger.usage.fields import DAY_MS, key_of
from buddyledger.usage.records import Batch, Observation
from support.product import eventually
from support.samples import START, line, write_transcript


def costs(local, calls, columns="cost_points::DOUBLE"):
    """Store calls given as model, provider, time and counts, and read what was published."""
    observations = [
        Observation(
            "response", key_of(n), at, counts, model=model, provider=provider, agent=f"{n:05}"
        )
        for n, (model, provider, at, counts) in enumerate(calls)
    ]
    local.pipeline.take(Batch([observation.seal() for observation in observations]))
    local.pipeline.publish()
    with open_published(local.settings.published) as db:
        rows = db.execute(f"SELECT {columns} FROM calls ORDER BY agent").fetchall()
    return [row[0] if len(row) == 1 else row for row in rows]


def test_costs_agree_with_genai_prices_across_tiers_dates_and_hours(local):
    rng, sample, expected, kinds = random.Random(4), [], [], set()
    makers = ("anthropic", "openai", "google", "deepseek", "moonshotai", "zai", "perplexity")
    listed = [(p, m) for p in get_snapshot().providers if p.id in makers for m in p.models]
    while len(sample) < 3000:
        provider, model = rng.choice(listed)
        moment = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=30 * rng.randrange(35_000))
        given = rng.choice([rng.randint(1000, 400_000), 200_000, 200_001, 272_001])
        read, written, made = rng.randint(0, given // 2), rng.randint(0, given // 4), 3000
        usage = {"input_tokens": given, "output_tokens": made, "cache_read_tokens": read}
        usage |= {"cache_write_tokens": written, "cache_write_1h_tokens": written // 3}
        if model.get_prices(moment).input_mtok is None or not model.is_match(model.id):
            continue
        price = genai_prices.calc_price(
            genai_prices.Usage(**usage, output_reasoning_tokens=700),
            model.id,
            provider_id=provider.id,
            genai_request_timestamp=moment,
        )
        at = int(moment.timestamp() * 1000)
        sample.append((model.id, provider.id, at, Counts(**usage, reasoning_tokens=700)))
        expected.append(float(price.total_price) * 1e6)
        kinds.add(type(price.model_price.input_mtok))
        if isinstance(model.prices, list):
            kinds.update(type(variant.constraint).__name__ for variant in model.prices)
    assert {TieredPrices, "StartDateConstraint", "TimeOfDateConstraint"} <= kinds
    assert costs(local, sample) == pytest.approx(expected, abs=1e-5)


def test_parts_add_up_and_the_saving_is_against_no_cache(local):
    local.restart(prices=(Price(input=2, output=8, cache_read=0.5, cache_write=3, input_audio=10),))
    names = ("cost", "uncached", "cache_read", "cache_write", "output", "saved")
    columns = ", ".join(f"{name}_points" for name in names)
    split = Counts(1000, 10, 600, 100, input_audio_tokens=50)
    calls = [("m", None, START, counts) for counts in (split, Counts(1000, 10), Counts(1000))]
    assert costs(local, calls, columns) == [
        (1680, 1000, 300, 300, 80, 800),
        (2080, 2000, 0, 0, 80, 0),
        (None,) * 6,
    ]


def test_own_prices_come_first_by_model_provider_date_and_size(local):
    prices = (
        Price(provider="acme", input=1, output=0),
        Price(model="hy*", input=2, output=0),
        Price(model="hy3", input=3, output=0),
        Price(model="hy3", above_input=100, input=4, output=0),
        Price(model="kimi-k2.5", since=date(2026, 9, 29), currency="CNY", input=35, output=0),
    )
    local.restart(prices=prices, currency="CNY", currency_rate=7.0, aliases={"fast": "hy3"})
    calls = [
        ("any", "acme", START, 100),
        ("hy2", None, START, 100),
        ("HY3-ioa", None, START, 100),
        ("fast", None, START, 101),
        ("kimi-k2.5", None, START, 100),
        ("kimi-k2.5", None, START - DAY_MS, 100),
        ("unheard-of", None, START, 100),
    ]
    found = costs(local, [(*call[:3], Counts(call[3], 0)) for call in calls])
    assert found == [100, 200, 300, 404, 500, 60, None]


def test_glm_is_never_priced_at_its_cheapest_tier():
    book = PriceBook([], {})
    assert "zai/" in book.resolve("glm-5.1", None)[0].source
    assert "zhipuai" not in str(book.resolve("glm-5-turbo", None)[0].source)


def test_a_changed_price_reprices_history_even_under_a_running_sidecar(product):
    write_transcript(product.home, [line("a", 1000, 100)])
    assert "without a price (hy3)" in " ".join(product.run().split())
    assert 'model = "hy3"' in product.run("doctor")
    product.configure("[[prices]]\nmodel = 'hy3'\ninput = 1\noutput = 2")
    assert product.rows("SELECT cost_points, cost_usd FROM calls") == [(1200, 0.0012)]

    def published():
        with open_published(product.data / "published") as db:
            return db.execute("SELECT cost_points FROM calls").fetchall()

    with product.serving():
        product.configure("[[prices]]\nmodel = 'hy3'\ninput = 10\noutput = 20")
        eventually(lambda: published() == [(12_000,)])
