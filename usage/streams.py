"""Tells apart the responses whose chunks lie in one file.

A long id names its response. Chunks without one follow one another, and their content is all that
identifies them. Stored keys depend on which chunks make up that content.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from buddyledger.model.errors import InvalidRecord
from buddyledger.model.fields import read_label
from buddyledger.model.keys import GLOBAL_ID_LENGTH, key_of, request_key
from buddyledger.usage.chunks import Chunk
from buddyledger.usage.providers.anthropic import ANTHROPIC
from buddyledger.usage.responses import Accumulator, Response, read_usage

# How many of the latest streams are searched for the one that a chunk belongs to.
_MAX_RIVALS = 64


class Found(NamedTuple):
    call_key: str
    has_long_id: bool
    line: int
    response: Response


class _Stream:
    """One response being put together, or one piece of a stream whose ids change."""

    def __init__(self, line: int, chunk: Chunk, long_id: str | None) -> None:
        self.line, self.dialect, self.long_id = line, chunk.dialect, long_id
        self.accumulator = Accumulator()
        self.response = self.accumulator.response
        self.content = ""
        self.has_final_content = False
        self.chunks = 0  # Those with an id or usage.
        self.bad = False
        self.has_stopped = False  # A chunk has said so, and its end is not just presumed.
        self.has_only_usage = True
        self.successor: _Stream | None = None  # What seems to continue it.

    def take(self, chunk: Chunk) -> None:
        self.chunks += bool(chunk.id or chunk.usage)
        self.has_stopped |= bool(chunk.status) and not chunk.may_go_on
        self.has_final_content |= chunk.ends_key
        self.has_only_usage &= chunk.trails
        try:
            self.accumulator.take(chunk)
        except InvalidRecord:
            self.bad = True
            # It must still end here, or it would take the next response's chunks.
            self.accumulator.take(replace(chunk, usage=None))
            raise
        finally:
            self.response = self.accumulator.response
        if chunk.ends_key and not chunk.trails and self.chunks == 1:
            # Running counts begin at 0 or 1, so with more this was a whole response.
            self.has_stopped |= (self.response.counts.output_tokens or 0) > 1

    def end(self) -> None:
        self.accumulator.end()
        self.response = self.accumulator.response

    @property
    def complete(self) -> bool:
        has_usage = self.bad or self.response.counts.total_tokens is not None
        return self.accumulator.finished and has_usage

    @property
    def is_fragment(self) -> bool:
        """Whether this is an early piece of a stream whose id changes with every chunk."""
        if self.successor is None or self.complete:
            return False
        same_id = self.response.id == self.successor.response.id
        return same_id or self.chunks == self.successor.chunks == 1


class Streams:
    def __init__(self) -> None:
        self._all: deque[_Stream] = deque()
        self._by_id: dict[str, _Stream] = {}
        self._current: _Stream | None = None
        self._begun: dict[object, deque[_Stream]] = defaultdict(lambda: deque(maxlen=_MAX_RIVALS))
        # Those that were given an end without an id while an earlier stream was still open.
        self._guessed: list[_Stream] = []
        self._repeats: Counter[str] = Counter()
        self.tangled: list[int] = []  # The first lines of streams that could not be told apart.

    @property
    def within_stream(self) -> bool:
        return self._current is not None

    def add(self, line: int, chunk: Chunk, value: object) -> None:
        """Give a chunk to its stream. `value` is the record that the chunk was read from."""
        stream = self._stream_of(line, chunk)
        if stream is None:
            return
        self._current = stream
        if stream.long_id is None and not stream.has_final_content:
            stream.content = key_of(stream.content, msgspec.json.encode(value, order="sorted"))
        stream.take(chunk)

    def end(self) -> None:
        """The stream that is being read has closed properly."""
        if self._current and not self._current.accumulator.finished:
            self._current.end()
        self._current = None

    def pop(self, keep: int = 0) -> Iterator[Found]:
        """The responses so far, but for the latest `keep`, to which more may be added."""
        while len(self._all) > keep:
            stream = self._all.popleft()
            if stream.long_id:
                del self._by_id[stream.long_id]
                key = request_key(stream.long_id, "")
            else:
                self._repeats[stream.content] += 1  # A file may hold the same one twice.
                key = key_of("response", stream.content, self._repeats[stream.content])
            if not (stream.bad or stream.is_fragment):
                yield Found(key, bool(stream.long_id), stream.line, stream.response)

    def _stream_of(self, line: int, chunk: Chunk) -> _Stream | None:
        name, current = read_label(chunk.id), self._current
        if name and len(name) >= GLOBAL_ID_LENGTH:
            if name not in self._by_id:
                self._by_id[name] = self._begin(line, chunk, name)
            return self._by_id[name]
        if chunk.closes and (rivals := self._unfinished(chunk)):
            return self._closed_by(chunk, rivals)
        if current is None or self._starts_another(current, chunk, name):
            if not (name or chunk.model or chunk.usage or (chunk.opens and chunk.provider)):
                return None  # Azure opens a stream with an empty chunk.
            return self._begin(line, chunk, None)
        if chunk.dialect is not current.dialect or self._is_another_usage(current, chunk):
            stream = self._begin(line, chunk, None)
            if not current.has_final_content:
                stream.content = current.content  # Stored keys hash the content of both.
            return stream
        return current

    @staticmethod
    def _starts_another(current: _Stream, chunk: Chunk, name: str | None) -> bool:
        if chunk.opens or chunk.provider != current.response.provider:
            return True
        if name and name != current.response.id:
            return True
        ended = current.complete or (current.accumulator.finished and bool(chunk.provider))
        counts_on = chunk.usage is not None and not current.has_stopped
        return ended and not (chunk.trails or counts_on)

    @staticmethod
    def _is_another_usage(current: _Stream, chunk: Chunk) -> bool:
        """Whether this usage is another response's. Only Anthropic's input grows in a stream."""
        stated = current.complete and chunk.dialect is not ANTHROPIC and _input_of(chunk)
        differs = stated != current.response.counts.input_tokens
        return bool(stated) and (differs or current.has_only_usage)

    def _begin(self, line: int, chunk: Chunk, long_id: str | None) -> _Stream:
        stream = _Stream(line, chunk, long_id)
        if not chunk.opens and chunk.id and (earlier := self._continued_by(chunk)):
            earlier.successor = stream
        self._all.append(stream)
        self._begun[chunk.dialect].append(stream)
        return stream

    def _continued_by(self, chunk: Chunk) -> _Stream | None:
        """What a chunk in mid-stream goes on with: a short id that returns, or ids that change."""
        stated = _input_of(chunk)
        earlier = [
            stream
            for stream in reversed(self._begun[chunk.dialect])
            if (not stream.accumulator.finished or (chunk.trails and not stream.complete))
            and (not stated or stream.response.counts.input_tokens in (None, stated))
            and chunk.model in (None, stream.response.model)
            and not (stream.successor and stream.response.id == stream.successor.response.id)
        ]
        same_id = (stream for stream in earlier if stream.response.id == chunk.id)
        loose = (stream for stream in earlier if stream.chunks == 1 and not stream.successor)
        return next(same_id, None) or next(loose, None)

    def _unfinished(self, chunk: Chunk) -> list[_Stream]:
        return [stream for stream in self._begun[chunk.dialect] if not stream.accumulator.finished]

    def _closed_by(self, chunk: Chunk, rivals: list[_Stream]) -> _Stream:
        """The stream that an end without an id belongs to, among the unfinished `rivals`.

        It is the one whose input the end repeats, or else the current one, and the earlier ones are
        taken as cut. If a further end turns up they were interleaved, and all are left out.
        """
        current, stated = self._current, _input_of(chunk)
        self._guessed = [stream for stream in self._guessed if stream.line > rivals[0].line]
        fitting = [s for s in rivals if stated and s.response.counts.input_tokens == stated]
        if len(fitting) == 1 and (fitting[0] is current or not self._guessed):
            return fitting[0]
        if current in rivals:
            self._guessed = [*self._guessed[-_MAX_RIVALS:], current] if rivals[1:] else []
            return current
        if current and stated and not fitting and stated == current.response.counts.input_tokens:
            return current  # Some gateways repeat the end.
        if len(rivals) > 1 or self._guessed:
            for stream in {*rivals, *self._guessed}:
                if not stream.bad:
                    self.tangled.append(stream.line)
                stream.bad = True
        return rivals[-1]


def _input_of(chunk: Chunk) -> int | None:
    try:
        return read_usage(chunk).reply.counts.input_tokens if chunk.usage else None
    except InvalidRecord:
        return None  # The stream that takes the chunk reports it.
