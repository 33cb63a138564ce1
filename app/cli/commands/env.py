from urllib.parse import urlsplit

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.setup import installed
from buddyledger.app.setup.shells import SHELLS, current_shell
from buddyledger.internal.addresses import is_loopback
from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client, ShellTelemetry

_AGENTLENS_SENDS = N_("the first 64 characters of every prompt and reply")


@click.command("env")
@options.with_settings("http_port")
@click.argument("names", metavar="[CLIENT]...", nargs=-1)
@click.option(
    "--shell", type=click.Choice(list(SHELLS)), help="Write for this shell, not the current one."
)
@click.option("--endpoint", metavar="URL", help="Export there, not to the running sidecar.")
@click.option(
    "--plain", is_flag=True, help="Print plain variables, for containers and SDK programs."
)
@click.option(
    "--agentlens",
    is_flag=True,
    help="For a machine whose files cannot be read: get counts from CodeBuddy before 2.192. This "
    f"also sends {_AGENTLENS_SENDS} to the endpoint, and to the vendor where its tracing is on.",
)
def command(
    settings: Settings,
    names: tuple[str, ...],
    shell: str | None,
    endpoint: str | None,
    plain: bool,
    agentlens: bool,
) -> None:
    """Print shell code that points a client at the sidecar.

    It is for CodeBuddy, unless you name copilot or opencode. Put the line for your shell in its
    profile:

    \b
    bash, zsh:   eval "$(buddyledger env)"
    fish:        buddyledger env | source
    PowerShell:  buddyledger env | Invoke-Expression
    """
    endpoint = options.export_url(settings, endpoint)
    if agentlens:
        _warn_of_content(endpoint)
    syntax = SHELLS[shell or current_shell()]
    usual = filter(installed.takes_plain_env, installed.exporting_clients())
    clients = list(map(installed.named, names)) or usual
    for telemetry in [_telemetry_of(client, endpoint) for client in clients]:
        variables = telemetry.variables(endpoint, agentlens)
        if not plain:
            click.echo("\n".join(syntax.wrap(telemetry.commands, variables)))
            continue
        # Removals come first, because in fish that of an absent variable fails the whole script.
        for name, value in sorted(variables.items(), key=lambda item: item[1] is not None):
            click.echo(syntax.unset.format(name) if value is None else syntax.assign(name, value))


def _telemetry_of(client: Client, endpoint: str) -> ShellTelemetry:
    if not client.shell_telemetry:
        message = _("{title} needs no variables. Run `buddyledger setup {name}`.")
    elif client.caution and not is_loopback(urlsplit(endpoint).hostname or ""):
        message = _(
            "The exports of {title} hold content, so they stay on this machine. Run a sidecar "
            "here, and let it forward to the hub."
        )
    else:
        return client.shell_telemetry
    raise UserError(message.format(title=installed.title(client), name=client.name))


def _warn_of_content(endpoint: str) -> None:
    url, content = urlsplit(endpoint), _(_AGENTLENS_SENDS)
    if url.scheme != "https" and not is_loopback(url.hostname or ""):
        raise UserError(
            _("--agentlens would send {content} in clear text. Use https.").format(content=content)
        )
    click.echo(
        _(
            "With --agentlens, CodeBuddy sends {content} to {endpoint}, and to the vendor "
            "where its tracing is on."
        ).format(content=content, endpoint=endpoint),
        err=True,
    )
