import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import click

from buddyledger.app.cli import options
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.client_checks import COLLECTOR
from buddyledger.app.setup import installed, journal
from buddyledger.app.setup.documents import ABSENT
from buddyledger.app.setup.plans import Plan
from buddyledger.app.setup.shells import current_shell, profile_of
from buddyledger.app.setup.status_command import WITHOUT_PATH
from buddyledger.app.sidecar import address
from buddyledger.app.sidecar.tokens import Tokens
from buddyledger.internal.addresses import is_loopback
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import Change, Declined, ExportsElsewhere, HasOwn, Situation

_Consent = Callable[[str], bool]
_INDENT = "  "


@click.command("setup")
@options.with_settings("http_port")
@click.argument("names", metavar="[CLIENT]...", nargs=-1)
@click.option("--print", "only_print", is_flag=True, help="Show the changes and make none.")
@click.option("--undo", is_flag=True, help="Take back what this command has changed.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--endpoint", metavar="URL", help="The address of a sidecar in a local container.")
def command(
    settings: Settings,
    names: tuple[str, ...],
    only_print: bool,
    undo: bool,
    yes: bool,
    endpoint: str | None,
) -> None:
    """Make your coding agents send telemetry to the sidecar.

    Their prompt logging is switched off. It also offers the status line. It shows each change and
    asks first, and never replaces a status line or an exporter that points elsewhere.

    \b
    Examples: buddyledger setup
              buddyledger setup codex --undo
    """

    def consent(question: str) -> bool:
        return not only_print and (yes or _ask(question))

    named = list({client.name: client for client in map(installed.named, names)}.values())
    if undo:
        sys.exit(not _undo(settings, named, consent))
    sys.exit(not _set_up(settings, named, endpoint, consent))


def _set_up(
    settings: Settings, named: list[Client], endpoint: str | None, consent: _Consent
) -> bool:
    url = options.export_url(settings, endpoint)
    if endpoint and not is_loopback(urlsplit(url).hostname or ""):
        raise UserError(
            "The clients' exports hold command lines and tool arguments, so they stay on this "
            "machine. Run a sidecar here, and let it forward to the hub."
        )
    clients, done = named or installed.find(settings), True
    if not clients:
        known = ", ".join(str(client.name) for client in installed.exporting_clients())
        say(f"No coding agent was found. To set one up anyway, name it: {known}.")
        return True
    for client in clients:
        changes = client.settings_file.changes if client.settings_file else ()
        steps = [partial(_offer, settings, client, change, url, consent) for change in changes]
        if client.shell_telemetry:
            steps.insert(0, partial(_offer_line, settings, client, url, endpoint and url))
        for step in steps:
            try:
                step()
            except Declined as reason:
                advice = COLLECTOR if isinstance(reason, ExportsElsewhere) else ""
                say(f"Left alone: {reason}. {advice}", _INDENT)
                # Only a client that was asked for is a failure.
                done = done and (isinstance(reason, HasOwn) or not named)
            except (UserError, OSError) as error:
                done = _fail(error)
                click.echo()
                break  # Nothing else is written to a file that has a fault.
            click.echo()
    if endpoint:
        return done
    if not address.running_url(settings.folder):
        say(
            f"No sidecar runs at {url} yet. Start it with `buddyledger serve`, or keep it running "
            "with `buddyledger service install`."
        )
    if Tokens(settings.folder).guard("send"):
        say("The sidecar asks senders for a token. Give each client one: see docs/setup.md.")
    return done


def _offer(settings: Settings, client: Client, change: Change, url: str, consent: _Consent) -> None:
    path = installed.settings_path(client)
    _heading(client, path)
    plan = Plan(settings, client, path)
    plan.make(change, url)
    if not _show(plan):
        say(f"Its {change.name} is set up already.", _INDENT)
    elif consent(change.question):
        plan.write()
        say("Written. It applies to sessions that start from now on.", _INDENT)


def _offer_line(settings: Settings, client: Client, url: str, endpoint: str | None) -> None:
    assert client.shell_telemetry
    _heading(client, None)
    if os.environ.get(client.shell_telemetry.switch) == "1":
        situation = Situation({}, os.environ, url, settings.grpc_port)
        for name in client.shell_telemetry.variables(url, True):
            if name.endswith("_ENDPOINT"):
                situation.refuse_elsewhere(f"the variable {name}", os.environ.get(name))
    _profile_line("It heeds only its environment. Add this line to", endpoint)


def _undo(settings: Settings, named: list[Client], consent: _Consent) -> bool:
    """Goes by the journal, because a variable may have named another folder at the time."""
    records, done = journal.read(settings.folder), True
    clients = named or installed.exporting_clients()
    files = [(c, Path(path)) for c in clients for path, r in records.items() if r.client == c.name]
    for client, path in files:
        _heading(client, path)
        try:
            plan = Plan(settings, client, path)
            for keys in plan.unmake():
                say(f"{'.'.join(keys)} stays, because it was changed since.", _INDENT)
            if not _show(plan):
                say("Nothing is left to take back.", _INDENT)
            if consent("Take this back?"):
                plan.write_undone()
                say("Undone.", _INDENT)
        except (UserError, OSError) as error:
            done = _fail(error)
        click.echo()
    for client in named or installed.find(settings):
        if client.shell_telemetry:
            _heading(client, None)
            _profile_line("If you added it, remove this line from", None)
    if not files:
        say(f"{settings.folder} has no record of a change to undo.")
    return done


def _profile_line(instruction: str, endpoint: str | None) -> None:
    # An activated environment is on PATH in this shell only.
    on_path = shutil.which("buddyledger") and "VIRTUAL_ENV" not in os.environ
    program = ["buddyledger"] if on_path else WITHOUT_PATH
    env = [*program, "env", *(["--endpoint", endpoint] if endpoint else [])]
    profile, line = profile_of(current_shell(), env)
    say(f"{instruction} {profile}:", _INDENT)
    click.echo(f"{_INDENT * 2}{line}")


def _heading(client: Client, path: Path | None) -> None:
    where = f": {text(path)}" if path else ""
    click.echo(click.style(installed.title(client), bold=True) + where)


def _show(plan: Plan) -> bool:
    """Only the values that change are shown: the lines around them may hold an API key."""
    differences = plan.differences()
    for keys, old, new in differences:
        for sign, value, colour in (("-", old, "red"), ("+", new, "green")):
            if value is not ABSENT:
                shown = json.dumps(value, ensure_ascii=False, default=str)
                click.secho(text(f"{_INDENT}{sign} {'.'.join(keys)} = {shown}"), fg=colour)
    return bool(differences)


def _ask(question: str) -> bool:
    try:
        return click.confirm(_INDENT + question)
    except click.Abort:
        if not sys.stdin.isatty():
            click.echo("\nNo answer was given. In a script, use --yes.", err=True)
        raise


def _fail(error: Exception) -> bool:
    click.echo(f"{_INDENT}Left alone: {text(error)}", err=True)
    return False
