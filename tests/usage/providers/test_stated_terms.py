"""Where each provider's response states its tier, region and searches, on every way in."""

import json

import pytest

from buddyledger.exporter.otlp.spans import call_span
from buddyledger.receiver.exports import Origin, read_export
from buddyledger.usage import Accumulator, PriceBook, read_response
from support.local import READERS, reconcile
from support.observations import observed
from support.samples import export, json_lines, long_id, span

CHAT = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}
USAGE = {"input_tokens": 9, "output_tokens": 1}
FAST = USAGE | {"speed": "fast", "service_tier": "standard", "inference_geo": "us"}
SEARCHED = {"server_tool_use": {"web_search_requests": 3}}
MESSAGE = {"type": "message", "model": "claude-opus-5", "usage": FAST | SEARCHED}
ACTIONS = [{"type": "web_search_call", "action": {"type": t}} for t in ("search", "open_page")]
GROUNDED = {
    "candidates": [
        {"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": ["a", "b", "a", ""]}}
    ],
    "usageMetadata": {"promptTokenCount": 9, "trafficType": "ON_DEMAND_PRIORITY"},
}
CONVERSE = {"stopReason": "end_turn", "output": {}, "usage": {"inputTokens": 9, "outputTokens": 1}}
RESPONSES = [
    (CHAT, (None, None, None)),
    (CHAT | {"service_tier": "flex"}, ("flex", None, None)),
    (
        {"custom_id": "1", "response": {"body": CHAT | {"service_tier": "default"}}},
        ("batch", None, None),
    ),
    ({"key": "a cache's", "data": CHAT}, (None, None, None)),
    (
        {"object": "response", "service_tier": "priority", "usage": USAGE, "output": ACTIONS},
        ("priority", None, 1),
    ),
    (MESSAGE, ("fast", "us", 3)),
    (GROUNDED | {"modelVersion": "gemini-3-pro"}, ("priority", None, 2)),
    (GROUNDED | {"modelVersion": "gemini-2.5-pro"}, ("priority", None, 1)),
    (CONVERSE | {"serviceTier": {"type": "flex"}}, ("flex", None, None)),
]


def terms(record):
    return record.tier, record.region, record.searches


def of_span(values):
    sent = export(span("chat", 1, {"gen_ai.operation.name": "chat"} | values))
    found = read_export(json.dumps(sent).encode(), "json", Origin(), READERS)
    return terms(*found.batch.observations)


@pytest.mark.parametrize(("response", "stated"), RESPONSES)
def test_a_response_by_itself_and_in_a_span(response, stated):
    assert terms(read_response(response)) == stated
    assert of_span({"output.value": json.dumps(response)}) == stated


def test_a_streams_end_adds_its_searches_and_corrects_the_tier_that_was_asked_for():
    anthropic, openai = Accumulator(), Accumulator()
    anthropic.add({"type": "message_start", "message": {"usage": FAST}})
    anthropic.add({"type": "message_delta", "usage": SEARCHED | {"service_tier": "standard"}})
    assert terms(anthropic.response) == ("fast", "us", 3)
    openai.add({"type": "response.created", "response": {"service_tier": "priority"}})
    openai.add({"type": "response.completed", "response": {"service_tier": "default"}})
    assert openai.response.tier == "standard"


def test_a_spans_own_attributes():
    asked = {"openai.request.service_tier": "priority"}
    assert of_span(asked)[0] == "priority"
    assert of_span(asked | {"openai.response.service_tier": "default"})[0] == "standard"
    for metadata, stated in (
        ({"anthropic": {"usage": FAST}}, ("fast", "us", None)),
        ({"openai": {"serviceTier": "flex"}}, ("flex", None, None)),
    ):
        assert of_span({"ai.response.providerMetadata": json.dumps(metadata)}) == stated
    assert of_span({"output.value": '{"service_tier": "a reply that is JSON"}'})[0] is None


def test_a_call_that_is_sent_on_as_a_span_keeps_its_terms():
    (call,) = reconcile([observed(1, tier="batch+fast", region="us", searches=2)])
    assert of_span(dict(call_span(call).attributes)) == ("batch+fast", "us", 2)


@pytest.mark.slow
def test_an_import_costs_what_python_says_and_doctor_asks_for_a_missing_tier(product):
    scale = CHAT | {"id": long_id(2), "model": "gpt-4o", "service_tier": "scale"}
    product.run("import", stdin=json_lines([MESSAGE | {"id": long_id(1)}, scale]))
    points = 9 * 11 + 55 + 30_000
    assert PriceBook().cost(read_response(MESSAGE)).cost_points == points
    rows = product.rows("SELECT tier, cost_points, call_id FROM calls ORDER BY tier")
    assert [row[:2] for row in rows] == [("fast", points), ("scale", None)]
    assert "3 web searches, at 10 USD" in product.run("explain", rows[0][2])
    assert 'tier = "scale"' in product.run("doctor")
