"""Anthropic's messages and their stream events.

`usage.iterations` lists the passes that one response was billed for. The top-level counts leave
out compactions, advisors and attempts that a model declined.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from buddyledger.model.counts import UNKNOWN, Counts, read_count, without_impossible_parts
from buddyledger.model.errors import BadDetail, InvalidRecord
from buddyledger.model.fields import read_label
from buddyledger.model.keys import key_of
from buddyledger.model.records import Observation
from buddyledger.usage.chunks import Chunk, Json, as_object, as_objects
from buddyledger.usage.dialect import (
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    WRITE,
    WRITE_1H,
    Dialect,
    Usage,
)
from buddyledger.usage.terms import STANDARD, read_tier

MAX_ITERATIONS = 1000
_REPLY_ONLY_FIELDS = (
    *("reported_total", "credits", "request_id", "requested_model", "tools", "searches"),
    *("started_at", "ended_at", "first_token_ms"),
)


class SideCall(NamedTuple):
    """What another model did for a response. It is a call of its own, at that model's price."""

    model: str | None
    counts: Counts
    agent: str = "advisor"  # Or "declined", for an attempt before a fallback.

    def tier_beside(self, reply_tier: str | None) -> str | None:
        """This call's tier, given the reply's. Fast mode does not apply to an advisor."""
        if reply_tier is None or self.agent != "advisor":
            return reply_tier
        return read_tier(STANDARD, *(t for t in reply_tier.split("+") if t != "fast"))


class Split(NamedTuple):
    """A response's usage, divided among the models that it was billed for."""

    reply: Usage  # With the compactions, which its own model writes.
    side_calls: tuple[SideCall, ...] = ()
    model: str | None = None  # Set if a fallback answered: a stream opens with the other's name.


def observe_side_calls(reply: Observation, side_calls: Iterable[SideCall]) -> list[Observation]:
    """The side calls' observations, with the reply's time and labels but no id or credits."""
    return [
        msgspec.structs.replace(
            reply,
            call_key=key_of("side call", reply.call_key, number),
            counts=call.counts,
            model=call.model,
            tier=call.tier_beside(reply.tier),
            agent=call.agent,
            purpose="background",
            **dict.fromkeys(_REPLY_ONLY_FIELDS),
        )
        for number, call in enumerate(side_calls)
    ]


def split_iterations(usage: Mapping[str, Any]) -> Split:
    """Read Anthropic's usage leniently, with or without iterations."""
    top = ANTHROPIC.read_leniently(usage)
    listed = usage.get("iterations")
    if not listed or type(listed) is not list:
        return Split(top)
    if len(listed) > MAX_ITERATIONS:
        raise InvalidRecord("too_large", f"the usage has more than {MAX_ITERATIONS:,} iterations")
    entries = as_objects(listed)
    fallbacks = [entry for entry in entries if entry.get("type") == "fallback_message"]
    answered_by = read_label(fallbacks[-1].get("model")) if fallbacks else None
    messages: list[Counts] = []
    compactions, side_calls, bad_detail = UNKNOWN, [], None
    for entry in entries:
        try:
            counts, _, found = ANTHROPIC.read_leniently(entry)
        except InvalidRecord as error:
            counts, found = UNKNOWN, BadDetail(f"in an iteration, {error}")
        bad_detail = bad_detail or found
        model = read_label(entry.get("model"))
        if entry.get("type") == "advisor_message":
            side_calls.append(SideCall(model, counts))
        elif answered_by and model and model != answered_by:
            if counts.output_tokens:  # One that declined before any output is not billed.
                side_calls.append(SideCall(model, counts, "declined"))
        elif entry.get("type") == "compaction":
            compactions += counts
        else:
            messages.append(counts)
    if len(entries) > 1 and messages and all(m.total_tokens is not None for m in messages):
        reply = _with_parts_of(top.counts, sum(messages, compactions))
    else:
        reply, bad_detail = top.counts + compactions, top.bad_detail or bad_detail
    for whole in reply.totals:
        read_count(whole or 0, "a total")
    return Split(Usage(reply, None, bad_detail), tuple(side_calls), answered_by)


def _with_parts_of(top: Counts, summed: Counts) -> Counts:
    """Fill in the thinking and the one-hour writes, which the iterations may lack, from the top."""
    parts = {
        name: getattr(top, name)
        for name in ("reasoning_tokens", "cache_write_1h_tokens")
        if getattr(summed, name) is None
    }
    return without_impossible_parts(msgspec.structs.replace(summed, **parts))


ANTHROPIC_NAMES = {
    "input_tokens": INPUT,
    "output_tokens": OUTPUT,
    "cache_read_input_tokens": READ,
    "cache_creation_input_tokens": WRITE,
}
ANTHROPIC = Dialect(
    ANTHROPIC_NAMES,
    {
        "cache_creation": {"ephemeral_1h_input_tokens": WRITE_1H},
        "output_tokens_details": {"thinking_tokens": REASONING},
    },
    outside_input=(READ, WRITE),
)


def read_message(data: Json) -> Chunk | None:
    kind = data.get("type")
    if kind == "message_delta":
        closes = bool(as_object(data.get("delta")).get("stop_reason"))
        usage = data.get("usage")
        return Chunk(ANTHROPIC, usage=usage, status="ok", trails=True, closes=closes)
    if kind == "message" and "usage" in data:
        labels = data.get("id"), data.get("model")
        return Chunk(ANTHROPIC, *labels, usage=data["usage"], opens=True, status="ok")
    if kind == "message_start":
        message = as_object(data.get("message"))
        labels = message.get("id"), message.get("model")
        return Chunk(ANTHROPIC, *labels, usage=message.get("usage"), opens=True)
    return None
