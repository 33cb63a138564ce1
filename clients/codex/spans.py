"""Codex's spans repeat the calls of its log records, and its turns' totals. None is read."""

from buddyledger.sdk import Span, SpanReader

# `service.name` follows the front end, so a span with counts is known by these attributes.
_ATTRIBUTES = frozenset(
    (
        "codex.usage.total_tokens",
        "codex.request.reasoning_effort",
        "codex.turn.token_usage.total_tokens",
    )
)


def _owns(span: Span) -> bool:
    return not _ATTRIBUTES.isdisjoint(span.attributes)


READER = SpanReader(_owns, lambda span: ())
