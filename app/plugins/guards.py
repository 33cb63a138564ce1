"""Keeps a plugin's exceptions and malformed observations from reaching the store or a command.

The scan itself catches what a format's functions raise, because it does so for every client.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

import msgspec

from buddyledger.model.counts import contradiction, read_count, read_credits
from buddyledger.model.errors import ClientFault, InvalidRecord, UserError
from buddyledger.model.fields import MAX_LABEL, read_label, read_time
from buddyledger.model.keys import is_key
from buddyledger.model.records import LOCAL_FIELDS, Observation
from buddyledger.sdk.client import Client, LogReader, Names, Reader, Reading, SpanReader
from buddyledger.sdk.setup import Declined

log = logging.getLogger(__name__)
T = TypeVar("T")
_Results = Iterable[Observation | InvalidRecord]
_TIMES = ("observed_at", "started_at", "ended_at")


def guarded(client: Client) -> Client:
    name, products = str(client.name), tuple(product.name for product in client.products)
    check = partial(check_observation, name, products)

    def safe(function: Callable[..., T]) -> Callable[..., T]:
        return partial(_with_user_errors, name, function)

    def telemetry(reader: SpanReader | LogReader) -> tuple[Any, Any]:
        return partial(_owns, name, reader.owns), partial(_read, name, check, reader.read)

    file, shell = client.settings_file, client.shell_telemetry
    if file:
        changes = tuple(change._replace(values=safe(change.values)) for change in file.changes)
        file = file._replace(changes=changes, managed=safe(file.managed))
    return client._replace(
        roots=tuple(
            kind._replace(
                check=kind.check and safe(kind.check),
                survey=kind.survey and safe(partial(_listed, kind.survey)),
            )
            for kind in client.roots
        ),
        formats=tuple(
            form._replace(
                reader=partial(_reader, check, form.reader),
                session=form.session and partial(_session, form.session),
            )
            for form in client.formats
        ),
        spans=client.spans and SpanReader(*telemetry(client.spans)),
        logs=client.logs and LogReader(*telemetry(client.logs)),
        settings_file=file,
        shell_telemetry=shell and shell._replace(variables=safe(shell.variables)),
    )


def check_observation(client: str, products: tuple[str, ...], found: Observation) -> Observation:
    """The observation, under the first product if it names none. Raises InvalidRecord."""
    try:
        # Building a record checks no types, but decoding one does.
        checked = msgspec.msgpack.decode(msgspec.msgpack.encode(found), type=Observation)
        _check_values(checked)
        checked.product = checked.product or products[0]
        if checked.product not in products:  # It could be neither switched off nor withheld.
            raise InvalidRecord("bad_shape", "its product is none of the client's")
    except InvalidRecord as error:
        cause = str(error)
    except (msgspec.MsgspecError, TypeError, OverflowError, UnicodeError):
        cause = "a field has the wrong type"
    else:
        return checked
    raise InvalidRecord("bad_observation", f"{client} made a bad observation: {cause}")


def _check_values(found: Observation) -> None:
    if not (is_key(found.call_key) and is_key(found.family or found.call_key)):
        raise InvalidRecord("bad_id", "its keys must come from key_of or request_key")
    values = msgspec.structs.asdict(found) | msgspec.structs.asdict(found.counts)
    for name, value in values.items():
        if name in _TIMES and value is not None:
            read_time(value, name)
        elif type(value) is int:
            read_count(value, name)
        elif type(value) is str and len(value) > MAX_LABEL and name not in LOCAL_FIELDS:
            raise InvalidRecord("too_large", f"{name} is longer than read_label allows")
    read_credits(found.credits)
    msgspec.json.decode(found.tools or "[]", type=list[str])
    msgspec.json.decode(found.attributes or "{}", type=dict[str, str])
    if cause := contradiction(found.counts):
        raise InvalidRecord("contradiction", cause)


class _CheckedReading:
    def __init__(self, reading: Reading, check: Callable[[Observation], Observation]) -> None:
        self._reading, self._check = reading, check

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reading, name)

    def keep(self, observation: Observation) -> None:
        try:
            self._reading.keep(self._check(observation))
        except InvalidRecord as error:
            self._reading.skip(error)


def _reader(
    check: Callable[[Observation], Observation],
    reader: Callable[[Any, Any], Reader],
    reading: Reading,
    state: object,
) -> Reader:
    return reader(_CheckedReading(reading, check), state)


def _session(session: Callable[[str, Names], str | None], path: str, names: Names) -> str | None:
    """Knowing a file's session only saves time, so after a failure the file is read without it."""
    with suppress(Exception):
        return read_label(session(path, names))
    return None


def _owns(client: str, owns: Callable[[T], bool], record: T) -> bool:
    """Every program's records pass here, so a failure must leave them to the other readers."""
    try:
        return owns(record)
    except Exception as error:
        _warn_once(str(ClientFault(client, error)))
        return False


@cache
def _warn_once(message: str) -> None:
    log.warning("While telemetry was sorted, %s.", message)


def _read(
    client: str,
    check: Callable[[Observation], Observation],
    read: Callable[[T], _Results],
    record: T,
) -> Iterator[Observation | InvalidRecord]:
    try:
        for found in read(record):
            yield found if isinstance(found, InvalidRecord) else check(found)
    except InvalidRecord:
        raise
    except Exception as error:
        raise ClientFault(client, error) from None


def _listed(function: Callable[[str], Iterable[T]], argument: str) -> list[T]:
    return list(function(argument))


def _with_user_errors(client: str, function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except (UserError, Declined):
        raise
    except Exception as error:
        raise UserError(f"In a plugin, {ClientFault(client, error)}.") from None
