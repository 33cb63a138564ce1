"""`cost-state` lines: a session's running totals by model, which a process writes as it leaves.

They also hold the calls that leave no line. A resume goes on from the last of them, and so does a
fork, whose totals are therefore read less its parent's.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from buddyledger.clients.claude_code import lines
from buddyledger.clients.claude_code.names import PRODUCT
from buddyledger.sdk import (
    EARLIEST_MS,
    MAX_RECORD_BYTES,
    Counts,
    InvalidRecord,
    Observation,
    Reading,
    decode,
    key_of,
    read_count,
    read_iso_time,
    read_label,
    read_time,
    read_workplace,
)

_MARK = b'"cost-state"'
_NAMES = (
    *("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
    *("cacheCreationEphemeral1hInputTokens", "webSearchRequests"),
)
_MAX_MODELS = 64
# A subagent's call that is under way at a `/clear` goes into the new session's total.
_LONGEST_CALL_MS = 6 * 3_600_000
_SESSION_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
_CONTEXT_SIZE = re.compile(r"\[\w+\]$")  # As in `claude-opus-4-6[1m]`. No response has it.

_Figures = dict[tuple[str, str], int]  # By the model and one of the names above.


class Place(NamedTuple):
    """Where and when the lines before a total were written."""

    folder: str | None
    branch: str | None
    asked_at: str | None
    replied_at: int


class _Line(msgspec.Struct, rename="camel"):
    session_id: Any = None
    start_time: Any = None  # Of the first process. Resumes and forks keep it.
    model_usage: dict[str, dict[str, Any]] = {}


class _Total(NamedTuple):
    session_id: str | None
    began: int
    figures: _Figures


_LINE = msgspec.json.Decoder(_Line)


class Totals(msgspec.Struct, omit_defaults=True):
    """What a transcript's earlier lines say about its totals."""

    first_reply_at: int | None = None  # Of the session's own replies.
    parent: str | None = None  # The session of the last reply that was copied.
    copied_at: int = 0
    # The time of a compaction before the session's first own reply, so probably its parent's.
    compacted_at: str | None = None
    began: int | None = None  # The `startTime` of the latest total.
    # The figures that came from the parent, as model, name and figure. None if they cannot be told.
    inherited: list[tuple[str, str, int]] | None = None
    last: str = ""  # A hash of the latest figures, which the client repeats.
    last_at: int = 0
    open: list[Observation] = []  # The latest totals, until a later prompt shows where they end.

    def note_reply(self, at: int, copied_from: str | None) -> None:
        if copied_from:
            self.parent, self.copied_at = copied_from, max(self.copied_at, at)
        elif self.first_reply_at is None:
            self.first_reply_at = at

    def note_copy(self, timestamp: object, copied_from: str | None) -> None:
        if copied_from:
            self.note_reply(_time(timestamp), copied_from)

    def note_compaction(self, timestamp: str | None) -> None:
        if self.first_reply_at is None:
            self.compacted_at = timestamp

    def note_prompt(self, timestamp: object, reading: Reading) -> None:
        if (at := _time(timestamp)) > self.last_at:
            for total in self.open:
                reading.keep(replace(total, ended_at=at))
            self.open = []

    def take(self, text: bytes, reading: Reading, place: Place) -> None:
        total = _read(text)
        if total.began != self.began:
            self.began, self.inherited = total.began, self._inherited(total, reading.path)
        digest = key_of(total.began, sorted(total.figures.items()))
        if self.inherited is None or digest == self.last:
            return
        own = dict(total.figures)
        for model, name, figure in self.inherited:
            own[model, name] = max(own.get((model, name), 0) - figure, 0)
        # The line has no time. Each total gets a later one than the last, which tells them apart.
        self.last_at = max(place.replied_at, _time(place.asked_at), total.began, self.last_at + 1)
        since = min(total.began, self.first_reply_at or total.began) - _LONGEST_CALL_MS
        folder, project = read_workplace(place.folder)
        observed = [
            Observation(
                "transcript",
                key_of("claude-code total", digest, model),
                self.last_at,
                counts,
                product=PRODUCT,
                model=model,
                session_id=total.session_id,
                purpose="background",
                project=project,
                folder=folder,
                branch=place.branch,
                searches=searches or None,
                started_at=max(since, EARLIEST_MS),
                format="session total",
                grain="session",
            )
            for model, counts, searches in _by_model(own)
        ]
        self.last, self.open = digest, (self.open + observed)[-_MAX_MODELS:]
        for observation in observed:
            reading.keep(replace(observation))

    def _inherited(self, total: _Total, path: str) -> list[tuple[str, str, int]] | None:
        if max(self.copied_at, _time(self.compacted_at)) < total.began:
            return []
        if not (self.parent and _SESSION_ID.fullmatch(self.parent)):
            return None
        try:
            stated = self._totals_in(os.path.join(os.path.dirname(path), f"{self.parent}.jsonl"))
        except OSError:
            return None
        # The fork began at one of these totals. Subtracting the largest never counts too much.
        possible = [
            earlier.figures
            for earlier in stated
            if earlier.began == total.began
            and all(n <= total.figures.get(name, 0) for name, n in earlier.figures.items())
        ]
        largest = [
            (*name, max(f.get(name, 0) for f in possible)) for name in total.figures if possible
        ]
        return largest or None

    def _totals_in(self, path: str) -> list[_Total]:
        """The parent's totals up to the fork. None of them, if another fork lies between."""
        found: list[_Total] = []
        compaction, is_resumed = (self.compacted_at or "").encode(), False
        if not os.path.isfile(path):
            return found
        with open(path, "rb") as stream:
            while text := stream.readline(MAX_RECORD_BYTES):
                compaction = b"" if compaction in text else compaction
                with suppress(InvalidRecord):
                    if _MARK in text:
                        found.append(_read(text))
                        is_resumed = True
                    elif is_resumed and (at := _time(decode(lines.LINE, text).timestamp)):
                        if at > (self.first_reply_at or at):
                            break
                        is_resumed = False
        return [] if compaction else found


def _read(text: bytes) -> _Total:
    line = decode(_LINE, text)
    if len(line.model_usage) > _MAX_MODELS:
        raise InvalidRecord("too_large", f"the total names more than {_MAX_MODELS} models")
    figures: _Figures = {}
    for stated, usage in line.model_usage.items():
        model = _CONTEXT_SIZE.sub("", read_label(stated) or "")
        for name in _NAMES:
            figure = read_count(usage.get(name) or 0, name)
            figures[model, name] = figures.get((model, name), 0) + figure
    return _Total(read_label(line.session_id), read_time(line.start_time, "startTime"), figures)


def _by_model(figures: _Figures) -> Iterator[tuple[str, Counts, int]]:
    for model in dict.fromkeys(model for model, _ in figures):
        uncached, output, read, written, hour, searches = (figures[model, n] for n in _NAMES)
        if whole := read_count(uncached + read + written, "a total"):
            yield model, Counts(whole, output, read, written, min(hour, written) or None), searches


def _time(timestamp: object) -> int:
    """A timestamp in epoch milliseconds, or 0 if it is missing or bad."""
    with suppress(InvalidRecord):
        return read_iso_time(timestamp, "timestamp")
    return 0
