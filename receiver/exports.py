"""One export's bytes to a batch. HTTP, gRPC and `import` all come through here."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from buddyledger.receiver import otlp_json, otlp_protobuf
from buddyledger.receiver.reading import place_of
from buddyledger.usage import wire
from buddyledger.usage.client import Client
from buddyledger.usage.errors import BadDetail, InvalidRecord
from buddyledger.usage.fields import read_label
from buddyledger.usage.records import Batch, Diagnostic, Observation
from buddyledger.usage.signals import Attributes, Span

Encoding = Literal["json", "protobuf"]
MAX_DIAGNOSTICS = 100
_DECODERS = {"json": otlp_json.decode_spans, "protobuf": otlp_protobuf.decode_spans}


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
    spans: int = 0
    rejected: int = 0
    first_rejection: Diagnostic | None = None


def read_export(body: bytes, encoding: Encoding, origin: Origin, readers: Readers) -> Export:
    """Raises InvalidRecord only when the export as a whole cannot be decoded."""
    export = Export(Batch())
    diagnostics = export.batch.diagnostics
    for span in _DECODERS[encoding](body):
        export.spans += 1
        errors = [span] if isinstance(span, InvalidRecord) else []
        if isinstance(span, Span):
            for found in _observe(span, origin, readers):
                if isinstance(found, InvalidRecord):
                    errors.append(found)
                else:
                    export.batch.observations.append(found)
        if errors:
            place = (isinstance(span, Span) and place_of(span)) or f"{export.spans} of an export"
            room = max(MAX_DIAGNOSTICS - len(diagnostics), 0)
            diagnostics += [Diagnostic.of(error, f"span {place}") for error in errors[:room]]
            if cause := next((e for e in errors if not isinstance(e, BadDetail)), None):
                export.rejected += 1
                export.first_rejection = export.first_rejection or Diagnostic.of(
                    cause, f"span {place}"
                )
    return export


def _observe(span: Span, origin: Origin, readers: Readers) -> Iterator[Observation | InvalidRecord]:
    try:
        if span.name == wire.SPAN_NAME:
            yield _attribute(wire.from_attributes(span.attributes), origin)
            return
        client = next((c for c in readers.clients if c.spans and c.spans.owns(span)), None)
        for found in client.spans.read(span) if client and client.spans else ():
            if isinstance(found, Observation):
                found.client = client and client.name
                _complete(found, span.resource, origin, readers.keep_attributes)
            yield found
    except InvalidRecord as error:
        yield error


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
