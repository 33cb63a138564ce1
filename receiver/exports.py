"""One export's bytes to a batch. HTTP, gRPC and `import` all come through here."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from buddyledger.model import wire
from buddyledger.model.continuity import HEARTBEAT_SPAN, Contact, Stretch
from buddyledger.model.errors import BadDetail, InvalidRecord
from buddyledger.model.fields import read_label
from buddyledger.model.records import Batch, Diagnostic, Observation
from buddyledger.model.signals import Attributes, LogRecord, Signal, Span
from buddyledger.receiver import otlp_json, otlp_protobuf
from buddyledger.sdk.client import Client
from buddyledger.sdk.otlp import place_of

Encoding = Literal["json", "protobuf"]
MAX_DIAGNOSTICS = 100
_SPANS = {"json": otlp_json.decode_spans, "protobuf": otlp_protobuf.decode_spans}
_LOGS = {"json": otlp_json.decode_logs, "protobuf": otlp_protobuf.decode_logs}


class Relay(NamedTuple):
    """A sender that is trusted to name each record's user."""

    user_attribute: str
    own_user: str | None = None  # This sidecar's user, whose records get no `sender`.
    known_users: Collection[str] = ()  # Those who hold a token.


class Origin(NamedTuple):
    """Where an export came from, as far as this side can tell."""

    machine: str | None = None
    user: str | None = None
    sender: str | None = None
    relay: Relay | None = None
    is_named: bool = False  # By the relay. Otherwise `user` is that of the relay's token.

    def named_in(self, attributes: Attributes, *more_names: str) -> "Origin":
        """The origin with the user whom a relay names in these attributes, unless it has one."""
        if self.relay and not self.is_named:
            for name in (self.relay.user_attribute, *more_names):
                if user := (_as_label(attributes.get(name)) or "").strip():
                    return self._named(user, self.relay)
        return self

    def of_record(self, attributes: Attributes) -> "Origin":
        """A record names its user where its resource does not, as clients do with `user.email`.

        Not by `user.id`, which on Claude Code's records is a random id of the installation.
        """
        is_id = not self.relay or self.relay.user_attribute == wire.USER_ATTRIBUTE
        return self if is_id else self.named_in(attributes)

    def _named(self, user: str, relay: Relay) -> "Origin":
        return Origin(None, user, None if user == relay.own_user else user, relay, is_named=True)

    def attribute(self, observation: Observation) -> Observation:
        """A token decides whose the observation is. Only through a relay may it say so itself."""
        own, relay = observation.user_id, self.relay
        if relay and not self.is_named and own and own in relay.known_users:
            return self._named(own, relay).attribute(observation)
        observation.sender, observation.user_id = self.sender, self.user or own
        if not relay or self.sender is None:
            observation.unowned = False
        elif not self.is_named:
            observation.user_id, observation.unowned = own or self.user, True
        elif self.user in relay.known_users:
            observation.unowned = False
        else:
            # A sidecar that names its user makes that user known. A hub passes on its own flag.
            observation.unowned |= not observation.forwarded
        return observation


class Readers(NamedTuple):
    """What is taken from an export."""

    clients: Sequence[Client]
    keep_attributes: Sequence[str] = ()


class Export(msgspec.Struct):
    batch: Batch
    contact: Contact
    items: int = 0  # Spans or log records.
    rejected: int = 0
    first_rejection: Diagnostic | None = None

    def note(self, errors: list[InvalidRecord], place: str) -> None:
        """Record one item's errors. Any but a bad detail counts the item as rejected."""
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
    export = Export(Batch(), Contact({origin.user} if origin.user else set()))
    if signal == "traces":
        _take_spans(export, _SPANS[encoding](body), origin, readers)
    elif signal == "logs":
        _take_logs(export, _LOGS[encoding](body), origin, readers)
    return export


def _take_spans(
    export: Export, spans: Iterable[Span | InvalidRecord], origin: Origin, readers: Readers
) -> None:
    resource: Attributes | None = None
    was_own, owner, stretch = False, origin, None
    for span in spans:
        export.items += 1
        if isinstance(span, InvalidRecord):
            export.note([span], f"span {export.items} of an export")
            continue
        is_own = span.name in (wire.SPAN_NAME, HEARTBEAT_SPAN)
        if span.resource is not resource or is_own != was_own:
            resource, was_own = span.resource, is_own
            owner, stretch = _note_resource(export.contact, resource, origin, is_own)
        errors = []
        for found in _observe_span(
            span, _origin_of_record(export, owner, span.attributes), readers
        ):
            if isinstance(found, InvalidRecord):
                errors.append(found)
                continue
            export.batch.observations.append(found)
            if stretch and stretch.repeat:
                export.contact.repeats[found.call_key] = found.ended_at or found.observed_at
        if errors:
            place = place_of(span) or f"{export.items} of an export"
            export.note(errors, f"span {place}")


def _note_resource(
    contact: Contact, resource: Attributes, origin: Origin, is_sidecar: bool = False
) -> tuple[Origin, Stretch | None]:
    """Note that a resource was heard from. Returns whose it is, and the stretch that it covers."""
    owner = origin.named_in(resource, *[wire.USER_ATTRIBUTE] * is_sidecar)
    user, stretch = owner.user, None
    if is_sidecar and (stretch := Stretch.from_attributes(resource)):
        user = user or _as_label(resource.get(wire.USER_ATTRIBUTE))
        contact.stretches[stretch] = None if stretch.relayed else user
    if user:
        contact.users.add(user)
    return owner, stretch


def _origin_of_record(export: Export, origin: Origin, attributes: Attributes) -> Origin:
    """The origin of one record. A user whom only the record names is noted as a contact too."""
    own = origin.of_record(attributes)
    if own is not origin and own.user:
        export.contact.users.add(own.user)
    return own


def _observe_span(
    span: Span, origin: Origin, readers: Readers
) -> Iterator[Observation | InvalidRecord]:
    try:
        if span.name == wire.SPAN_NAME:
            yield origin.attribute(wire.from_attributes(span.attributes))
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
    resource: Attributes | None = None
    owner = origin
    for record in records:
        export.items += 1
        if isinstance(record, InvalidRecord):
            export.note([record], f"log record {export.items} of an export")
            continue
        client, logs = next((pair for pair in clients if pair[1].owns(record)), (None, None))
        if not (client and logs):
            continue
        if record.resource is not resource:
            resource = record.resource
            owner, _ = _note_resource(export.contact, resource, origin)
        errors = []
        try:
            own = _origin_of_record(export, owner, record.attributes)
            for found in _completed(logs.read(record), client, record.resource, own, readers):
                if isinstance(found, InvalidRecord):
                    errors.append(found)
                else:
                    export.batch.observations.append(found)
        except InvalidRecord as error:
            errors.append(error)
        if errors:
            export.note(errors, f"a log record of {client.name}")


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
    """Add the machine, the user and the kept attributes, which no client's reader knows."""
    observation.format = observation.format or observation.source
    observation.machine = origin.machine
    if origin.sender:
        observation.folder = None  # It stays on its machine.
    kept = {name: value for name in keep if (value := _as_label(resource.get(name)))}
    observation.attributes = msgspec.json.encode(kept).decode() if kept else None
    origin.attribute(observation.seal())


def _as_label(value: object) -> str | None:
    return None if value is None else read_label(str(value))
