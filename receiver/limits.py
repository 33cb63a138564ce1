"""How much one export may hold, in either encoding."""

from buddyledger.usage.errors import InvalidRecord

MAX_SPANS = 200_000
MAX_ATTRIBUTES = 50_000  # In one span, with those of its events.


def too_many_spans() -> InvalidRecord:
    return InvalidRecord("too_large", f"more than {MAX_SPANS:,} spans")


def too_many_attributes() -> InvalidRecord:
    return InvalidRecord("too_large", f"more than {MAX_ATTRIBUTES:,} attributes")
