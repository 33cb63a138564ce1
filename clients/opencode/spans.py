"""OpenCode's spans, which the AI SDK makes.

They keep the keys of any program's GenAI spans, because a store may already have them so.
"""

from collections.abc import Iterator

from buddyledger.clients.opencode.messages import FORMAT_NAME
from buddyledger.clients.opencode.paths import NAME
from buddyledger.sdk import InvalidRecord, Observation, Span, first_label, read_genai_span


def owns(span: Span) -> bool:
    return span.scope == NAME


def read(span: Span) -> Iterator[Observation | InvalidRecord]:
    attributes = span.attributes
    for found in read_genai_span(span):
        if isinstance(found, Observation):
            found.product = NAME
            # A message holds only the attempt that had counts, so a failed one must not pair.
            found.format = FORMAT_NAME if _is_failed_attempt(found) else "span"
            # The AI SDK adds the API's name, as in `anthropic.messages`.
            found.provider = found.provider and found.provider.rsplit(".", 1)[0]
            if parent := first_label(attributes, "ai.request.headers.x-parent-session-id"):
                found.session_id, found.thread_id = parent, found.session_id
                found.purpose = "subagent"
            elif "ai.prompt.toolChoice" in attributes:
                found.purpose = "main"
            elif "ai.prompt.messages" in attributes:
                found.purpose = "background"  # A title. A compaction's message corrects this.
        yield found


def _is_failed_attempt(found: Observation) -> bool:
    return found.status == "error" and found.counts.total_tokens is None
