"""How much one export may hold, in either encoding."""

from buddyledger.model.errors import InvalidRecord

MAX_ITEMS = 200_000  # Spans or log records.
MAX_ATTRIBUTES = 50_000  # In one of them, with those of a span's events.


def too_many_items() -> InvalidRecord:
    return InvalidRecord("too_large", f"more than {MAX_ITEMS:,} spans or log records")


def too_many_attributes() -> InvalidRecord:
    return InvalidRecord("too_large", f"more than {MAX_ATTRIBUTES:,} attributes")
