"""Anthropic's usage as Claude Code writes it, which fills with zeros what it was not told."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from buddyledger.sdk import UNKNOWN, Counts, Split, Usage, split_iterations, unknown_if_zero

_OPENING_OUTPUT = 1  # The placeholder for the output in a stream's first event.


def read_usage(
    usage: Mapping[str, Any], stop_reason: object = None, *, is_final: bool = False
) -> Split:
    """Read a usage, and make the client's placeholders unknown.

    An output of 0 or 1 is taken for a placeholder unless the usage is known to be final.
    """
    split = split_iterations(usage)
    stated = counts = split.reply.counts
    if counts.reasoning_tokens == 0:
        counts = replace(counts, reasoning_tokens=None)
    if counts.cache_write_tokens and counts.cache_write_1h_tokens == 0:
        lifetimes = usage.get("cache_creation")
        if type(lifetimes) is dict and not lifetimes.get("ephemeral_5m_input_tokens"):
            counts = replace(counts, cache_write_1h_tokens=None)
    # The client also sets a stop reason on a stream that was cut, but never `max_tokens`.
    is_final = is_final or stop_reason == "max_tokens"
    if (counts.output_tokens or 0) <= _OPENING_OUTPUT and not is_final:
        counts = unfinished(counts)
    else:
        counts = unknown_if_zero(counts)
    return split if counts is stated else Split(Usage(counts, *split.reply[1:]), *split[1:])


def unfinished(counts: Counts) -> Counts:
    """The counts that can be trusted of a stream that did not finish: those of its input."""
    if not counts.input_tokens:
        return UNKNOWN
    if counts.cache_read_tokens or counts.cache_write_tokens:
        return replace(counts, output_tokens=None, reasoning_tokens=None)
    return Counts(counts.input_tokens)  # Some gateways tell the cached part only at the end.
