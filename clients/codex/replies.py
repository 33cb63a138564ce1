"""A call's tools and times, which a rollout states in the lines before its usage."""

import msgspec

from buddyledger.sdk import DAY_MS, MAX_TOOLS, Observation, read_tools


class Reply(msgspec.Struct, omit_defaults=True):
    asked_at: int | None
    ended_at: int | None = None
    first_token_at: int | None = None
    tools: list[str] = []
    searches: int = 0
    answered: bool = False  # Input for the next request has followed it.


class Exchange(msgspec.Struct, omit_defaults=True):
    """The request and the reply that are under way.

    Codex sends a request once it has written the last input, so that line marks the start.
    """

    input_at: int | None = None
    reply: Reply | None = None

    def note_input(self, at: int) -> None:
        self.input_at = at
        if self.reply:
            self.reply.answered = True

    def note_output(self, at: int, tool: str | None = None, began: object = None) -> None:
        if self.reply is None or self.reply.answered:
            self.reply = Reply(self.input_at, first_token_at=began if type(began) is int else None)
        self.reply.ended_at = at
        if tool and len(self.reply.tools) < MAX_TOOLS:
            self.reply.tools.append(tool)

    def note_search(self, at: int, action: object) -> None:
        """OpenAI bills a search, but not opening a page or looking within one."""
        self.note_output(at, "web_search")
        if self.reply and action in (None, "search"):
            self.reply.searches += 1

    def drop_cut_reply(self) -> None:
        """Forget a reply whose tools have run without its usage: it is no part of the next call."""
        if self.reply and self.reply.answered:
            self.reply = None

    def finish(self, call: Observation, *, timed: bool, ended_at: int | None) -> None:
        """Give the call what was noted. Without `ended_at`, it ended with its last output."""
        reply, self.reply = self.reply or Reply(self.input_at), None
        self.input_at = max(self.input_at or 0, call.observed_at)
        call.tools, call.searches = read_tools(reply.tools), reply.searches or None
        start, end = reply.asked_at, ended_at or reply.ended_at
        if timed and start and end and 0 <= end - start < DAY_MS:
            call.started_at, call.ended_at, call.status = start, end, "ok"
            if reply.first_token_at and start <= reply.first_token_at <= end:
                call.first_token_ms = reply.first_token_at - start
