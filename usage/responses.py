"""Providers' responses, whole or streamed, as counts."""

import msgspec
from msgspec.structs import replace

from buddyledger.model.counts import UNKNOWN, Counts, read_credits, unknown_if_zero
from buddyledger.model.errors import InvalidRecord
from buddyledger.model.fields import read_iso_time, read_label, read_time
from buddyledger.model.records import Status
from buddyledger.usage.chunks import Chunk, Json, as_object
from buddyledger.usage.dialect import REASONING, from_digits
from buddyledger.usage.providers import PROVIDERS, read_chunk
from buddyledger.usage.providers.anthropic import ANTHROPIC, SideCall, Split, split_iterations
from buddyledger.usage.providers.openai import OPENAI_CHAT
from buddyledger.usage.terms import NO_TERMS, Terms, read_terms

_OUTPUT_COUNTS = ("output_tokens", *Counts.__struct_fields__[REASONING:])
_MILLISECONDS_FROM = 10**11  # As seconds, the year 5138.


class Response(msgspec.Struct, frozen=True):
    """What a provider's response says about its call. It holds none of the content."""

    id: str | None = None
    model: str | None = None
    created_ms: int | None = None
    counts: Counts = UNKNOWN
    reported_total: int | None = None
    status: Status = "error"
    provider: str | None = None
    credits: float | None = None
    side_calls: tuple[SideCall, ...] = ()
    bad_detail: str | None = None  # Why a detail that it stated is left unknown.
    tier: str | None = None
    region: str | None = None
    searches: int | None = None

    @property
    def billed_counts(self) -> Counts:
        """The response's counts plus those of its side calls."""
        return sum((call.counts for call in self.side_calls), self.counts)


class Accumulator:
    """Takes the chunks of one stream, one at a time, as dicts or SDK objects."""

    def __init__(self) -> None:
        self._response = Response()
        self._usage: Json = {}
        self._terms = NO_TERMS
        self._bad_time: str | None = None
        self.finished = False

    def add(self, chunk: object) -> None:
        """Take the next chunk. One that says nothing about the call is ignored."""
        if known := read_chunk(chunk):
            self.take(known)

    def take(self, chunk: Chunk) -> None:
        so_far = self._response
        # The usage that follows a stream's end does not say how it ended.
        status = None if self.finished and chunk.trails else chunk.status
        so_far = replace(
            so_far,
            # Where ids change, the one beside the final usage names the response.
            id=read_label(chunk.id) or so_far.id,
            model=read_label(chunk.model) or so_far.model,
            created_ms=so_far.created_ms or self._read_created(chunk.created),
            status=status or so_far.status,
            provider=chunk.provider or so_far.provider,
        )
        self._response = so_far if chunk.usage is None else self._with_usage(so_far, chunk)
        self._terms = self._terms.updated(chunk.terms)
        self.finished |= chunk.status is not None

    def _read_created(self, value: object) -> int | None:
        value = from_digits(value)
        try:
            if type(value) is str:
                return read_iso_time(value, "its time") if value else None
            if isinstance(value, int | float) and value < _MILLISECONDS_FROM:
                value *= 1000
            return read_time(value, "its time") if value else None
        except InvalidRecord as error:
            self._bad_time = str(error)
            return None

    def _with_usage(self, response: Response, chunk: Chunk) -> Response:
        if not isinstance(chunk.usage, dict):
            raise InvalidRecord("bad_shape", "the usage is not an object")
        # Streams repeat running totals: a figure replaces the earlier one. Some gateways fill
        # a later usage with zeros, which its lack of any input gives away.
        padded = self._usage and not read_usage(chunk).reply.counts.input_tokens
        usage = self._usage | {
            name: value
            for name, value in chunk.usage.items()
            if value is not None and not (padded and _is_zero(value) and name in self._usage)
        }
        split = read_usage(replace(chunk, usage=usage))
        self._usage = usage
        counts, total, found = split.reply
        bad_detail, credits = str(found) if found else None, None
        try:
            credits = read_credits(usage.get("credit"))
        except InvalidRecord as error:
            bad_detail = bad_detail or str(error)
        return replace(
            response,
            model=split.model or response.model,
            counts=unknown_if_zero(counts),
            reported_total=total,
            credits=credits,
            side_calls=split.side_calls,
            bad_detail=bad_detail,
        )

    @property
    def response(self) -> Response:
        """The call so far. Until it has ended, only its input is known."""
        response = self._response
        if (terms := self._terms.joined(read_terms(self._usage))) != NO_TERMS:
            response = replace(response, **terms._asdict())
        if self._bad_time and not (response.created_ms or response.bad_detail):
            response = replace(response, bad_detail=self._bad_time)
        if self.finished:
            return response
        counts = replace(response.counts, **dict.fromkeys(_OUTPUT_COUNTS))
        return replace(response, counts=counts, reported_total=None, credits=None)

    def end(self) -> None:
        """The stream has closed properly, so its last counts are final."""
        self.take(Chunk(OPENAI_CHAT, status="ok"))


def _is_zero(value: object) -> bool:
    return not any(value.values()) if isinstance(value, dict) else value == 0


def read_usage(chunk: Chunk) -> Split:
    """The usage that this chunk alone states."""
    usage = as_object(chunk.usage)
    if chunk.dialect is ANTHROPIC:
        return split_iterations(usage)
    return Split(chunk.dialect.read_leniently(usage))


def terms_in_response(response: object) -> Terms:
    """The terms that a whole response states, also one whose counts cannot be read."""
    chunk = read_chunk(response)
    return chunk.terms.joined(read_terms(as_object(chunk.usage))) if chunk else NO_TERMS


def read_response(response: object) -> Response:
    """Read a whole response, given as a dict or an SDK object."""
    chunk = read_chunk(response)
    if chunk is None:
        raise InvalidRecord("bad_shape", f"not a response of {PROVIDERS}")
    accumulator = Accumulator()
    accumulator.take(chunk)
    return accumulator.response
