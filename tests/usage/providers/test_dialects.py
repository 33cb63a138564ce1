import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buddyledger.model.counts import check_counts
from buddyledger.usage import Counts, InvalidRecord
from buddyledger.usage.providers.anthropic import SideCall, split_iterations
from buddyledger.usage.providers.gemini import GEMINI
from buddyledger.usage.providers.openai import OPENAI_CHAT


def chat(prompt=100, completion=30, total=None, cached=None, written=None, reasoning=None, **more):
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": total,
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    } | more


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        (chat(cached=90, written=90), Counts(100, 30)),
        (chat(cached=900, written=10), Counts(100, 30, cache_write_tokens=10)),
        (chat(cached=-1, reasoning=5), Counts(100, 30, reasoning_tokens=5)),
        (chat(cached=50, reasoning=31), Counts(100, 30, 50)),
        (chat(total=129), Counts(100, 30)),
        (chat(total="many"), Counts(100, 30)),
        (chat(0, 0, total=77), Counts(0, 0)),
        (chat(prompt_cache_hit_tokens=10, prompt_cache_miss_tokens=10), Counts(100, 30)),
    ],
)
def test_an_impossible_detail_becomes_unknown_unless_the_reading_is_strict(usage, counts):
    read = OPENAI_CHAT.read_leniently(usage)
    assert (read.counts, read.total, read.bad_detail.code) == (counts, None, "bad_detail")
    with pytest.raises(InvalidRecord):
        OPENAI_CHAT.read(usage)


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        (chat(total=480), Counts(100, 380, reasoning_tokens=350)),
        (chat(total=480, reasoning=350), Counts(100, 380, reasoning_tokens=350)),
        (chat(total=150, reasoning=5), Counts(100, 50, reasoning_tokens=25)),
        (chat(total=1130, cached=900, written=100), Counts(1100, 30, 900, 100)),
        (chat(completion=None, total=130), Counts(100, 30)),
        (chat("100", "30", "130"), Counts(100, 30)),
    ],
)
def test_the_total_says_what_input_and_output_leave_out(usage, counts):
    assert OPENAI_CHAT.read_leniently(usage) == (counts, counts.total_tokens, None)


def test_thoughts_already_in_the_output_are_not_added_again():
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 50, "thoughtsTokenCount": 20}
    assert GEMINI.read_leniently(usage | {"totalTokenCount": 59}).counts.totals == (9, 50)
    assert GEMINI.read_leniently(usage | {"totalTokenCount": 79}).counts.totals == (9, 70)


@pytest.mark.parametrize("usage", [chat(prompt=-1), chat(completion=1.5), chat(prompt=True)])
def test_an_unsound_input_or_output_is_refused(usage):
    with pytest.raises(InvalidRecord, match="not a whole number"):
        OPENAI_CHAT.read_leniently(usage)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 9), st.integers(0, 9), st.tuples(*[st.none() | st.integers(-1, 20)] * 4))
def test_a_lenient_reading_is_consistent_and_loses_no_token(prompt, completion, details):
    counts, total, _ = OPENAI_CHAT.read_leniently(chat(prompt, completion, *details))
    check_counts(counts, total)
    assert counts.input_tokens >= prompt
    assert counts.output_tokens >= completion


def iteration(kind, input_tokens, output_tokens, **more):
    return {"type": kind, "input_tokens": input_tokens, "output_tokens": output_tokens} | more


def test_an_advisor_is_a_side_call_and_the_other_iterations_add_up():
    split = split_iterations(
        {
            "input_tokens": 400,
            "output_tokens": 530,
            "output_tokens_details": {"thinking_tokens": 70},
            "iterations": [
                iteration("compaction", 2000, 600, cache_read_input_tokens=70_000),
                iteration("message", 400, 90),
                iteration("advisor_message", 800, 1600, model="claude-opus-4-6"),
                iteration("message", 1300, 440, cache_read_input_tokens=400),
            ],
        }
    )
    assert split.reply == (Counts(74_100, 1130, 70_400, reasoning_tokens=70), None, None)
    assert split.side_calls == (SideCall("claude-opus-4-6", Counts(800, 1600)),)


@pytest.mark.parametrize(
    ("iterations", "totals"),
    [
        (None, (10, 5)),
        ([], (10, 5)),
        ([iteration("message", 10, 5)], (10, 5)),
        ([iteration("compaction", 900, 50)], (910, 55)),
        ([iteration("compaction", 900, 50), iteration("message", -1, 5)], (910, 55)),
    ],
)
def test_the_top_level_stands_for_messages_that_the_iterations_do_not_give(iterations, totals):
    usage = {"input_tokens": 10, "output_tokens": 5, "iterations": iterations}
    assert split_iterations(usage).reply.counts.totals == totals


@pytest.mark.parametrize(("output", "billed"), [(0, []), (40, [("first", Counts(500, 40))])])
def test_a_declined_attempt_counts_under_its_own_model_if_it_wrote_anything(output, billed):
    iterations = [
        iteration("message", 500, output, model="first"),
        iteration("fallback_message", 510, 70, model="second"),
    ]
    split = split_iterations({"input_tokens": 510, "output_tokens": 70, "iterations": iterations})
    assert (split.model, split.reply.counts) == ("second", Counts(510, 70))
    assert [(call.model, call.counts) for call in split.side_calls] == billed
