"""Which lines of a transcript are one reply, and under which key it counts."""

import re

import msgspec

from buddyledger.clients.claude_code.lines import Line
from buddyledger.clients.claude_code.names import Identity, identify_request
from buddyledger.sdk import RESPONSE_IDS, UNKNOWN, Counts, key_of, read_label, request_key

# Anthropic's own are unique. A proxy may give every response the same id.
_ANTHROPIC_ID = re.compile(r"msg_(?:[a-z]+_)?01[0-9A-Za-z]{20,}")

Ids = tuple[str | None, str | None, str | None]  # The client's own, the request's, the message's.


class Reply(msgspec.Struct, gc=False, omit_defaults=True):
    """The latest reply of a file. It takes one line for each block of its content."""

    ids: Ids
    key: str
    id_kind: str | None
    observed_at: int
    time_guessed: bool = False
    counts: Counts = UNKNOWN
    stop_reason: str | None = None
    tools: list[str] = []
    answered: bool = False  # Whether a user's line or a tool's result has come since.

    def is_followed_by(self, counts: Counts, at: int) -> bool:
        """Whether a line with this reply's message id, and no better id, is another call's."""
        if at <= self.observed_at:
            return False
        if self.answered and not self.tools:
            return True
        # A tool may answer before the reply has ended, and its end may correct an estimated input.
        completes = self.counts.output_tokens is None and counts.output_tokens is not None
        if completes or self.counts.input_tokens in (None, counts.input_tokens):
            return False
        return self.answered or self.stop_reason is not None


def has_own_id(ids: Ids) -> bool:
    """Whether `identify` gives a reply the same key in whatever file it stands."""
    reference, request_id, message_id = ids
    is_anthropics = message_id and _ANTHROPIC_ID.fullmatch(message_id)
    return bool(identify_request(request_id) or reference or is_anthropics)


def identify(line: Line, ids: Ids, asked_at: str | None, is_reused: bool) -> Identity:
    """A reply's identity, made only of what a fork's copy of it keeps.

    `asked_at` is the time of the last user's line. `is_reused` says that the previous reply had
    the same message id.
    """
    reference, request_id, message_id = ids
    if identity := identify_request(request_id):
        return identity
    if reference:
        return Identity(key_of("claude-code reference", reference))
    if message_id is None or is_reused:
        return Identity(key_of("claude-code line", read_label(line.uuid), line.timestamp))
    if _ANTHROPIC_ID.fullmatch(message_id):
        return Identity(request_key(message_id, ""), RESPONSE_IDS)
    return Identity(key_of("claude-code message", message_id, asked_at))
