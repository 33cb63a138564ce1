"""What `doctor` says of each client here: whether its telemetry arrives, and if not, why."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.setup import installed
from buddyledger.app.setup.advice import advice_on
from buddyledger.app.setup.managed import ManagedExport
from buddyledger.app.setup.plans import Plan
from buddyledger.app.setup.status_command import lost_program
from buddyledger.app.sidecar import address
from buddyledger.app.sidecar.tokens import last_local_refusal
from buddyledger.internal.i18n import _, from_english
from buddyledger.internal.text import joined
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, health
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import STATUS_COMMAND, TELEMETRY, Declined

# A file's record of a call can be later than the export's, as when it waits for the call's tools.
_SLACK_SECONDS = 600


class _Diagnosis(NamedTuple):
    """What a client's settings say about its telemetry."""

    remedy: str  # For the case that none arrives.
    is_set_up: bool = False  # As far as can be told: a shell's profile is not read.
    fault: str = ""  # What is wrong now, whatever has arrived before.


def examine_clients(db: Connection, settings: Settings) -> Iterator[Finding]:
    clients = installed.find(settings)
    latest = [health.latest_records(db, client.products[0].name) for client in clients]
    is_running = address.running_url(settings.folder) is not None
    refused = last_local_refusal(settings.folder) or 0
    is_refusing = all(refused > (exported or 0) for exported, _saved in latest)
    for client, (exported, saved) in zip(clients, latest, strict=True):
        try:
            yield from _examine_status_line(settings, client)
            diagnosis = _diagnose(settings, client)
        except UserError as error:
            diagnosis = _Diagnosis(
                joined(
                    from_english(str(error)),
                    _("Then run `buddyledger setup {name}`.").format(name=client.name),
                )
            )
        # A refused export is not read, so it may have been any client's. Once another's has
        # arrived, only a client whose files are ahead of its exports is still suspected.
        is_behind = (saved or 0) > (exported or 0) + _SLACK_SECONDS
        is_suspected = refused > (exported or 0) and (is_refusing or is_behind)
        if is_suspected and (exported or diagnosis.is_set_up) and not diagnosis.fault:
            yield _refusal(client, refused, is_set_up=diagnosis.is_set_up)
        else:
            yield _finding(client, diagnosis, exported, is_behind=is_behind, is_running=is_running)


def _refusal(client: Client, refused: float, *, is_set_up: bool) -> Finding:
    """A refused export. Only a note for a client that is not set up, as nothing would clear it."""
    return Finding(
        "problem" if is_set_up else "note",
        _(
            "{title}: no telemetry has arrived since {time}, when the sidecar refused an "
            "export from this machine for lack of a valid token."
        ).format(title=installed.title(client), time=_clock(refused)),
        _(
            "Give the client's exporter a sending token, or see docs/tokens.md for when "
            "none is needed. This clears when the client's next call arrives."
        ),
    )


def _finding(
    client: Client,
    diagnosis: _Diagnosis,
    exported: float | None,
    *,
    is_behind: bool,
    is_running: bool,
) -> Finding:
    title = installed.title(client)
    if diagnosis.fault:
        return Finding(
            "problem",
            _("{title}: {fault}").format(title=title, fault=diagnosis.fault),
            diagnosis.remedy,
        )
    if exported and not is_behind and is_running:
        message = _("{title}: its telemetry arrives. The last call was at {time}.").format(
            title=title, time=_clock(exported)
        )
        return Finding("ok", message)
    state = _("{title}: no telemetry has arrived.").format(title=title)
    if exported:
        state = _("{title}: no telemetry has arrived since {time}.").format(
            title=title, time=_clock(exported)
        )
    lacking = _(client.needs_telemetry)
    missed = lacking and _("Without it, these are missed: {lacking}.").format(lacking=lacking)
    return Finding("note", joined(state, missed), diagnosis.remedy)


def _diagnose(settings: Settings, client: Client) -> _Diagnosis:
    run = _("Run `buddyledger setup {name}`.").format(name=client.name)
    changes = client.settings_file.changes if client.settings_file else ()
    change = next((change for change in changes if change.name == TELEMETRY), None)
    in_shell = _(
        "Run `buddyledger setup {name}`, and start it from a shell that has the line which "
        "that prints."
    ).format(name=client.name)
    if change is None:
        return _Diagnosis(in_shell, is_set_up=installed.takes_plain_env(client))
    running = address.running_url(settings.folder)
    plan = Plan(settings, client, installed.settings_path(client))
    # Without a sidecar of this folder, only the last `setup` knows where one is expected.
    url = plan.endpoint or running or (*plan.former_urls[-1:], address.usual_url(settings))[0]
    try:
        plan.make(change, url)
    except Declined as reason:
        advice, cause = advice_on(reason, client, plan), from_english(str(reason))
        if isinstance(reason, ManagedExport) and plan.former_urls:
            return _Diagnosis(advice, fault=_("{cause}.").format(cause=cause))
        return _Diagnosis(
            joined(_("Its settings are left alone: {cause}.").format(cause=cause), advice)
        )
    if client.shell_telemetry:  # Its file does not say where it exports to.
        remedy = joined(_(client.caution), in_shell) if plan.differences() else in_shell
        return _Diagnosis(remedy, is_set_up=not plan.differences())
    if not plan.differences():
        is_own, is_named = url == running, url == plan.endpoint
        return _diagnose_destination(client, url, is_own=is_own, is_named=is_named)
    for left in {*plan.former_urls} - {url}:
        if any(str(difference.old).startswith(left) for difference in plan.differences()):
            fault = _("it exports to {left}, but the sidecar is at {url}.").format(
                left=left, url=url
            )
            return _Diagnosis(run, fault=fault)
    return _Diagnosis(run)


def _diagnose_destination(client: Client, url: str, *, is_own: bool, is_named: bool) -> _Diagnosis:
    """`is_named` says that the user chose the URL, so another program is expected there."""
    setup = f"buddyledger setup {client.name}"
    if not (is_own or address.is_taken(url)):
        return _Diagnosis(
            _("Run `buddyledger setup` to start the sidecar, or `{setup} --undo`.").format(
                setup=setup
            ),
            fault=_("it exports to {url}, where nothing listens.").format(url=url),
        )
    if not (is_own or is_named):
        return _Diagnosis(
            _(
                "Stop that program, or run `buddyledger setup --http-port PORT` with a free "
                "port. If it is your Collector or your sidecar in a container, run "
                "`{setup} --endpoint {url}`."
            ).format(setup=setup, url=url),
            fault=_("it exports to {url}, where another program listens.").format(url=url),
        )
    return _Diagnosis(_("It is set up. Start a new session."), is_set_up=True)


def _examine_status_line(settings: Settings, client: Client) -> Iterator[Finding]:
    if client.settings_file:
        plan = Plan(settings, client, installed.settings_path(client))
        if program := lost_program(plan.value(STATUS_COMMAND)):
            message = _("{title}: its status line runs {program}, which is gone.").format(
                title=installed.title(client), program=program
            )
            yield Finding(
                "problem", message, _("Run `buddyledger setup {name}`.").format(name=client.name)
            )


def _clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC).astimezone():%Y-%m-%d %H:%M:%S}"
