"""Copilot CLI's spans, and the variables that make it send them.

The spans keep the keys of any program's GenAI spans, because a store may already have them so.
"""

from collections.abc import Iterator

from buddyledger.clients.copilot import database
from buddyledger.clients.copilot.paths import NAME
from buddyledger.clients.copilot.usage import purpose_of
from buddyledger.sdk import (
    InvalidRecord,
    Observation,
    ShellTelemetry,
    Span,
    Variables,
    first_label,
    read_genai_span,
)

_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"


def owns(span: Span) -> bool:
    """Know a span by its scope or its service, because a variable can change either name."""
    return span.scope == "github.copilot" or span.resource.get("service.name") == "github-copilot"


def read(span: Span) -> Iterator[Observation | InvalidRecord]:
    for found in read_genai_span(span):
        if isinstance(found, Observation):
            # A failed request has no row, so it must not pair with that of the retry.
            is_failed = found.status == "error" and found.counts.total_tokens is None
            found.format = database.FORMAT.name if is_failed else "span"
            found.product = NAME
            found.provider = None  # It says `github` for any server that has no stated type.
            found.turn_id = first_label(span.attributes, "github.copilot.interaction_id")
            found.purpose = purpose_of(span.attributes.get("github.copilot.initiator"))
        yield found


def _variables(endpoint: str, with_content: bool) -> Variables:
    return {
        _ENDPOINT: endpoint,
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false",
        # Left over from another set-up, this would override the endpoint.
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": None,
    }


SHELL_TELEMETRY = ShellTelemetry((NAME,), _ENDPOINT, _variables)
