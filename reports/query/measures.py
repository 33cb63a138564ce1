"""The figures that calls add up to, each declared once for reports, metrics and Grafana.

A struct asks for a measure by annotating a field with it, as in `calls: Annotated[int, CALLS]`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from buddyledger.reports.query.selection import Preferences
from buddyledger.store.engine import literal, literals


class Measure(NamedTuple):
    """SQL for one figure at each level. A level where it has no meaning is None."""

    sql: str  # Over calls.
    of_groups: str | None = None  # Over groups of calls. `{}` stands for its own column there.
    of_call: str | None = None  # For a single call.


def sum_of(value: str) -> Measure:
    return Measure(f"sum({value})", "sum({})", value)


def count_of(condition: str) -> Measure:
    # Among many sums, CASE is quicker than FILTER.
    return Measure(f"count(CASE WHEN {condition} THEN 1 END)", "coalesce(sum({}), 0)")


def min_of(value: str) -> Measure:
    return Measure(f"min({value})", "min({})", value)


def max_of(value: str) -> Measure:
    return Measure(f"max({value})", "max({})", value)


def quantile_of(value: str, share: float) -> Measure:
    return Measure(f"quantile_cont({value}, {share})")


def _formula(template: str, **parts: Measure) -> Measure:
    """Arithmetic on sums. A group must have each of them as a column, under the name given."""
    return Measure(
        template.format_map({name: part.sql for name, part in parts.items()}),
        template.format_map({name: f"sum({name})" for name in parts}),
        template.format_map({name: part.of_call for name, part in parts.items()}),
    )


# A partial call has no total of its own, but what is known of it counts, so that parts add up.
KNOWN_TOKENS = "coalesce(total_tokens, input_tokens, output_tokens)"
# The model that was asked for, which says who bills the call and at what rate.
REQUESTED = "coalesce(requested_model, model)"
IS_UNPRICED = f"{KNOWN_TOKENS} > 0 AND cost_points IS NULL"

# Neither a session's remainder nor a turn whose calls are all known is one more call.
IS_CALL = "total_tokens IS DISTINCT FROM 0 AND grain != 'session'"
CALLS = count_of(IS_CALL)
TOKENS = sum_of(KNOWN_TOKENS)
CREDITS = sum_of("credits")
COST_POINTS = sum_of("cost_points")
INPUT = sum_of("input_tokens")
# A part counts only where its whole does.
CACHE_READ = sum_of("CASE WHEN input_tokens IS NOT NULL THEN cache_read_tokens END")
CACHE_WRITE = sum_of("CASE WHEN input_tokens IS NOT NULL THEN cache_write_tokens END")
UNSPLIT_INPUT = sum_of("CASE WHEN uncached_tokens IS NULL THEN input_tokens ELSE 0 END")
CACHE_HIT_RATE = _formula(
    "coalesce({cache_read_tokens}, 0) / nullif({input_tokens} - {unsplit_input_tokens}, 0)",
    cache_read_tokens=CACHE_READ,
    input_tokens=INPUT,
    unsplit_input_tokens=UNSPLIT_INPUT,
)
WITHOUT_COUNTS = count_of(f"{KNOWN_TOKENS} IS NULL")
WITHOUT_PRICE = count_of(IS_UNPRICED)
PARTIAL = count_of(f"total_tokens IS NULL AND {KNOWN_TOKENS} IS NOT NULL")
# Calls whose use is missing from a sum. A request that failed without counts used nothing.
_USED_UNKNOWN = f"{KNOWN_TOKENS} IS NULL AND status IS DISTINCT FROM 'error'"
MISSING_FROM_TOKENS = count_of(_USED_UNKNOWN)
MISSING_FROM_COST = count_of(f"{_USED_UNKNOWN} OR {IS_UNPRICED}")


def bills_credits(preferences: Preferences) -> str:
    """SQL for whether a call is billed in credits, as none on the user's own key is."""
    own = (f"starts_with({REQUESTED}, {literal(p)})" for p in preferences.own_model_prefixes)
    return (
        f"(product IN ({literals(preferences.credit_products) or 'NULL'})"
        f" AND ({' OR '.join(own) or 'false'}) IS NOT TRUE)"
    )


def in_credits(preferences: Preferences) -> str:
    """SQL for whether a call is paid for in credits, reported or not. It is never NULL."""
    return f"(credits IS NOT NULL OR {bills_credits(preferences)} IS TRUE)"


def lacks_credits(preferences: Preferences) -> str:
    """SQL for whether a call was billed in credits and reported none."""
    # Neither a request that failed without counts nor a turn with nothing left is one more bill.
    return (
        f"credits IS NULL AND {bills_credits(preferences)}"
        f" AND coalesce({KNOWN_TOKENS} > 0, status != 'error')"
    )


def without_credits(preferences: Preferences) -> Measure:
    return count_of(lacks_credits(preferences))


def measures_of(kind: type[msgspec.Struct], preferences: Preferences) -> dict[str, Measure]:
    """The measures of a struct's fields. An annotation may be a function of the preferences."""
    return {
        field.name: note if isinstance(note, Measure) else note(preferences)
        for field in msgspec.structs.fields(kind)
        for note in getattr(field.type, "__metadata__", ())
    }


def sum_known(counts: Iterable[int | None]) -> int | None:
    """As SQL's sum: None if no count is known."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
