"""Checks the settings for forwarding, and makes the forwarder from them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from buddyledger.app.config.settings import OWN_MODEL_PREFIXES, Settings, check_user_name
from buddyledger.app.sidecar import ports
from buddyledger.app.sidecar.shared_ledger import SharedLedger
from buddyledger.dedupe import reconcile
from buddyledger.exporter.otlp.destination import Destination, read_destination, refuse_loop
from buddyledger.exporter.otlp.queues import Route
from buddyledger.internal.i18n import _
from buddyledger.internal.text import joined
from buddyledger.model.errors import UserError
from buddyledger.model.keys import key_of, lookup_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call
from buddyledger.model.wire import MAX_ATTRIBUTES_TEXT
from buddyledger.store.ledger import Ledger
from buddyledger.store.machine import machine_id
from buddyledger.store.search.working_set import WorkingSet

if TYPE_CHECKING:
    from buddyledger.exporter.otlp.forwarder import Forwarder

# The rest is left for an observation's own attributes.
_MAX_ADDED_TEXT = MAX_ATTRIBUTES_TEXT // 2


def create(current: Callable[[], Settings], shared: SharedLedger) -> "Forwarder | None":
    """What is withheld follows the `current` settings. The rest is fixed at the start."""
    settings = current()
    destination = destination_of(settings)
    if destination is None:
        return None
    from buddyledger.exporter.otlp.forwarder import Forwarder
    from buddyledger.exporter.otlp.spans import OutgoingLabels

    labels = OutgoingLabels(settings.user or None, settings.attributes, settings.user_attributes)
    route, machine = Route(settings.forward_mode, destination.url), machine_id(settings.folder)
    return Forwarder(
        destination, route, machine, labels, shared.use, lambda: current().withheld, restrict
    )


def fixed_at_start(settings: Settings) -> dict[str, str]:
    """A hash of each setting that a running forwarder does not follow."""
    names = ("forward", "forward_protocol", "forward_mode", "forward_token", "forward_ca")
    return {name: key_of(getattr(settings, name)) for name in (*names, "user", "attributes")}


def route_of(settings: Settings) -> Route | None:
    destination = destination_of(settings)
    return Route(settings.forward_mode, destination.url) if destination else None


def restrict(ledger: Ledger, calls: list[Call], policy: Policy) -> list[Call]:
    """A withheld call that a gateway reported too goes as the gateway alone reported it."""
    withheld = [call for call in calls if call.product in policy.excluded_products]
    joined = [call for call in withheld if call.match != "single"]
    keys = {lookup_of(key) for call in joined for key in (call.call_key, *call.partners)}
    working = WorkingSet(ledger)
    working.load(keys)
    others = reconcile(working.observations, policy._replace(model_prefixes=OWN_MODEL_PREFIXES))
    return [
        *(call for call in calls if call.product not in policy.excluded_products),
        *(call for call in others if call.counted and lookup_of(call.call_key) in keys),
    ]


def destination_of(settings: Settings) -> Destination | None:
    """Raises UserError for settings with which forwarding would be unsafe or could never work."""
    if not settings.forward:
        return None
    if settings.forward_protocol == "grpc" and not ports.has_grpc():
        raise UserError(joined(_(ports.NO_GRPC), _('Set forward_protocol to "http".')))
    destination = read_destination(
        "forward",
        settings.forward,
        settings.forward_protocol,
        settings.forward_token,
        settings.forward_ca,
    )
    refuse_loop("forward", destination, ports.addresses(settings).values())
    if settings.user:
        check_user_name(settings.user)
    if len(msgspec.json.encode(settings.attributes)) > _MAX_ADDED_TEXT:
        raise UserError(
            _("attributes may take up {max_added_text:,} bytes in all.").format(
                max_added_text=_MAX_ADDED_TEXT
            )
        )
    return destination
