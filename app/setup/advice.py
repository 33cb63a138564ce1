"""What `setup` and `doctor` advise when a client's telemetry is left alone."""

from buddyledger.app.setup.managed import ManagedExport
from buddyledger.app.setup.plans import Plan
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import Declined, ExportsElsewhere

_COLLECTOR = (
    "an OpenTelemetry Collector that sends to that back end and to the sidecar: see docs/setup.md. "
    "Its files are read in any case."
)


def advice_on(reason: Declined, client: Client, plan: Plan | None = None) -> str:
    if not isinstance(reason, ManagedExport):
        is_elsewhere = isinstance(reason, ExportsElsewhere)
        return f"To feed both, point the client at {_COLLECTOR}" if is_elsewhere else ""
    advice = f"To feed both, ask your administrator to point the client at {_COLLECTOR}"
    if plan and plan.former_urls:
        undo = f"`buddyledger setup {client.name} --undo`"
        return f"What `setup` wrote earlier interferes with that, so run {undo}. {advice}"
    return advice
