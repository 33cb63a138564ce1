"""A saved file's records to batches: OTLP exports and providers' responses."""

import io
from collections import Counter
from collections.abc import Iterator

import msgspec

from buddyledger.app.ingest.pipeline import BATCH_RECORDS
from buddyledger.localsources import saved
from buddyledger.localsources.files import MAX_DIAGNOSTICS
from buddyledger.receiver import otlp_json
from buddyledger.receiver.exports import Origin, Readers, read_export
from buddyledger.usage.errors import InvalidRecord, UserError
from buddyledger.usage.fields import EARLIEST_MS, GLOBAL_ID_LENGTH, LATEST_MS, key_of, request_key
from buddyledger.usage.jsontext import decode
from buddyledger.usage.records import RESPONSE_IDS, Batch, Diagnostic, Observation
from buddyledger.usage.responses import Accumulator, Chunk, read_chunk

KINDS = (
    "OTLP traces (a JSON document, JSON lines, or length-prefixed protobuf) and responses of "
    "OpenAI, DeepSeek, Anthropic or Gemini (JSON, JSON lines, or server-sent events), in UTF-8, "
    "plain or gzipped"
)
# A file that shows nothing known in this many records is not read to its end.
_PATIENCE = 1000
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TRACES = {"resourceSpans", "resource_spans"}
_OTHER_SIGNALS = {"resourceMetrics", "resource_metrics", "resourceLogs", "resource_logs"}


class _Stream:
    """One response being put together."""

    def __init__(self, line: int) -> None:
        self.line, self.accumulator, self.content, self.bad = line, Accumulator(), "", False


class Importer:
    """`fallback_ms` is the time of responses that have none."""

    def __init__(self, name: str, fallback_ms: int, product: str | None, readers: Readers) -> None:
        self._name, self._product, self._readers = name, product, readers
        self._fallback_ms = min(max(fallback_ms, EARLIEST_MS), LATEST_MS - 1)
        self._batch = Batch(reread={name: 0})
        self._streams: dict[str | None, _Stream] = {}
        self._current: _Stream | None = None
        self._repeats: Counter[str] = Counter()
        self._known = False
        self.skipped = 0
        self.first_problem: Diagnostic | None = None

    def batches(self, file: io.BufferedReader) -> Iterator[Batch]:
        count = 0
        for count, record in enumerate(saved.records(file), 1):
            try:
                self._take(record)
            except InvalidRecord as error:
                self._skip(Diagnostic.of(error, self._name, record.number or None))
            if not self._known and count >= _PATIENCE:
                break
            if len(self._batch) >= BATCH_RECORDS:
                yield self._batch
                self._batch = Batch()
        if count and not self._known:
            cause = f" ({self.first_problem.message})" if self.first_problem else ""
            raise UserError(f"{self._name} is of no known kind{cause}. Accepted are {KINDS}.")
        for key in list(self._streams):
            self._close(key)
        yield self._batch

    def _take(self, record: saved.Record) -> None:
        data = record.data
        if isinstance(data, InvalidRecord):
            raise data
        if record.framing == "end_of_stream":
            if self._current and not self._current.accumulator.finished:
                self._current.accumulator.end()
            self._close(None)
            self._current = None
            return
        if record.framing == "json":
            otlp_json.check_size(data)
            keys = decode(_KEYS, data).keys()
            if not keys or keys & _OTHER_SIGNALS:
                self._known |= bool(keys)
                return
            if not keys & _TRACES:
                self._take_chunk(record.number, data)
                return
        export = read_export(data, record.framing, Origin(), self._readers)
        self._known = True
        for observation in export.batch.observations:
            observation.path = self._name
            if observation.file_key is None:  # A forwarded one keeps its line in its own file.
                observation.line = record.number
        self._batch.observations += export.batch.observations
        for found in export.batch.diagnostics:
            message = f"{found.path}: {found.message}"
            self._skip(Diagnostic(found.code, message, self._name, record.number))

    def _take_chunk(self, line: int, data: bytes) -> None:
        value = decode(otlp_json.ANY, data)
        chunk = read_chunk(value)
        if chunk is None:
            if self._current and "type" in value:
                return  # Content, a ping or an error within a stream.
            raise InvalidRecord("bad_shape", "neither an OTLP export nor a provider's response")
        self._known = True
        stream = self._stream_of(chunk, line)
        if stream is None:
            return
        if stream is self._streams.get(None):
            stream.content = key_of(stream.content, msgspec.json.encode(value, order="sorted"))
        try:
            stream.accumulator.take(chunk)
        except InvalidRecord:
            stream.bad = True
            raise

    def _stream_of(self, chunk: Chunk, line: int) -> _Stream | None:
        """Streams with a proper id may interleave. Others follow one another, under None."""
        name = chunk.id if isinstance(chunk.id, str) else None
        current = self._current
        if name and len(name) >= GLOBAL_ID_LENGTH:
            self._close(None)
            if len(self._streams) >= BATCH_RECORDS and name not in self._streams:
                self._close(next(iter(self._streams)))
            self._current = self._streams.setdefault(name, _Stream(line))
        elif current is None or self._starts_another(current, chunk, name):
            if not (name or chunk.model or chunk.usage):
                return None  # Azure opens a stream with an empty chunk.
            self._close(None)
            self._current = self._streams[None] = _Stream(line)
        return self._current

    @staticmethod
    def _starts_another(current: _Stream, chunk: Chunk, name: str | None) -> bool:
        so_far = current.accumulator.response
        complete = current.accumulator.finished and so_far.counts.total_tokens is not None
        return chunk.opens or bool(name and name != so_far.id) or (complete and not chunk.trails)

    def _close(self, key: str | None) -> None:
        stream = self._streams.pop(key, None)
        if stream is None or stream.bad:
            return
        response = stream.accumulator.response
        if key is None:
            # Its content is all that identifies it, and a file may hold the same one twice.
            self._repeats[stream.content] += 1
            call_key = key_of("response", stream.content, self._repeats[stream.content])
        else:
            call_key = request_key(response.id or key, "")
        observation = Observation(
            "response",
            call_key,
            response.created_ms or self._fallback_ms,
            response.counts,
            response.reported_total,
            request_id=response.id,
            product=self._product,
            model=response.model,
            status=response.status,
            format="response",
            id_kind=None if key is None else RESPONSE_IDS,
        ).seal()
        observation.path, observation.line = self._name, stream.line
        self._batch.observations.append(observation)

    def _skip(self, diagnostic: Diagnostic) -> None:
        self.skipped += 1
        self.first_problem = self.first_problem or diagnostic
        if self.skipped <= MAX_DIAGNOSTICS:
            self._batch.diagnostics.append(diagnostic)
