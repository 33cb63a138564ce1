"""What `setup` and `doctor` advise when a client's telemetry is left alone."""

from buddyledger.app.setup.managed import ManagedExport
from buddyledger.app.setup.plans import Plan
from buddyledger.internal.i18n import N_, _
from buddyledger.internal.text import joined
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import Declined, ExportsElsewhere

# Listed only for the catalogs: clients word these in English, and `from_english` finds them.
_CLIENTS_PHRASES = (
    N_("the variable {name}"),
    N_("the variable {name} would override the file, so unset it"),
    N_("the default endpoint, localhost:4317,"),
)


def advice_on(reason: Declined, client: Client, plan: Plan | None = None) -> str:
    if not isinstance(reason, ExportsElsewhere):
        return ""
    if isinstance(reason, ManagedExport):
        advice = _(
            "To feed both, ask your administrator to point the client at an OpenTelemetry "
            "Collector that sends to that back end and to the sidecar: see docs/setup.md."
        )
    else:
        advice = _(
            "To feed both, point the client at an OpenTelemetry Collector that sends to "
            "that back end and to the sidecar: see docs/setup.md."
        )
    undo = ""
    if isinstance(reason, ManagedExport) and plan and plan.former_urls:
        undo = _(
            "What `setup` wrote earlier interferes with that, so run `buddyledger setup "
            "{name} --undo`."
        ).format(name=client.name)
    return joined(undo, advice, _("Its files are read in any case."))
