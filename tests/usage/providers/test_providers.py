"""`buddyledger.usage`, on dicts and on the real SDKs' objects."""

import json
import subprocess
import sys
from collections import OrderedDict

import pytest

from buddyledger.usage import Accumulator, Counts, InvalidRecord, read_response
from support import provider_mock as mock

EXPECTED = {
    mock.chat: Counts(1646, 211, 1024, None, None, 100, 64, 30, 20, 5),
    mock.responses: Counts(500, 90, 300, 50, reasoning_tokens=40),
    mock.anthropic: Counts(7010, 100, 5000, 2000, 500),
    mock.gemini: Counts(820, 80, 600, input_audio_tokens=70, reasoning_tokens=30),
}
MESSAGES = [{"role": "user", "content": mock.CANARY}]


def streamed(chunks):
    accumulator = Accumulator()
    for chunk in chunks:
        accumulator.add(chunk)
    return accumulator.response


@pytest.fixture(scope="module")
def url():
    with mock.serving() as url:
        yield url


@pytest.mark.parametrize("provider", EXPECTED)
def test_a_stream_gives_what_the_whole_response_does(provider):
    whole, chunks = provider()
    response = read_response(whole)
    assert (response.counts, response.status) == (EXPECTED[provider], "ok")
    assert streamed(chunks) == response


@pytest.mark.parametrize("provider", EXPECTED)
def test_a_stream_cut_before_its_usage_has_no_output_and_no_total(provider):
    response = streamed(provider()[1][:1])
    assert (response.counts.output_tokens, response.counts.total_tokens) == (None, None)
    assert response.status == "error"


def test_running_counts_in_every_chunk_are_not_final_until_the_stream_ends():
    usage = {"prompt_tokens": 50, "completion_tokens": 1}
    piece = {"choices": [{"delta": {"content": "a"}}], "usage": usage}
    assert streamed([piece]).counts.totals == (50, None)
    assert streamed([piece, {"choices": [{"finish_reason": "stop"}]}]).counts.totals == (50, 1)


def test_gemini_as_its_sdk_saves_it():
    usage = {"prompt_token_count": 100, "candidates_token_count": 10, "thoughts_token_count": None}
    saved = {"candidates": [{"finish_reason": "STOP"}], "usage_metadata": usage}
    assert read_response(saved).counts.totals == (100, 10)


def test_anthropic_deltas_replace_and_never_add():
    more = {"type": "message_delta", "usage": {"input_tokens": 30, "output_tokens": 259}}
    assert streamed([*mock.anthropic()[1], more]).counts.totals == (7030, 259)


def test_a_deepseek_miss_is_uncached_input_and_not_a_write():
    usage = {"prompt_tokens": 900, "completion_tokens": 30}
    usage |= {"prompt_cache_hit_tokens": 640, "prompt_cache_miss_tokens": 260}
    counts = read_response({"choices": [], "usage": usage}).counts
    assert (counts.uncached_tokens, counts.cache_write_tokens) == (260, None)


@pytest.mark.parametrize("bad", [{"a": 1}, "text", {"choices": [], "usage": {"prompt_tokens": -1}}])
def test_what_is_no_response_is_refused(bad):
    with pytest.raises(InvalidRecord):
        read_response(bad)


def test_the_openai_sdk(url):
    from openai import OpenAI

    client = OpenAI(base_url=url, api_key="none")
    chat, responses = client.chat.completions, client.responses
    assert read_response(chat.create(model="m", messages=MESSAGES)).counts == EXPECTED[mock.chat]
    stream = chat.create(model="m", messages=MESSAGES, stream=True)
    assert streamed(stream).counts == EXPECTED[mock.chat]
    with chat.stream(model="m", messages=MESSAGES) as helper:
        assert streamed(helper).counts == EXPECTED[mock.chat]
    assert read_response(responses.create(model="m", input="x")).counts == EXPECTED[mock.responses]
    stream = responses.create(model="m", input="x", stream=True)
    assert streamed(stream).counts == EXPECTED[mock.responses]


def test_the_anthropic_sdk(url):
    from anthropic import Anthropic

    messages = Anthropic(base_url=url, api_key="none").messages
    request = {"model": "m", "max_tokens": 9, "messages": MESSAGES}
    assert read_response(messages.create(**request)).counts == EXPECTED[mock.anthropic]
    assert streamed(messages.create(**request, stream=True)).counts == EXPECTED[mock.anthropic]
    with messages.stream(**request) as helper:
        assert streamed(helper).counts == EXPECTED[mock.anthropic]


def test_a_real_instrumentation_exports_to_the_sidecar(url, product):
    from openai import OpenAI
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider = TracerProvider(resource=Resource({"service.name": "helpdesk"}))
    with product.serving() as sidecar:
        provider.add_span_processor(
            SimpleSpanProcessor(OTLPSpanExporter(f"{sidecar.url}/v1/traces"))
        )
        OpenAIInstrumentor().instrument(tracer_provider=provider)
        try:
            OpenAI(base_url=url, api_key="none").chat.completions.create(
                model="m", messages=MESSAGES
            )
        finally:
            OpenAIInstrumentor().uninstrument()
    product.run("import", stdin=json.dumps(mock.chat()[0]).encode())  # The same call, as saved.
    columns = "product, model, total_tokens, cache_read_tokens, reasoning_tokens"
    assert product.rows(f"SELECT {columns} FROM calls") == [
        ("helpdesk", "gpt-4o-mini", 1857, 1024, 64)
    ]
    assert not product.leaks()


def test_importing_the_api_loads_neither_duckdb_nor_grpc_nor_the_price_list(tmp_path):
    heavy = "{'duckdb', 'grpc', 'genai_prices', 'msgspec'}"
    code = f"import sys, buddyledger.usage as u; u.PriceBook(); print({heavy} & set(sys.modules))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert loaded.strip() == "{'msgspec'}"


def test_subclasses_of_dict_are_read_at_every_level():
    def ordered(response):
        return json.loads(json.dumps(response), object_pairs_hook=OrderedDict)

    for provider, counts in EXPECTED.items():
        assert read_response(ordered(provider()[0])).counts == counts
    reply = {"input_tokens": 10, "output_tokens": 5}
    compaction = {"type": "compaction", "input_tokens": 9000, "output_tokens": 500}
    compacted = {"type": "message", "usage": reply | {"iterations": [compaction, reply]}}
    assert read_response(ordered(compacted)).counts.totals == (9010, 505)
