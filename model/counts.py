"""Token counts in one model for every provider."""

import msgspec

from buddyledger.model.errors import InvalidRecord

# Far above any real turn, and low enough that 400 million such rows fit a 64-bit sum.
MAX_COUNT = 10**10
MAX_CREDITS = 10**9


class Counts(msgspec.Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """Input and output are inclusive totals and every other count is a part. Unknown is None."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    input_audio_tokens: int | None = None
    reasoning_tokens: int | None = None
    output_audio_tokens: int | None = None
    accepted_prediction_tokens: int | None = None
    rejected_prediction_tokens: int | None = None

    @property
    def total_tokens(self) -> int | None:
        """Input plus output, when both are known."""
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens

    @property
    def uncached_tokens(self) -> int | None:
        """The cache miss: input neither read from nor written to the cache."""
        read, written = self.cache_read_tokens, self.cache_write_tokens
        if self.input_tokens is None or (read is None and written is None):
            return None
        return self.input_tokens - (read or 0) - (written or 0)

    @property
    def totals(self) -> tuple[int | None, int | None]:
        """Input and output: what two sources must agree on."""
        return self.input_tokens, self.output_tokens

    def __add__(self, other: "Counts") -> "Counts":
        """Add the counts field by field. A sum is unknown only if both values are."""
        if not isinstance(other, Counts):
            return NotImplemented
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Counts(*(b if a is None else a + (b or 0) for a, b in pairs))

    def __radd__(self, other: int) -> "Counts":
        """Lets `sum` work, which starts with 0."""
        return self if other == 0 else NotImplemented

    def to_dict(self) -> dict[str, int | None]:
        """Every count by name, with the two derived ones."""
        derived = {"uncached_tokens": self.uncached_tokens, "total_tokens": self.total_tokens}
        return msgspec.structs.asdict(self) | derived


UNKNOWN = Counts()


def unknown_if_zero(counts: Counts) -> Counts:
    """The counts, or UNKNOWN for zeros, which clients write where a provider sent no usage."""
    return counts if counts.input_tokens or counts.output_tokens else UNKNOWN


def contradiction(counts: Counts) -> str | None:
    """Why these counts cannot all be true, if they cannot."""
    found = _impossible_parts(counts)
    return found[0] if found else None


def _impossible_parts(counts: Counts) -> tuple[str, str, tuple[str, ...]] | None:
    """The cause, the whole that is exceeded, and the parts that exceed it together."""
    input_tokens, output_tokens = counts.input_tokens, counts.output_tokens
    written = counts.cache_write_tokens or 0
    if input_tokens is not None:
        if (counts.cache_read_tokens or 0) + written > input_tokens:
            parts = ("cache_read_tokens", "cache_write_tokens")
            return "the cached tokens exceed the input", "input_tokens", parts
        if (counts.input_audio_tokens or 0) > input_tokens:
            return "the audio tokens exceed the input", "input_tokens", ("input_audio_tokens",)
    if (counts.cache_write_1h_tokens or 0) > written:
        cause = "the one-hour cache writes exceed all cache writes"
        return cause, "cache_write_tokens", ("cache_write_1h_tokens",)
    if output_tokens is None:
        return None
    if (counts.reasoning_tokens or 0) + (counts.output_audio_tokens or 0) > output_tokens:
        parts = ("reasoning_tokens", "output_audio_tokens")
    elif (counts.accepted_prediction_tokens or 0) + (
        counts.rejected_prediction_tokens or 0
    ) > output_tokens:
        parts = ("accepted_prediction_tokens", "rejected_prediction_tokens")
    else:
        return None
    return "the parts of the output exceed it", "output_tokens", parts


def without_impossible_parts(counts: Counts) -> Counts:
    """The counts without the parts that exceed their total, alone or together."""
    while found := _impossible_parts(counts):
        _, whole, parts = found
        limit = getattr(counts, whole) or 0
        too_large = [part for part in parts if (getattr(counts, part) or 0) > limit]
        counts = msgspec.structs.replace(counts, **dict.fromkeys(too_large or parts))
    return counts


def check_counts(counts: Counts, reported_total: int | None) -> None:
    """Rule 1: the parts fit their totals, and the source's own total is their sum."""
    if cause := contradiction(counts):
        raise InvalidRecord("contradiction", cause)
    if reported_total and counts.total_tokens not in (None, reported_total):
        raise InvalidRecord("contradiction", "the total is not input plus output")


def read_count(value: object, name: str) -> int:
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not int or not 0 <= value <= MAX_COUNT:
        raise InvalidRecord("bad_number", f"{name} is not a whole number from 0 to {MAX_COUNT:,}")
    return value


def read_credits(value: object) -> float | None:
    if value is None:
        return None
    if (type(value) is float or type(value) is int) and 0 <= value <= MAX_CREDITS:
        return round(float(value), 6)
    raise InvalidRecord("bad_number", f"credit is not a number from 0 to {MAX_CREDITS:,}")
