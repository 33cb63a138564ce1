import random
from datetime import UTC, date, datetime, timedelta

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import TieredPrices

from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of
from buddyledger.model.records import Batch, Observation
from buddyledger.store.published.reader import open_published
from buddyledger.usage import Counts, Price, PriceBook, Response
from buddyledger.usage.pricing.supplement import supplement
from support import provider_mock as mock
from support.product import eventually
from support.samples import START, json_lines, line, long_id, write_transcript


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
    replaced = {row.replaces for row in supplement().prices}
    while len(sample) < 3000:
        provider, model = rng.choice(listed)
        moment = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=30 * rng.randrange(35_000))
        input_tokens = rng.choice([rng.randint(1000, 400_000), 200_000, 200_001, 272_001])
        read, written = rng.randint(0, input_tokens // 2), rng.randint(0, input_tokens // 4)
        usage = {"input_tokens": input_tokens, "output_tokens": 3000, "cache_read_tokens": read}
        usage |= {"cache_write_tokens": written, "cache_write_1h_tokens": written // 3}
        if model.get_prices(moment).input_mtok is None or not model.is_match(model.id):
            continue
        if supplement().peak(entry := f"{provider.id}/{model.id}") or entry in replaced:
            continue
        if vars(model.get_prices(moment)).keys() & {"output_image_mtok", "output_video_mtok"}:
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
        (2000, 2000, 0, 0, None, 0),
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
    write_transcript(product.home, [line("a", 1000, 100, model="hy3-x")])
    assert "without a price (hy3-x)" in " ".join(product.run().split())
    assert 'model = "hy3-x"' in product.run("doctor")
    product.configure("[[prices]]\nmodel = 'hy3-x'\ninput = 1\noutput = 2")
    assert product.rows("SELECT cost_points, cost_usd FROM calls") == [(1200, 0.0012)]

    def published():
        with open_published(product.data / "published") as db:
            return db.execute("SELECT cost_points FROM calls").fetchall()

    with product.serving():
        product.configure("[[prices]]\nmodel = 'hy3-x'\ninput = 10\noutput = 20")
        eventually(lambda: published() == [(12_000,)])


def test_python_prices_each_part_as_the_ledger_does(local):
    rng = random.Random(7)
    models = ["claude-sonnet-4-5", "gemini-3-pro-preview", "gpt-audio", "gpt-4o", "deepseek-chat"]

    def part(most):
        return rng.choice([None, 0, rng.randint(0, most)])

    calls = []
    for _ in range(300):
        whole = rng.choice([None, 9000, 200_000, 200_001]), rng.choice([None, 900])
        written = whole[0] and part(2000)
        of_input = [whole[0] and part(5000), written, written and part(written)]
        of_input.append(whole[0] and part(9000))
        counts = Counts(*whole, *of_input, *(whole[1] and part(400) for _ in range(2)))
        at = START - rng.randrange(400 * DAY_MS)
        calls.append((rng.choice([*models, "unheard-of", "sonar"]), None, at, counts))
    calls.append(("sonar", "perplexity", START, Counts(10, 10)))
    names = [f"{n}_points" for n in ("cost", "uncached", "cache_read", "cache_write", "output")]
    names += [f"{n}_points" for n in ("input_audio", "reasoning", "output_audio", "saved")]
    book, stored = PriceBook(), costs(local, calls, ", ".join(f"{n}::DOUBLE" for n in names))
    for (model, provider, at, counts), row in zip(calls, stored, strict=True):
        cost = book.cost(Response(model=model, created_ms=at, counts=counts, provider=provider))
        assert [getattr(cost, name) for name in names] == pytest.approx(row, abs=1e-5)
    assert cost.request_points > 0
    assert 100 < sum(row[0] is not None for row in stored) < 250


@pytest.mark.parametrize(
    ("model", "provider", "priced"),
    [
        ("deepseek-r1", None, True),
        ("deepseek-r1", "ollama", False),
        ("deepseek-r1:7b", None, False),
        ("custom-local:deepseek-r1:latest", None, False),
        ("DeepSeek-R1-Distill-Qwen-1.5B", "openai", False),
        ("deepseek-r1-0528-qwen3-8b", None, False),
        ("deepseek-r1-Q4_K_M.gguf", None, False),
        ("gemini-2.5-flash-image", None, False),
        ("llama-3.3-70b-versatile", "groq", True),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws.bedrock", True),
        ("ft:gpt-4o-mini-2024-07-18:acme::a1b2", "openai", True),
    ],
)
def test_a_list_price_is_taken_only_for_the_very_model(model, provider, priced):
    assert (PriceBook().resolve(model, provider)[0].source is not None) == priced


@pytest.mark.parametrize("provider", [None, "anthropic"])
@pytest.mark.parametrize(
    ("model", "input_price"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3),
        ("anthropic.claude-3-5-haiku-20241022-v1:0", 0.8),
        ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-4-6-v1", 5.5),
        ("us.amazon.nova-pro-v1:0", 0.8),
        ("claude-sonnet-4-5@20250929", 3),
        ("claude-opus-4@20250514", 15),
        ("arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2c3", None),
    ],
)
def test_bedrocks_and_vertexs_names_are_priced_without_their_provider(model, provider, input_price):
    assert PriceBook().resolve(model, provider)[0].input == input_price


def test_a_local_model_takes_the_users_price_or_alias():
    book = PriceBook([Price(model="*:7b", input=0, output=0)], {"r1:big": "deepseek-r1"})
    assert book.resolve("deepseek-r1:7b", "ollama")[0].source == "your prices"
    assert "deepseek/" in book.resolve("r1:big", "ollama")[0].source


def test_audio_without_a_price_is_named_until_the_user_gives_one(product):
    whole = mock.chat()[0] | {"model": "gpt-4o-audio-preview"}
    text = whole | {"id": long_id(1), "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    product.run("import", stdin=json_lines([whole, text]))
    assert product.rows("SELECT cost_points FROM calls ORDER BY 1") == [(350,), (None,)]
    assert "(gpt-4o-audio-preview with audio)" in " ".join(
        product.run("--since", "2026-01-01").split()
    )
    assert "output_audio = ..." in product.run("doctor")
    product.configure("[[prices]]\ninput = 0\noutput = 0\ninput_audio = 40\noutput_audio = 80")
    assert product.rows("SELECT sum(cost_points) FROM calls") == [(100 * 40 + 30 * 80,)]


def test_a_genai_prices_that_cannot_be_read_costs_only_its_prices(local, monkeypatch, caplog):
    monkeypatch.delattr("genai_prices.data_snapshot.get_snapshot")
    local.restart(prices=(Price(model="house", input=2, output=0),))
    calls = [(model, None, START, Counts(1000, 10)) for model in ("gpt-4o", "house")]
    assert costs(local, calls) == [None, 2000]
    assert caplog.text.count("genai-prices is too new") == 1
