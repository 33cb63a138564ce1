"""One export's bytes to a batch. HTTP, gRPC and `import` all come through here."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from buddyledger.receiver import otlp_json, otlp_protobuf
from buddyledger.receiver.reading import place_of
from buddyledger.usage import wire
from buddyledger.usage.client import Client
from buddyledger.usage.errors import BadDetail, InvalidRecord
from buddyledger.usage.fields import read_label
from buddyledger.usage.records import Batch, Diagnostic, Observation
from buddyledger.usage.signals import Attributes, LogRecord, Signal, Span

Encoding = Literal["json", "protobuf"]
MAX_DIAGNOSTICS = 100
_SPANS = {"json": otlp_json.decode_spans, "protobuf": otlp_protobuf.decode_spans}
_LOGS = {"json": otlp_json.decode_logs, "protobuf": otlp_protobuf.decode_logs}


class Origin(NamedTuple):
    """Where an export came from, as far as this side can tell."""

    machine: str | None = None
    user: str | None = None
    sender: str | None = None


class Readers(NamedTuple):
    """What is taken from an export."""

    clients: Sequence[Client]
    keep_attributes: Sequence[str] = ()


class Export(msgspec.Struct):
    batch: Batch
    items: int = 0  # Spans or log records.
    rejected: int = 0
    first_rejection: Diagnostic | None = None

    def note(self, errors: list[InvalidRecord], place: str) -> None:
        """Take what is wrong with one item."""
        room = max(MAX_DIAGNOSTICS - len(self.batch.diagnostics), 0)
        self.batch.diagnostics += [Diagnostic.of(error, place) for error in errors[:room]]
        if cause := next((e for e in errors if not isinstance(e, BadDetail)), None):
            self.rejected += 1
            self.first_rejection = self.first_rejection or Diagnostic.of(cause, place)


def read_export(
    body: bytes, encoding: Encoding, origin: Origin, readers: Readers, signal: Signal = "traces"
) -> Export:
    """Raises InvalidRecord only when the export as a whole cannot be decoded.

    Metrics are not even decoded: they name no call, and repeat the calls of the other signals.
    """
    export = Export(Batch())
    if signal == "traces":
        _take_spans(export, _SPANS[encoding](body), origin, readers)
    elif signal == "logs":
        _take_logs(export, _LOGS[encoding](body), origin, readers)
    return export


def _take_spans(
    export: Export, spans: Iterable[Span | InvalidRecord], origin: Origin, readers: Readers
) -> None:
    for span in spans:
        export.items += 1
        errors = []
        for found in _observe_span(span, origin, readers) if isinstance(span, Span) else [span]:
            if isinstance(found, InvalidRecord):
                errors.append(found)
            else:
                export.batch.observations.append(found)
        if errors:
            place = (isinstance(span, Span) and place_of(span)) or f"{export.items} of an export"
            export.note(errors, f"span {place}")


def _observe_span(
    span: Span, origin: Origin, readers: Readers
) -> Iterator[Observation | InvalidRecord]:
    try:
        if span.name == wire.SPAN_NAME:
            yield _attribute(wire.from_attributes(span.attributes), origin)
            return
        client = next((c for c in readers.clients if c.spans and c.spans.owns(span)), None)
        if client and client.spans:
            yield from _completed(client.spans.read(span), client, span.resource, origin, readers)
    except InvalidRecord as error:
        yield error


def _take_logs(
    export: Export, records: Iterable[LogRecord | InvalidRecord], origin: Origin, readers: Readers
) -> None:
    clients = [(client, client.logs) for client in readers.clients if client.logs]
    # By reader and resource. Equal resources are one, because a Collector may send them apart.
    owned: dict[tuple[int, frozenset[object]], list[LogRecord]] = {}
    resource: Attributes = {}
    resource_key: frozenset[object] = frozenset()
    keys = {resource_key: resource_key}
    for record in records:
        export.items += 1
        if isinstance(record, InvalidRecord):
            export.note([record], f"log record {export.items} of an export")
            continue
        owner = next((n for n, (_, logs) in enumerate(clients) if logs.owns(record)), None)
        if owner is None:
            continue
        if record.resource is not resource:
            resource, resource_key = record.resource, frozenset(record.resource.items())
            resource_key = keys.setdefault(resource_key, resource_key)  # To compare by identity.
        owned.setdefault((owner, resource_key), []).append(record)
    for (owner, _), group in owned.items():
        client, logs = clients[owner]
        place = f"a log record of {client.name}"
        try:
            for found in _completed(logs.read(group), client, group[0].resource, origin, readers):
                if isinstance(found, InvalidRecord):
                    export.note([found], place)
                else:
                    export.batch.observations.append(found)
        except InvalidRecord as error:
            export.note([error], place)


def _completed(
    results: Iterable[Observation | InvalidRecord],
    client: Client,
    resource: Attributes,
    origin: Origin,
    readers: Readers,
) -> Iterator[Observation | InvalidRecord]:
    for found in results:
        if isinstance(found, Observation):
            found.client = client.name
            _complete(found, resource, origin, readers.keep_attributes)
        yield found


def _complete(
    observation: Observation, resource: Attributes, origin: Origin, keep: Sequence[str]
) -> None:
    """Add what no client's reader knows."""
    observation.format = observation.format or observation.source
    observation.machine = origin.machine
    if origin.sender:
        observation.folder = None  # It stays on its machine.
    kept = {name: value for name in keep if (value := _as_label(resource.get(name)))}
    observation.attributes = msgspec.json.encode(kept).decode() if kept else None
    _attribute(observation.seal(), origin)


def _as_label(value: object) -> str | None:
    return None if value is None else read_label(str(value))


def _attribute(observation: Observation, origin: Origin) -> Observation:
    """A token decides whose the observation is, whatever it says itself."""
    observation.sender, observation.user_id = origin.sender, origin.user or observation.user_id
    return observation
