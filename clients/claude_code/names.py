"""The names and ids that Claude Code's files and its telemetry share."""

from typing import NamedTuple

from buddyledger.sdk import GLOBAL_ID_LENGTH, Purpose, read_label, request_key

PRODUCT = "claude-code"
# The response's `request-id` header. It is not the response's id, which a gateway would state.
REQUEST_IDS = "claude-code request"


class Identity(NamedTuple):
    key: str
    id_kind: str | None = None


def identify_request(value: object) -> Identity | None:
    """A call's identity by its request id, or None if that is missing or short.

    A short id may be a counter, and an event may lack the session that would scope it.
    """
    request_id = read_label(value) or ""
    if len(request_id) < GLOBAL_ID_LENGTH:
        return None
    return Identity(request_key(request_id, ""), REQUEST_IDS)


def read_query_source(value: object) -> tuple[Purpose | None, str | None]:
    """The purpose and the agent that a `query_source` stands for."""
    source = read_label(value)
    if source is None:
        return None, None
    if source == "sdk" or source.startswith("repl_main_thread"):
        return "main", None
    if source.startswith("agent:"):
        return "subagent", source.split(":", 2)[-1] or None
    return "compaction" if source == "compact" else "background", source
