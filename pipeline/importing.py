"""Turns a saved file's OTLP exports and providers' responses into batches."""

import io
from collections.abc import Iterator

import msgspec

from buddyledger.internal.i18n import N_, _
from buddyledger.localsources import saved
from buddyledger.localsources.files import MAX_DIAGNOSTICS
from buddyledger.model.errors import BAD_DETAIL, InvalidRecord, UserError
from buddyledger.model.fields import EARLIEST_MS, LATEST_MS
from buddyledger.model.records import RESPONSE_IDS, Batch, Diagnostic, Observation
from buddyledger.model.signals import Signal
from buddyledger.pipeline.ingest import BATCH_RECORDS
from buddyledger.receiver import otlp_json, otlp_protobuf
from buddyledger.receiver.exports import Encoding, Origin, Readers, read_export
from buddyledger.sdk.jsontext import decode
from buddyledger.usage.providers import PROVIDERS, is_stream_event, read_chunk
from buddyledger.usage.providers.anthropic import observe_side_calls
from buddyledger.usage.streams import Found, Streams

_INTERLEAVED = N_("the streams are interleaved, and their last events do not say whose they are")
# A file that shows nothing known in this many records is not read to its end.
_PATIENCE = 1000
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SIGNALS: dict[str, Signal] = {
    "resourceSpans": "traces",
    "resource_spans": "traces",
    "resourceLogs": "logs",
    "resource_logs": "logs",
    "resourceMetrics": "metrics",
    "resource_metrics": "metrics",
}


class Tally(msgspec.Struct):
    count: int = 0
    first: Diagnostic | None = None


class Importer:
    """Reads one file. `fallback_ms` and `model` are for responses without a time or a model."""

    def __init__(
        self,
        name: str,
        fallback_ms: int,
        product: str | None,
        readers: Readers,
        model: str | None = None,
    ) -> None:
        self.name, self._product, self._readers, self._model = name, product, readers, model
        self._fallback_ms = min(max(fallback_ms, EARLIEST_MS), LATEST_MS - 1)
        self._batch = Batch(reread={name: 0})
        self._streams = Streams()
        self._known = False
        self.read = 0  # How many observations the batches so far hold.
        self.skipped, self.bad_details = Tally(), Tally()

    def batches(self, file: io.BufferedReader) -> Iterator[Batch]:
        count = 0
        for count, record in enumerate(saved.records(file), 1):
            try:
                self._take(record)
            except InvalidRecord as error:
                self._note(Diagnostic.of(error, self.name, record.number or None))
            if not self._known and count >= _PATIENCE:
                break
            for found in self._streams.pop(keep=BATCH_RECORDS):
                self._observe(found)
            if len(self._batch) >= BATCH_RECORDS:
                yield self._hand_over()
        if count and not self._known:
            cause = f" ({self.skipped.first.message})" if self.skipped.first else ""
            message = _(
                "{file} is of no known kind{cause}. Accepted are OTLP traces and logs (a JSON "
                "document, JSON lines, or length-prefixed protobuf) and responses of {providers} "
                "(JSON, JSON lines, or server-sent events), in UTF-8, plain or gzipped."
            )
            raise UserError(message.format(file=self.name, cause=cause, providers=_(PROVIDERS)))
        for found in self._streams.pop():
            self._observe(found)
        for line in (tangled := sorted(self._streams.tangled)):
            self._note(Diagnostic("interleaved", _INTERLEAVED, self.name, line))
        yield self._hand_over()
        if tangled:
            message = _(
                "{file}: {n:,} responses, from line {line}, were left out: {cause}. "
                "Save each in a file of its own. The rest was imported."
            )
            raise UserError(
                message.format(
                    file=self.name, n=len(tangled), line=tangled[0], cause=_(_INTERLEAVED)
                )
            )

    def _hand_over(self) -> Batch:
        batch, self._batch = self._batch, Batch()
        self.read += len(batch.observations)
        return batch

    def _take(self, record: saved.Record) -> None:
        data = record.data
        if isinstance(data, InvalidRecord):
            raise data
        if record.framing == "end_of_stream":
            self._streams.end()
            return
        if record.framing == "protobuf":
            self._take_export(record.number, data, "protobuf", otlp_protobuf.signal_of(data))
            return
        otlp_json.check_size(data)
        keys = decode(_KEYS, data).keys()
        signals = dict.fromkeys(signal for key, signal in _SIGNALS.items() if key in keys)
        for signal in signals:
            self._take_export(record.number, data, "json", signal)
        if keys and not signals:
            self._take_chunk(record.number, data)

    def _take_export(self, line: int, data: bytes, encoding: Encoding, signal: Signal) -> None:
        export = read_export(data, encoding, Origin(), self._readers, signal)
        self._known = True
        for observation in export.batch.observations:
            observation.path = self.name
            if observation.file_key is None:  # A forwarded record has its own.
                observation.line = line
        self._batch.observations += export.batch.observations
        for found in export.batch.diagnostics:
            message = f"{found.path}: {found.message}"
            self._note(Diagnostic(found.code, message, self.name, line))

    def _take_chunk(self, line: int, data: bytes) -> None:
        value = decode(otlp_json.ANY, data)
        if chunk := read_chunk(value):
            self._known = True
            self._streams.add(line, chunk, value)
        elif not (self._streams.within_stream and is_stream_event(value)):
            raise InvalidRecord("bad_shape", "neither an OTLP export nor a provider's response")

    def _observe(self, found: Found) -> None:
        response = found.response
        reply = Observation(
            "response",
            found.call_key,
            response.created_ms or self._fallback_ms,
            response.counts,
            response.reported_total,
            response.credits,
            request_id=response.id,
            product=self._product,
            model=response.model or self._model,
            provider=response.provider,
            tier=response.tier,
            region=response.region,
            searches=response.searches,
            status=response.status,
            time_guessed=not response.created_ms,
            line=found.line,
            path=self.name,
            format="response",
            id_kind=RESPONSE_IDS if found.has_long_id else None,
        )
        side_calls = observe_side_calls(reply, response.side_calls)
        self._batch.observations += [observation.seal() for observation in (reply, *side_calls)]
        if response.bad_detail:
            self._note(Diagnostic(BAD_DETAIL, response.bad_detail, self.name, found.line))

    def _note(self, diagnostic: Diagnostic) -> None:
        tally = self.bad_details if diagnostic.code == BAD_DETAIL else self.skipped
        tally.count += 1
        tally.first = tally.first or diagnostic
        if tally.count <= MAX_DIAGNOSTICS:
            self._batch.diagnostics.append(diagnostic)
