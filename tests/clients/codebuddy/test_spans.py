"""Which spans are calls, and what is read from them."""

import json

import pytest

from buddyledger.receiver.exports import Origin, read_export
from buddyledger.usage import Counts
from support.local import READERS, reconcile
from support.samples import START, attributes, export, long_id, span, stream_span


def calls(*spans, resource=None):
    body = json.dumps(export(*spans, resource=resource)).encode()
    batch = read_export(body, "json", Origin(), READERS).batch
    assert not batch.diagnostics
    return reconcile(batch.observations)


def event(name, at, values):
    return {"name": name, "timeUnixNano": (START + at) * 10**6, "attributes": attributes(values)}


def test_usage_events_give_counts_to_the_spans_they_name():
    values = {
        "modelRequestId": long_id("a"),
        "model": "glm-5.1",
        "inputTokens": 9,
        "outputTokens": 1,
    }
    usage = event(
        "codebuddy_code.cli.model_request.usage",
        900,
        {f"codebuddy.stage.{name}": value for name, value in values.items()},
    )
    (call,) = calls(stream_span("a"), span("codebuddy_code.interaction", 1, {}, events=[usage]))
    assert (call.counts, call.model, call.requested_model) == (Counts(9, 1), "glm-5.1", "hy3")


def test_a_call_starts_with_its_request_and_not_with_its_stream():
    (call,) = calls(stream_span("a", at=500, events=[event("first_token_received", 520, {})]))
    assert (call.started_at - START, call.first_token_ms, call.duration_ms) == (320, 200, 1180)


def test_a_refused_request_is_a_row_and_one_that_reached_no_server_is_not():
    def request(name, values):
        known = {"request.id": long_id(name)} | values
        return span("codebuddy_code.model_request", name, known, status={"code": 2})

    (call,) = calls(request("a", {"http.status_code": 500}), request("b", {}))
    assert (call.request_id, call.status, call.counts) == (long_id("a"), "error", Counts())


def test_only_chosen_resource_attributes_are_kept():
    resource = {"team": "支付", "secret": "x", "userId": "dev-01", "workspacePath": "D:\\src\\shop"}
    (call,) = calls(stream_span("a"), resource=resource)
    assert (json.loads(call.attributes), call.user_id, call.project) == (
        {"team": "支付"},
        "dev-01",
        "shop",
    )


@pytest.mark.parametrize(
    ("kind", "prefix", "names"),
    [
        (
            {"gen_ai.operation.name": "chat"},
            "gen_ai.usage.",
            "input_tokens output_tokens cache_read.input_tokens cache_write.input_tokens "
            "reasoning.output_tokens",
        ),
        (
            {"gen_ai.request.model": "m"},
            "gen_ai.usage.",
            "prompt_tokens completion_tokens cache_read_input_tokens cache_creation.input_tokens "
            "reasoning_tokens",
        ),
        (
            {"openinference.span.kind": "LLM"},
            "llm.token_count.",
            "prompt completion prompt_details.cache_read prompt_details.cache_write "
            "completion_details.reasoning",
        ),
    ],
)
def test_inference_spans_are_read_in_each_convention(kind, prefix, names):
    counts = {prefix + n: v for n, v in zip(names.split(), (100, 10, 60, 20, 4), strict=True)}
    (call,) = calls(span("any", 1, kind | counts), resource={"service.name": "helpdesk"})
    assert (call.product, call.counts) == ("helpdesk", Counts(100, 10, 60, 20, reasoning_tokens=4))


@pytest.mark.parametrize(
    "kind",
    [
        {"gen_ai.operation.name": "invoke_agent"},
        {"gen_ai.operation.name": "invoke_workflow"},
        {"gen_ai.operation.name": "execute_tool"},
        {"openinference.span.kind": "CHAIN"},
        {"openinference.span.kind": "AGENT", "gen_ai.operation.name": "chat"},
        {"gen_ai.agent.name": "helper"},
    ],
)
def test_spans_that_repeat_their_children_are_never_summed(kind):
    totals = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 300}
    assert calls(span("any", 1, kind | totals)) == []


def test_two_instrumentations_of_one_call_join_by_the_id_in_their_output():
    named = {"id": long_id("a")}
    outputs = [named | {"model": "m", "usage": {}}, {"llm_output": named}, named]
    kind = {"openinference.span.kind": "LLM"}
    found = calls(*(span("llm", o, kind | {"output.value": json.dumps(o)}) for o in outputs))
    assert {(call.request_id, call.match) for call in found} == {
        (long_id("a"), "id"),
        (None, "single"),
    }


def test_spans_without_a_proper_response_id_are_told_apart_by_their_own():
    values = {"gen_ai.operation.name": "chat", "gen_ai.response.id": "chatcmpl-7"}
    assert len(calls(*(span("chat", key, values) for key in (1, 1, 2)))) == 2


READ, CREDIT = "gen_ai.usage.cache_read_tokens", "wb.model.credit"


@pytest.mark.parametrize(
    ("values", "read", "credits"),
    [
        ({READ: 60, CREDIT: 1.5}, 60, 1.5),
        ({READ: 0, CREDIT: 0}, 0, 0),
        ({READ: 0}, None, None),
        ({READ: 101, CREDIT: 2}, None, 2),
    ],
)
def test_a_spans_cache_read_counts_unless_it_may_be_false(values, read, credits):
    (call,) = calls(stream_span("a", 100, 10, values=values))
    assert (call.counts.totals, call.counts.cache_read_tokens) == ((100, 10), read)
    assert call.credits == credits
