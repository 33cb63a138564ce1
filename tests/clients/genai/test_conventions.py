"""Other programs' spans, as their instrumentations really write them."""

import base64
import json

import pytest

from buddyledger.receiver.exports import Origin, read_export
from buddyledger.usage import Counts
from support.local import READERS, reconcile
from support.provider_shapes import ADVISED, message
from support.samples import START, export, span, stream_span

CHAT = {
    "gen_ai.operation.name": "chat",
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 10,
}


def read(*spans):
    found = read_export(json.dumps(export(*spans)).encode(), "json", Origin(), READERS)
    return found, reconcile(found.batch.observations)


def test_ids_in_base64_name_the_same_span_as_in_hexadecimal():
    plain = span("chat", 1, CHAT)
    ids = {n: base64.b64encode(bytes.fromhex(plain[n])).decode() for n in ("traceId", "spanId")}
    found, calls = read(plain, plain | ids)
    assert (found.rejected, [call.counts for call in calls]) == (0, [Counts(100, 10)])
    assert read(plain | {"spanId": "no base64 é="})[0].rejected == 1


def test_vercels_steps_count_and_the_spans_around_them_do_not():
    usage = {"inputTokens": 20_000, "outputTokens": 500, "totalTokens": 20_500}
    usage |= {"cachedInputTokens": 17_000, "inputTokenDetails.cacheWriteTokens": 2990}
    values = {f"ai.usage.{name}": n for name, n in (usage | {"reasoningTokens": 120}).items()}
    values |= {"ai.model.id": "m", "ai.response.msToFirstChunk": 250}
    embedded = {"ai.usage.tokens": 7, "ai.model.id": "e"}
    _, calls = read(
        span("a", 1, values | {"ai.operationId": "ai.streamText", "gen_ai.request.model": "m"}),
        span("b", 2, values | {"ai.operationId": "ai.streamText.doStream"}),
        span("c", 3, embedded | {"ai.operationId": "ai.embed"}),
        span("d", 4, embedded | {"ai.operationId": "ai.embed.doEmbed"}),
    )
    assert {call.model: (call.counts, call.first_token_ms) for call in calls} == {
        "m": (Counts(20_000, 500, 17_000, 2990, reasoning_tokens=120), 250),
        "e": (Counts(7, 0), None),
    }
    assert len(calls) == 2


def test_audio_and_openinferences_model_names_are_read():
    values = {"gen_ai.usage.audio.input_tokens": 80, "gen_ai.usage.audio.output_tokens": 8}
    values |= {"llm.request.model_name": "asked", "llm.response.model_name": "answered"}
    (call,) = read(span("chat", 1, CHAT | values))[1]
    assert call.counts == Counts(100, 10, input_audio_tokens=80, output_audio_tokens=8)
    assert (call.requested_model, call.model) == ("asked", "answered")


@pytest.mark.parametrize(
    "output",
    [
        {"output.value": json.dumps(message(ADVISED))},
        {"ai.response.providerMetadata": json.dumps({"anthropic": {"usage": ADVISED}})},
    ],
)
def test_an_advisor_in_a_spans_output_is_a_call_of_its_own(output):
    _, calls = read(span("chat", 1, CHAT | {"gen_ai.response.model": "main"} | output))
    assert {call.model: call.counts for call in calls} == {
        "main": Counts(1700, 500),
        "claude-opus-4-5": Counts(800, 1600),
    }


@pytest.mark.parametrize(
    ("values", "fields"),
    [
        ({"gen_ai.usage.cache_read.input_tokens": 5000}, {}),
        ({"gen_ai.usage.total_tokens": 7}, {}),
        ({}, {"endTimeUnixNano": (START - 5) * 10**6}),
        ({}, {"startTimeUnixNano": 0}),
    ],
)
def test_a_bad_detail_is_a_diagnostic_and_no_rejection(values, fields):
    found, (call,) = read(span("chat", 1, CHAT | values, **fields))
    assert (call.counts, found.rejected, found.first_rejection) == (Counts(100, 10), 0, None)
    assert [diagnostic.code for diagnostic in found.batch.diagnostics] == ["bad_detail"]


def test_codebuddys_own_spans_stay_strict():
    found, calls = read(stream_span("a", 100, 10, values={"gen_ai.usage.total_tokens": 7}))
    assert (calls, found.first_rejection.code) == ([], "contradiction")
