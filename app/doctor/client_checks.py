"""What `doctor` says of each client here: whether its telemetry arrives, and if not, why."""

from collections.abc import Iterator
from datetime import UTC, datetime

from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.setup import installed
from buddyledger.app.setup.plans import Plan
from buddyledger.app.sidecar import address
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, health
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import TELEMETRY, Declined, ExportsElsewhere

COLLECTOR = (
    "To feed both, point the client at an OpenTelemetry Collector that sends to that back end and "
    "to the sidecar: see docs/setup.md. Its files are read in any case."
)
# A file's record of a call can be later than the export's, as when it waits for the call's tools.
_SLACK_SECONDS = 600


def examine_clients(db: Connection, settings: Settings) -> Iterator[Finding]:
    for client in installed.find(settings):
        exported, saved = health.latest_records(db, client.products[0].name)
        yield _finding(settings, client, exported, saved)


def _finding(
    settings: Settings, client: Client, exported: float | None, saved: float | None
) -> Finding:
    title = installed.title(client)
    try:
        remedy, moved = _cause(settings, client)
    except UserError as error:
        remedy, moved = f"{error} Then run `buddyledger setup {client.name}`.", False
    if exported is None:
        state = "no telemetry has arrived."
    else:
        when = f"{datetime.fromtimestamp(exported, UTC).astimezone():%Y-%m-%d %H:%M:%S}"
        if not moved and (saved or 0) <= exported + _SLACK_SECONDS:
            return Finding("ok", f"{title}: its telemetry arrives. The last call was at {when}.")
        state = f"no telemetry has arrived since {when}."
    missed = f" Without it, these are missed: {client.needs_telemetry}." * bool(
        client.needs_telemetry
    )
    return Finding("problem" if moved else "note", f"{title}: {state}{missed}", remedy)


def _cause(settings: Settings, client: Client) -> tuple[str, bool]:
    """What to do if nothing arrives, and whether the client exports to where the sidecar was."""
    run = f"Run `buddyledger setup {client.name}`"
    changes = client.settings_file.changes if client.settings_file else ()
    change = next((change for change in changes if change.name == TELEMETRY), None)
    if change is None:
        return f"{run}, and start it from a shell that has the line which that prints.", False
    running = address.running_url(settings.folder)
    plan = Plan(settings, client, installed.settings_path(client))
    # Without a sidecar of this folder, only the last `setup` knows where one is expected.
    url = running or (*plan.former_urls[-1:], address.configured_url(settings))[0]
    try:
        plan.make(change, url)
    except Declined as reason:
        advice = COLLECTOR if isinstance(reason, ExportsElsewhere) else ""
        return f"Its settings are left alone: {reason}. {advice}".strip(), False
    if not plan.differences():
        return "It is set up. Keep the sidecar running, and start a new session.", False
    for left in {*plan.former_urls} - {url}:
        if any(str(difference.old).startswith(left) for difference in plan.differences()):
            return f"It exports to {left}, but the sidecar is at {url}. {run}.", True
    return f"{run}.", False
