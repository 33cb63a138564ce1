import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import click

from buddyledger.app.cli import options
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.service.managers import MANAGERS, NATIVE
from buddyledger.app.setup import installed
from buddyledger.app.setup.advice import advice_on
from buddyledger.app.setup.documents import ABSENT
from buddyledger.app.setup.plans import Plan, files_to_undo
from buddyledger.app.setup.probe import check_takes_exports
from buddyledger.app.setup.shells import current_shell, profile_of
from buddyledger.app.setup.status_command import WITHOUT_PATH
from buddyledger.app.sidecar import address
from buddyledger.internal.addresses import is_loopback
from buddyledger.internal.i18n import _, from_english
from buddyledger.internal.text import joined, text
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import TELEMETRY, Change, Declined, HasOwn, Situation

Consent = Callable[[str], bool]  # Given a question.
_INDENT = "  "


@click.command("setup")
@options.with_settings("http_port", "grpc_port")
@click.argument("names", metavar="[CLIENT]...", nargs=-1)
@click.option("--print", "only_print", is_flag=True, help="Show the changes and make none.")
@click.option("--undo", is_flag=True, help="Take back the changes to the clients' settings.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option(
    "--endpoint", metavar="URL", help="Use this local Collector or sidecar in a container."
)
def command(
    settings: Settings,
    names: tuple[str, ...],
    only_print: bool,
    undo: bool,
    yes: bool,
    endpoint: str | None,
) -> None:
    """Start the sidecar and point your coding agents at it.

    It offers to install the service, checks that the sidecar answers, and then offers each client's
    telemetry, with prompt logging off, and the status line. It shows each change and asks first. It
    never replaces your status line, or an exporter that you or an administrator have set.
    OpenCode's telemetry always holds prompts, so it is set up only if you name it.

    \b
    Example: buddyledger setup
             buddyledger setup codex --undo
    """

    def consent(question: str) -> bool:
        return not only_print and (yes or _ask(question))

    named = list({client.name: client for client in map(installed.named, names)}.values())
    if undo:
        sys.exit(not _undo(settings, named, consent))
    endpoint = endpoint and _local_endpoint(settings, endpoint)
    clients = named or installed.find(settings)
    if not clients:
        known = ", ".join(str(client.name) for client in installed.exporting_clients())
        say(
            _("No coding agent was found. To set one up anyway, name it: {known}.").format(
                known=known
            )
        )
        return
    click.secho(_("The sidecar"), bold=True)
    url, succeeded = None, True
    try:
        url = _provide_sidecar(settings, endpoint, consent, only_print=only_print)
    except (UserError, OSError) as error:
        say(from_english(str(error)), _INDENT)
        succeeded = False
    if not url:
        say(
            _(
                "No telemetry is switched on, because some clients run slower while nothing "
                "takes it. Their files are read in any case. Run this again once a sidecar "
                "answers, such as one that `buddyledger serve` starts."
            ),
            _INDENT,
        )
    click.echo()
    for client in clients:
        if client.caution and not named:
            _print_heading(client, None)
            say(_("Left alone. {caution}").format(caution=_(client.caution)), _INDENT)
            accept = _("Its files are read in any case. To accept that, run `{command}`.")
            say(accept.format(command=f"buddyledger setup {client.name}"), _INDENT)
            click.echo()
            continue
        try:
            is_complete = _set_up(settings, client, url, endpoint, consent)
        except (UserError, OSError) as error:
            _print_failure(error)
            succeeded = False
        else:
            # A client that was only found, and not asked for, may be left alone.
            succeeded &= is_complete or not named
    if url and not only_print:
        say(
            _(
                "After a client's next call, `buddyledger doctor` says whether its telemetry "
                "arrives."
            )
        )
    sys.exit(not succeeded)


def _local_endpoint(settings: Settings, endpoint: str) -> str:
    url = options.export_url(settings, endpoint)
    if not is_loopback(urlsplit(url).hostname or ""):
        raise UserError(
            _(
                "The clients' exports hold command lines and tool arguments, so they stay "
                "on this machine. Run a sidecar here, and let it forward to the hub."
            )
        )
    return url


def _provide_sidecar(
    settings: Settings, endpoint: str | None, consent: Consent, *, only_print: bool
) -> str | None:
    """The URL to point the clients at, or None if no sidecar runs and the user wants no service."""
    from buddyledger.app.service import installing

    if endpoint:
        if not only_print:
            check_takes_exports(endpoint, "logs")  # A Collector may have no other pipeline.
        say(_("The clients are to export to {endpoint}.").format(endpoint=endpoint), _INDENT)
        return endpoint
    manager = MANAGERS[NATIVE](settings.folder)
    flags = click.get_current_context().meta["flags"]
    url, configured = address.running_url(settings.folder), address.configured_url(settings)
    if url and url != configured and flags.keys() & {"host", "http_port"}:
        raise UserError(
            _("It runs at {url}. To move it, use `buddyledger service install`.").format(url=url)
        )
    if not url:
        installing.refuse_obstacles(settings, manager)
        offer = _(
            "None is running. A service of your own user can keep it running at "
            "{configured}, now and after every login."
        ).format(configured=configured)
        is_new = manager.state() == "absent"
        effect = _("That writes {path}.") if is_new else _("That replaces the service in {path}.")
        say(joined(offer, effect.format(path=manager.path)), _INDENT)
        if settings.forward and not only_print:
            from buddyledger.app.cli.forwarding_notice import announce_forwarding

            announce_forwarding(settings)
        if not consent(_("Install the service?")):
            return configured if only_print else None
        url = installing.install(settings, flags, manager)
    # The sidecar drops metrics, so this check does not count as a client's export.
    check_takes_exports(url, "metrics")
    say(_("It answers at {url}, which is also its page.").format(url=url), _INDENT)
    if manager.state() != "running":
        say(
            _(
                "It is not run by the service. Some clients take seconds longer while it is "
                "stopped, so keep it running, or stop it and run `buddyledger service "
                "install`."
            ),
            _INDENT,
        )
    return url


def _set_up(
    settings: Settings, client: Client, url: str | None, endpoint: str | None, consent: Consent
) -> bool:
    """Offer each of a client's changes. Returns whether none had to be left out."""
    path = installed.settings_path(client) if client.settings_file else None
    _print_heading(client, path)
    if client.caution:
        say(_(client.caution), _INDENT)
    is_complete = url is not None
    if client.shell_telemetry and url:
        try:
            _offer_profile_line(settings, client, url, endpoint)
        except Declined as reason:
            say(joined(_left_alone(reason), advice_on(reason, client)), _INDENT)
            is_complete = False
    for change in client.settings_file.changes if client.settings_file else ():
        assert path
        if change.name == TELEMETRY and url and not is_complete:
            continue  # The variables were declined, and the setting needs them.
        plan = Plan(settings, client, path)
        if change.name == TELEMETRY and not url:
            say(_("Its telemetry is left as it is."), _INDENT)
            for former in plan.former_urls[-1:]:
                undo = f"`buddyledger setup {client.name} --undo`"
                say(
                    _("It was pointed at {former} earlier. To end that, run {undo}.").format(
                        former=former, undo=undo
                    ),
                    _INDENT,
                )
            continue
        try:
            plan.make(change, url or "")
        except Declined as reason:
            say(joined(_left_alone(reason), advice_on(reason, client, plan)), _INDENT)
            is_complete &= isinstance(reason, HasOwn)
        else:
            _offer(plan, change, endpoint, consent)
    click.echo()
    return is_complete


def _left_alone(reason: Declined) -> str:
    return _("Left alone: {reason}.").format(reason=from_english(str(reason)))


def _offer(plan: Plan, change: Change, endpoint: str | None, consent: Consent) -> None:
    is_new_endpoint = change.name == TELEMETRY and endpoint != plan.endpoint
    if is_new_endpoint:
        plan.endpoint = endpoint
    if _show(plan):
        if consent(_(change.question)):
            plan.write()
            say(_("Written. It applies to sessions that start from now on."), _INDENT)
        return
    say(_("Its {change} is set up already.").format(change=_(change.name)), _INDENT)
    if is_new_endpoint and consent(_("Have `doctor` expect it at this address?")):
        plan.write()


def _offer_profile_line(settings: Settings, client: Client, url: str, endpoint: str | None) -> None:
    assert client.shell_telemetry
    if os.environ.get(client.shell_telemetry.switch, "") not in ("", "0"):
        situation = Situation({}, os.environ, url, settings.grpc_port)
        for name in client.shell_telemetry.variables(url, False):
            if name.endswith("_ENDPOINT"):
                situation.refuse_elsewhere(f"the variable {name}", os.environ.get(name))
    _print_profile_line(client, _("For its telemetry, add this line to {profile}:"), endpoint)


def _undo(settings: Settings, named: list[Client], consent: Consent) -> bool:
    files = files_to_undo(settings, named or installed.exporting_clients())
    if not files:
        say(_("The clients' settings hold nothing that `setup` wrote."))
    return undo_files(settings, files, named or installed.find(settings), consent)


def undo_files(
    settings: Settings, files: list[tuple[Client, Path]], clients: list[Client], consent: Consent
) -> bool:
    """Offer to undo each file, and name the profile's line for those `clients` that have one."""
    succeeded = True
    for client, path in files:
        _print_heading(client, path)
        try:
            plan = Plan(settings, client, path)
            if plan.adopt_unrecorded():
                say(_("This is what `setup` writes, though it has no record of it."), _INDENT)
            for key in map(".".join, plan.unmake()):
                say(_("{key} stays, because it was changed since.").format(key=key), _INDENT)
            if not _show(plan):
                say(_("Nothing is left to take back."), _INDENT)
            if consent(_("Take this back?")):
                plan.write_undone()
                say(_("Undone."), _INDENT)
            click.echo()
        except (UserError, OSError) as error:
            _print_failure(error)
            succeeded = False
    for client in clients:
        if client.shell_telemetry:
            _print_heading(client, None)
            _print_profile_line(
                client, _("If you added it, remove this line from {profile}:"), None
            )
    return succeeded


def _print_profile_line(client: Client, instruction: str, endpoint: str | None) -> None:
    # An activated environment is on PATH in this shell only.
    on_path = shutil.which("buddyledger") and "VIRTUAL_ENV" not in os.environ
    program = ["buddyledger"] if on_path else WITHOUT_PATH
    name = [] if installed.takes_plain_env(client) else [str(client.name)]
    env = [*program, "env", *name, *(["--endpoint", endpoint] if endpoint else [])]
    profile, line = profile_of(current_shell(), env)
    say(instruction.format(profile=profile), _INDENT)
    click.echo(f"{_INDENT * 2}{line}")


def _print_heading(client: Client, path: Path | None) -> None:
    where = f": {text(path)}" if path else ""
    click.echo(click.style(installed.title(client), bold=True) + where)


def _show(plan: Plan) -> bool:
    """Print only the values that change: the lines around them may hold an API key."""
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
            click.echo("\n" + _("No answer was given. In a script, use --yes."), err=True)
        raise


def _print_failure(error: Exception) -> None:
    cause = _("Left alone: {cause}").format(cause=from_english(text(error)))
    click.echo(f"{_INDENT}{cause}\n", err=True)
