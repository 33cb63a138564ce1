"""Telling apart the responses in one file."""

import itertools
from contextlib import suppress
from functools import partial

import pytest

from buddyledger.model.errors import InvalidRecord
from buddyledger.usage import Counts
from buddyledger.usage.providers import read_chunk
from buddyledger.usage.streams import Streams
from support.provider_shapes import (
    SHAPES,
    event,
    message_delta,
    message_start,
    openai_usage,
    piece,
    plain_usage,
    run,
    step,
)
from support.samples import long_id


def streams_of(records, *ignored_errors):
    streams = Streams()
    for line, record in enumerate(records, 1):
        if chunk := read_chunk(record):
            with suppress(*ignored_errors):
                streams.add(line, chunk, record)
    return streams


def told_apart(records, *ignored_errors):
    """Each response's input and output, and the lines of the streams that were left out."""
    streams = streams_of(records, *ignored_errors)
    totals = [found.response.billed_counts.totals for found in streams.pop()]
    return sorted(totals, key=str), sorted(streams.tangled)


def interleavings(first, second):
    places = range(len(first) + len(second))
    for chosen in itertools.combinations(places, len(first)):
        a, b = iter(first), iter(second)
        yield [next(a if place in chosen else b) for place in places]


def anthropic(name, input_tokens, output_tokens, *, repeats_input=False):
    stated = input_tokens if repeats_input else None
    start = message_start(plain_usage(input_tokens, 1), id=name)
    return [start, message_delta(**plain_usage(stated, output_tokens))]


def chat(name, input_tokens, output_tokens):
    usage = openai_usage(input_tokens, output_tokens)
    return [piece(id=name), piece("stop", id=name), piece(id=name, choices=[], usage=usage)]


def running(name, input_tokens, output_tokens):
    pieces = [piece(id=name, usage=openai_usage(input_tokens, n)) for n in (1, 2)]
    return [*pieces, piece("stop", id=name, usage=openai_usage(input_tokens, output_tokens))]


def changing_ids(name, input_tokens, output_tokens):
    usage = plain_usage(input_tokens, output_tokens)
    events = [event("created"), event("in_progress"), event("completed", "completed", usage=usage)]
    for number, one in enumerate(events):
        one["response"]["id"] = long_id(f"{name} {number}")
    return events


def repeating_input(*arguments):
    return anthropic(*arguments, repeats_input=True)


BOTH = [(100, 10), (200, 20)]


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_one_response_also_among_others(name):
    records, billed = SHAPES[name]
    assert told_apart(records) == ([billed.totals], [])
    among = [*chat(long_id(1), 100, 10), *records, *anthropic(long_id(2), 200, 20)]
    assert told_apart(among) == (sorted([*BOTH, billed.totals], key=str), [])


@pytest.mark.parametrize("name", [n for n in SHAPES if n.startswith(("bedrock", "ollama"))])
def test_the_same_response_twice_without_an_id_counts_twice(name):
    records, billed = SHAPES[name]
    assert told_apart(records * 2) == ([billed.totals] * 2, [])


@pytest.mark.parametrize("name", [long_id, str])
@pytest.mark.parametrize("stream", [chat, running, changing_ids, repeating_input])
def test_interleaved_streams_are_told_apart(stream, name):
    for records in interleavings(stream(name(1), 100, 10), stream(name(2), 200, 20)):
        assert told_apart(records) == (BOTH, [])


def test_interleaved_chat_streams_without_ids_lose_no_usage():
    for records in interleavings(chat(None, 100, 10), chat(None, 200, 20)):
        assert [totals for totals in told_apart(records)[0] if any(totals)] == BOTH


@pytest.mark.parametrize("name", [long_id, str])
def test_streams_whose_ends_could_be_either_ones_are_left_out_and_the_others_kept(name):
    (a, a_end), (b, b_end) = anthropic(name(1), 100, 10), anthropic(name(2), 200, 20)
    before, after = anthropic(name(3), 300, 30), anthropic(name(4), 400, 40)
    found = told_apart([*before, a, b, a_end, b_end, *after])
    assert found == ([(300, 30), (400, 40)], [3, 4])


def test_a_cut_stream_and_its_retry_are_not_interleaved():
    cut = anthropic(long_id(0), 100, 0)[:1]
    for stream in (anthropic, repeating_input):
        records = [*cut, *stream(long_id(1), 100, 10), *stream(long_id(2), 200, 20)]
        assert told_apart(records) == ([(100, 10), (100, None), (200, 20)], [])


def test_a_cut_stream_is_not_taken_for_the_start_of_the_next():
    records = [piece(id=long_id(0)), *chat(long_id(1), 100, 10)]
    assert told_apart(records) == ([(100, 10), (None, None)], [])


def test_a_run_that_has_not_ended_is_one_call_without_counts():
    assert told_apart([run("queued"), step("a", openai_usage(9, 1))]) == ([(None, None)], [])


def gemini(input_tokens, output_tokens):
    usage = {"promptTokenCount": input_tokens, "candidatesTokenCount": output_tokens}
    return [
        {"candidates": [{}]},
        {"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage},
    ]


def ollama(input_tokens, output_tokens):
    usage = {"prompt_eval_count": input_tokens, "eval_count": output_tokens}
    return [{"model": "m", "done": False}, {"model": "m", "done": True} | usage]


@pytest.mark.parametrize(
    "stream",
    [
        gemini,
        ollama,
        partial(chat, None),
        partial(chat, "c1"),
        partial(running, "c1"),
        partial(anthropic, "m1"),
    ],
)
def test_a_response_with_a_bad_count_does_not_take_the_next_with_it(stream):
    records = [*stream(100, 10), *stream(150, -1), *stream(200, 20)]
    assert told_apart(records, InvalidRecord) == (BOTH, [])


def counted(name, output_tokens, **choice):
    return piece(id=name, choices=[choice], usage=openai_usage(100, output_tokens))


@pytest.mark.parametrize("name", [long_id(1), "c1", None])
@pytest.mark.parametrize(
    "choice",
    [
        {"delta": {"reasoning": "a"}},
        {"delta": {"refusal": "a"}},
        {"delta": {"function_call": {"arguments": "a"}}},
        {"delta": {"content": ""}},
    ],
)
def test_running_counts_are_one_call_whatever_the_pieces_hold(name, choice):
    records = [
        counted(name, 0, delta={"role": "assistant", "content": ""}),
        counted(name, 1, **choice),
        counted(name, 2, delta={"content": "a"}),
        counted(name, 9, finish_reason="stop"),
        counted(name, 10, delta={"role": "assistant", "content": ""}),
    ]
    assert told_apart(records) == ([(100, 10)], [])
    assert told_apart(records[:1]) == ([(100, None)], [])
    if name != long_id(1):
        assert told_apart(records * 2) == ([(100, 10)] * 2, [])


@pytest.mark.parametrize("name", ["c1", None])
def test_usage_beside_an_empty_piece_ends_a_stream_that_gives_no_reason(name):
    records = [piece(id=name), counted(name, 10, delta={})]
    assert told_apart(records * 2) == ([(100, 10)] * 2, [])


def test_each_line_of_a_log_of_usage_alone_is_a_call_but_a_streams_repeated_end_is_not():
    lines = [{"model": "m", "usage": openai_usage(100, n)} for n in (10, 10, 20)]
    assert told_apart(lines) == ([(100, 10), (100, 10), (100, 20)], [])
    stream = chat(None, 100, 10)
    assert told_apart([*stream, stream[-1]]) == ([(100, 10)], [])


def test_a_later_usage_of_zeros_leaves_the_details():
    def usage(*counts):
        return openai_usage(*counts[:2], prompt_tokens_details={"cached_tokens": counts[2]})

    records = [piece("stop", usage=usage(100, 10, 64)), piece(choices=[], usage=usage(0, 0, 0))]
    (found,) = streams_of(records).pop()
    assert found.response.counts == Counts(100, 10, 64)


def test_a_stream_that_a_gateway_ends_with_an_error_has_failed():
    records = [piece(), piece("error"), piece(choices=[], usage=openai_usage(100, 10))]
    (found,) = streams_of(records).pop()
    assert (found.response.status, found.response.counts.totals) == ("error", (100, 10))


def keys_of(records):
    return [found.call_key for found in streams_of(records).pop()]


def test_a_gemini_stream_that_repeats_its_usage_is_one_call_under_the_same_key():
    stream = gemini(100, 10)
    repeat = {"usageMetadata": stream[-1]["usageMetadata"], "prompt_feedback": None}
    assert told_apart([*stream, repeat] * 2) == ([(100, 10)] * 2, [])
    assert keys_of([*stream, repeat]) == keys_of(stream)


def test_gemini_usage_alone_is_a_call_of_its_own_where_it_can_be_no_repeat():
    stream, other = gemini(100, 10), {"usageMetadata": gemini(200, 20)[-1]["usageMetadata"]}
    assert told_apart([*stream, other, other]) == ([(100, 10), (200, 20), (200, 20)], [])
    assert keys_of([*stream, other]) == keys_of(stream) + keys_of([other])
    opened = [{"candidates": [], "modelVersion": "m"}, *gemini(200, 20)]
    assert keys_of([*stream, *opened]) == keys_of(stream) + keys_of(opened)
    refused = {"promptFeedback": {}, "usageMetadata": {"promptTokenCount": 100}}
    assert told_apart([*stream, refused]) == ([(100, 0), (100, 10)], [])


@pytest.mark.parametrize("name", [long_id(1), "c1", None])
def test_a_text_completion_with_running_counts_is_one_call(name):
    reasons = {1: None, 2: None, 10: "stop"}
    records = [counted(name, n, text="a", finish_reason=reason) for n, reason in reasons.items()]
    assert told_apart(records) == ([(100, 10)], [])
    if name != long_id(1):
        assert told_apart(records * 2) == ([(100, 10)] * 2, [])
        assert told_apart([counted(name, 10, text="a")] * 2) == ([(100, 10)] * 2, [])


@pytest.mark.parametrize("totals", [[(100, 10), (100, 20)], [(100, 1), (200, 20)]])
def test_whole_text_completions_without_a_reason_or_an_id_keep_their_own_keys(totals):
    choices = [{"text": "a", "finish_reason": None}]
    records = [piece(id=None, choices=choices, usage=openai_usage(*counts)) for counts in totals]
    assert told_apart(records) == (totals, [])
    assert keys_of(records) == keys_of(records[:1]) + keys_of(records[1:])
