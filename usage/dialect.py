"""Reading the figures of a usage object by a table of names, strictly or leniently."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from buddyledger.model.counts import (
    MAX_COUNT,
    Counts,
    check_counts,
    contradiction,
    read_count,
    without_impossible_parts,
)
from buddyledger.model.errors import BadDetail, InvalidRecord

T = TypeVar("T")

# The fields of Counts in order, then figures that only serve to derive or check them.
INPUT, OUTPUT, READ, WRITE, WRITE_1H, AUDIO_IN, REASONING, AUDIO_OUT, ACCEPTED, REJECTED = range(10)
TOTAL, HIT, MISS, TOOL_INPUT = range(10, 14)
_HITS_AND_MISSES = "cache hits and misses do not add up to the input"


class Usage(NamedTuple):
    """A lenient reading. `total` is the source's own, if it fits the counts."""

    counts: Counts
    total: int | None = None
    bad_detail: BadDetail | None = None  # For `Reading.skip`, or to yield beside the observation.


class Dialect:
    """Which figure each name of a usage object holds.

    `nested` does the same for objects inside the usage. `outside_input` and `outside_output` are
    the parts that the source leaves out of those totals, and which are therefore added to them.
    """

    def __init__(
        self,
        names: dict[str, int],
        nested: dict[str, dict[str, int]] | None = None,
        *,
        outside_input: tuple[int, ...] = (),
        outside_output: tuple[int, ...] = (),
    ) -> None:
        self._places = [(key, list(inner.items())) for key, inner in (nested or {}).items()]
        self._places.append(("", list(names.items())))
        self._outside = [(INPUT, part) for part in outside_input]
        self._outside += [(OUTPUT, part) for part in outside_output]

    def plus(
        self, names: dict[str, int], nested: dict[str, dict[str, int]] | None = None
    ) -> "Dialect":
        """This dialect, with more names to fall back on."""
        wider = Dialect(names, nested)
        wider._places[:0], wider._outside = self._places, self._outside
        return wider

    def only_usage(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """The members with counts, of a body that has them beside its content."""
        return {key: body[key] for key in body.keys() & self._keys if body[key] is not None}

    @cached_property
    def _keys(self) -> set[str]:
        return {k for key, names in self._places for k in ([key] if key else dict(names))}

    def read(self, usage: Mapping[str, Any]) -> tuple[Counts, int | None]:
        """Read strictly: the counts and the source's own total. Any contradiction raises."""
        figures = self._gather(usage, None)
        if figures[TOTAL] and figures[REASONING] and _surplus(figures) == figures[REASONING]:
            figures[OUTPUT] += figures[REASONING]
        if (figures[HIT] is not None or figures[MISS]) and not _apply_hit_and_miss(figures):
            raise InvalidRecord("contradiction", _HITS_AND_MISSES)
        counts = Counts(*figures[:TOTAL])
        check_counts(counts, figures[TOTAL])
        return counts, figures[TOTAL]

    def read_leniently(self, usage: Mapping[str, Any]) -> Usage:
        """Read the counts, leaving bad details unknown. Only a bad input or output raises."""
        causes: list[str] = []
        figures = self._gather(usage, causes)
        if figures[TOTAL] and not self._apply_total(figures):
            causes.append("the total is not input plus output")
            figures[TOTAL] = None
        if (figures[HIT] is not None or figures[MISS]) and not _apply_hit_and_miss(figures):
            causes.append(_HITS_AND_MISSES)
            figures[READ] = None
        counts = Counts(*figures[:TOTAL])
        if cause := contradiction(counts):
            causes.append(cause)
            counts = without_impossible_parts(counts)
        return Usage(counts, figures[TOTAL], BadDetail(causes[0]) if causes else None)

    def _gather(self, usage: Mapping[str, Any], causes: list[str] | None) -> list[Any]:
        """The figures, with input and output made inclusive. `causes` collects bad details."""
        figures: list[Any] = [None] * (TOOL_INPUT + 1)
        for key, names in self._places:
            holder = usage.get(key) if key else usage
            if not holder:
                continue
            if type(holder) is list:
                holder = holder[0]
            if not isinstance(holder, dict):
                continue
            for name, figure in names:
                value = holder.get(name)
                if value is not None:
                    if type(value) is not int or not 0 <= value <= MAX_COUNT:
                        value = _read_odd_figure(value, name, figure, causes)
                    # Unused aliases are present as 0, so the first positive one stands.
                    if not figures[figure]:
                        figures[figure] = value
        for whole, part in self._outside:
            if figures[whole] is not None and figures[part]:
                figures[whole] = read_count(figures[whole] + figures[part], "a total")
        return figures

    def _apply_total(self, figures: list[Any]) -> bool:
        """Let the source's total say what input and output leave out. False if nothing fits."""
        if figures[OUTPUT] is None and figures[TOTAL] > (figures[INPUT] or MAX_COUNT):
            figures[OUTPUT] = figures[TOTAL] - figures[INPUT]
        surplus, reasoning = _surplus(figures), figures[REASONING] or 0
        if not surplus:
            return True
        if surplus == reasoning or (surplus == -reasoning and (OUTPUT, REASONING) in self._outside):
            # Gateways differ on whether the output includes the reasoning.
            figures[OUTPUT] += surplus
        elif surplus == (figures[READ] or 0) + (figures[WRITE] or 0):
            # Some pass on Anthropic's input, which leaves out the cache.
            figures[INPUT] += surplus
        elif surplus > 0 and figures[INPUT]:
            named_inside = reasoning if reasoning <= figures[OUTPUT] else 0
            figures[REASONING] = named_inside + surplus
            figures[OUTPUT] += surplus
        else:
            return False
        return True


def _read_odd_figure(value: object, name: str, figure: int, causes: list[str] | None) -> int | None:
    if causes is None:
        return read_count(value, name)
    try:
        return read_count(from_digits(value), name)
    except InvalidRecord as error:
        if figure in (INPUT, OUTPUT):
            raise
        causes.append(str(error))
        return None


def from_digits(value: T) -> T | int:
    """OTLP/JSON, and some providers, write whole numbers as text. Anything else stays as it is."""
    if isinstance(value, str) and len(value) < 20 and value.isascii() and value.isdigit():
        return int(value)
    return value


def _surplus(figures: list[Any]) -> int:
    """How far the source's total lies above input plus output, if both are known."""
    if figures[INPUT] is None or figures[OUTPUT] is None:
        return 0
    return int(figures[TOTAL] - figures[INPUT] - figures[OUTPUT])


def _apply_hit_and_miss(figures: list[Any]) -> bool:
    """Derive the cache counts. Returns False if hit and miss do not add up to the input."""
    input_tokens, hit, miss = figures[INPUT], figures[HIT], figures[MISS]
    written = figures[WRITE] or 0
    if hit is not None and not figures[READ]:
        figures[READ] = hit
    if input_tokens is None or not miss:
        return True
    if figures[READ] is None:
        figures[READ] = max(input_tokens - miss - written, 0)
    # Backends differ on whether a miss includes the writes.
    return input_tokens - miss in (figures[READ], figures[READ] + written, hit)
