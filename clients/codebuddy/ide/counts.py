"""The `usage` object, which a turn, a subagent and a logged step all have."""

from typing import NamedTuple

from buddyledger.sdk import Counts, Dialect, InvalidRecord, read_credits

UNKNOWN_LAYOUT = "unknown_layout"


class Spent(NamedTuple):
    counts: Counts
    total: int | None
    credits: float | None


def read_spent(usage: object, dialect: Dialect) -> Spent | None:
    """A usage's counts and credits. None if no model was called, or an old version wrote nulls."""
    if usage is None:
        return None
    if not isinstance(usage, dict):
        raise InvalidRecord("bad_shape", "its usage is not an object")
    counts, total = dialect.read(usage)
    credits = read_credits(usage.get("credit"))
    if counts.total_tokens is None and any(usage.values()):
        raise InvalidRecord("bad_shape", "its usage lacks inputTokens or outputTokens")
    if not (counts.total_tokens or total or credits):
        return None
    cached = (counts.cache_read_tokens or 0) + (counts.cache_write_tokens or 0)
    miss = usage.get("cachedMissTokens")
    if not cached and not miss:
        counts = Counts(*counts.totals, reasoning_tokens=counts.reasoning_tokens)
    elif miss == 0 and cached != counts.input_tokens:
        raise InvalidRecord("contradiction", "cache hits and misses do not add up to the input")
    return Spent(counts, total, credits)
