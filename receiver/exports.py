"""One export's bytes to a batch. HTTP, gRPC and `import` all come through here."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from buddyledger.clients.codebuddy import spans as codebuddy
from buddyledger.clients.genai import spans as genai
from buddyledger.receiver import otlp_json, otlp_protobuf
from buddyledger.receiver.reading import place_of
from buddyledger.receiver.span import Span
from buddyledger.usage import wire
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.fields import read_label
from buddyledger.usage.records import Batch, Diagnostic, Observation

Encoding = Literal["json", "protobuf"]
MAX_DIAGNOSTICS = 100
_DECODERS = {"json": otlp_json.decode_spans, "protobuf": otlp_protobuf.decode_spans}


class Origin(NamedTuple):
    """Where an export came from, as far as this side can tell."""

    machine: str | None = None
    user: str | None = None
    sender: str | None = None


class Export(msgspec.Struct):
    batch: Batch
    spans: int = 0
    rejected: int = 0


def read_export(
    body: bytes, encoding: Encoding, origin: Origin, keep_attributes: Sequence[str]
) -> Export:
    """Raises InvalidRecord only when the export as a whole cannot be decoded."""
    export = Export(Batch())
    diagnostics = export.batch.diagnostics
    for span in _DECODERS[encoding](body):
        export.spans += 1
        errors = [span] if isinstance(span, InvalidRecord) else []
        if isinstance(span, Span):
            for found in _observe(span, origin, keep_attributes):
                if isinstance(found, InvalidRecord):
                    errors.append(found)
                else:
                    export.batch.observations.append(found)
        if errors:
            export.rejected += 1
            place = (isinstance(span, Span) and place_of(span)) or f"{export.spans} of an export"
            room = max(MAX_DIAGNOSTICS - len(diagnostics), 0)
            diagnostics += [Diagnostic.of(error, f"span {place}") for error in errors[:room]]
    return export


def _observe(
    span: Span, origin: Origin, keep_attributes: Sequence[str]
) -> Iterator[Observation | InvalidRecord]:
    try:
        if span.name == wire.SPAN_NAME:
            yield _attribute(wire.from_attributes(span.attributes), origin)
            return
        for found in _read(span):
            if isinstance(found, Observation):
                found.machine = origin.machine
                kept = {n: v for n in keep_attributes if (v := _as_label(span.resource.get(n)))}
                found.attributes = msgspec.json.encode(kept).decode() if kept else None
                _attribute(found.seal(), origin)
            yield found
    except InvalidRecord as error:
        yield error


def _read(span: Span) -> Iterator[Observation | InvalidRecord]:
    if span.name.startswith(codebuddy.PREFIX):
        yield from codebuddy.observe(span)
    # In agentlens mode the client's other spans carry GenAI names too, but are never a call.
    elif span.attributes and "extVersion" not in span.resource and (found := genai.observe(span)):
        yield found


def _as_label(value: object) -> str | None:
    return None if value is None else read_label(str(value))


def _attribute(observation: Observation, origin: Origin) -> Observation:
    """A token decides whose the observation is, whatever it says itself."""
    observation.sender, observation.user_id = origin.sender, origin.user or observation.user_id
    return observation
