"""Calls from `token_count` events, which state a thread's running total and have no id.

They are all that older clients write. Newer ones write them after each `token_usage_record`.
"""

from typing import Any

import msgspec

from buddyledger.clients.codex.lines import USAGE
from buddyledger.sdk import InvalidRecord, Usage, from_digits, read_count

_NAMES = ("input_tokens", "output_tokens", "cached_input_tokens", "reasoning_output_tokens")
_Figures = dict[str, int]
_MAX_HELD = 512
_KEY_START = 8  # Enough of a key to tell it from one other.


class RunningTotal(msgspec.Struct, omit_defaults=True):
    total: _Figures = {}
    last: tuple[int | None, int | None] | None = None  # The input and output last stated.
    # The input and output of a call that had its own record, and is not in the total yet.
    recorded: tuple[int | None, int | None] | None = None
    # Two processes can append to one rollout, and each repeats its own total before its next call.
    # These are the totals that one may still hold, each with `key` as it was then.
    held: dict[str, str] = {}
    key: str = ""  # How the key of the call that made the current total starts, if it has one.

    @property
    def mark(self) -> list[int | None]:
        """The figures of the total that go into a call's key, and so tell equal calls apart.

        Cache writes are left out, because a newer client adds that figure to its copy of a line.
        """
        return [self.total.get(name) for name in _NAMES]

    def hold(self) -> None:
        """Remember the current total, at which its process may have paused."""
        if self.total:
            self.held.setdefault(_total_key(self.total), self.key)
            if len(self.held) > _MAX_HELD:
                del self.held[next(iter(self.held))]

    def first_key(self, *, replied: bool) -> str | None:
        """The `key` under which the current total was stated before, if it was."""
        restarts = self.last == (self.total["input_tokens"], self.total["output_tokens"])
        return None if restarts and replied else self.held.get(_total_key(self.total))

    def note_key(self, key: str) -> None:
        self.key = key[:_KEY_START]

    def advance(self, info: dict[str, Any]) -> Usage | None:
        """The call that this event adds, if any."""
        stated, last_usage = info.get("total_token_usage"), info.get("last_token_usage")
        if type(stated) is not dict:
            raise InvalidRecord("bad_shape", "token_count has no total_token_usage")
        total = _figures(stated)
        last = _read_call(last_usage) if type(last_usage) is dict else None
        before, previous = self.total, self.last
        self.last = last.counts.totals if last else None
        growth = {name: figure - before.get(name, 0) for name, figure in total.items()}
        added = growth["input_tokens"], growth["output_tokens"]
        if added not in ((0, 0), self.last):
            self.hold()
        self.total = total
        if added == (0, 0):
            return None
        self.key = ""
        recorded, self.recorded = self.recorded, None
        if recorded and recorded in (added, self.last):
            return None
        # After an incomplete reply the total grows, while the last usage stays the previous call's.
        if self.last in (None, previous) and self.last != added and min(growth.values()) >= 0:
            last = _read_call(growth)
        return last if last and any(last.counts.totals) else None


def _total_key(total: _Figures) -> str:
    return f"{total['input_tokens']} {total['output_tokens']}"


def _figures(total: dict[str, Any]) -> _Figures:
    figures = {name: read_count(from_digits(total.get(name)), name) for name in _NAMES[:2]}
    details = (*_NAMES[2:], "cache_write_input_tokens")
    return figures | {name: total[name] for name in details if type(total.get(name)) is int}


def _read_call(usage: dict[str, Any]) -> Usage:
    corrections = {
        # After a compaction, this is the size of the context.
        "total_tokens": None,
        # A fork writes 0 into its copy of a line that did not state this.
        "cache_write_input_tokens": usage.get("cache_write_input_tokens") or None,
    }
    return USAGE.read_leniently(usage | corrections)
