import tomllib
from datetime import UTC, datetime

import pytest

from buddyledger.usage import Accumulator, Counts, Price, PriceBook, read_response
from support.provider_shapes import ADVISED, AT, SHAPES, completion, message, openai_usage


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_what_was_billed(name):
    records, billed = SHAPES[name]
    stream = Accumulator()
    for record in records:
        stream.add(record)
    response = stream.response
    assert (response.billed_counts, response.status) == (billed, "ok")
    assert bool(response.bad_detail) == name.startswith("openrouter")
    assert len(records) > 1 or read_response(records[0]) == response


@pytest.mark.parametrize("created", [AT, str(AT), AT * 1000, "2026-09-29T08:00:00Z"])
def test_a_time_is_read_in_any_form(created):
    assert read_response(completion(openai_usage(5, 1), created=created)).created_ms == AT * 1000


@pytest.mark.parametrize("created", [1, -5, "now", [1], 1e300])
def test_a_bad_time_loses_no_count(created):
    response = read_response(completion(openai_usage(5, 1), created=created))
    assert (response.counts, response.created_ms) == (Counts(5, 1), None)
    assert "time" in response.bad_detail


@pytest.mark.parametrize(("credit", "kept"), [(1.25, 1.25), (0, 0), (None, None), (-1, None)])
def test_the_credit_is_kept(credit, kept):
    response = read_response(completion(openai_usage(5, 1, credit=credit)))
    assert (response.counts, response.credits) == (Counts(5, 1), kept)


def test_counts_add_up_what_is_known():
    added = sum([Counts(10, 1, 4), Counts(20), Counts()]).to_dict()
    known = {"input": 30, "output": 1, "cache_read": 4, "uncached": 26, "total": 31}
    assert {k.removesuffix("_tokens"): n for k, n in added.items() if n is not None} == known


def test_an_advisor_is_priced_as_its_own_model():
    response = read_response(message(ADVISED))
    cost = PriceBook().cost(response)
    assert (cost.uncached_points, cost.output_points) == (1700 * 3 + 800 * 5, 500 * 15 + 1600 * 25)
    assert (cost + cost).to_dict()["cost_usd"] == 2 * 0.0566
    unknown = PriceBook(aliases={"claude-opus-*": "private"}).cost(response)
    assert (unknown.cost_points, unknown.unpriced) == (None, ("claude-opus-4-5",))


def test_prices_come_from_a_settings_file_and_apply_at_the_time_given():
    text = 'user = "x"\ncurrency_rate = 7\n[[prices]]\nsince = 2026-10-01\ncurrency = "CNY"\n'
    book = PriceBook.from_settings(tomllib.loads(text + "input = 7\noutput = 70"))
    response = read_response(completion(openai_usage(5, 1)))
    assert book.cost(response).unpriced == ("m",)
    assert book.cost(response, at=datetime(2026, 10, 1, tzinfo=UTC)).cost_points == 15
    with pytest.raises(ValueError, match="currency_rate"):
        PriceBook([Price(currency="CNY", input=1, output=1)])


def test_unpriced_audio_is_named():
    usage = openai_usage(50, 10, prompt_tokens_details={"audio_tokens": 40})
    cost = PriceBook().cost(read_response(completion(usage, model="gpt-4o-audio-preview")))
    assert (cost.cost_usd, cost.unpriced) == (None, ("gpt-4o-audio-preview: input_audio",))
