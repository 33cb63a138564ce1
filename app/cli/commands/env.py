from urllib.parse import urlsplit

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.setup.shells import SHELLS, current_shell
from buddyledger.clients import CLIENTS
from buddyledger.internal.addresses import is_loopback
from buddyledger.model.errors import UserError

_AGENTLENS_SENDS = "the first 64 characters of every prompt and reply"


@click.command("env")
@options.with_settings("http_port")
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
    settings: Settings, shell: str | None, endpoint: str | None, plain: bool, agentlens: bool
) -> None:
    """Print shell code that points CodeBuddy at the sidecar.

    Put the line for your shell in its profile:

    \b
    bash, zsh:   eval "$(buddyledger env)"
    fish:        buddyledger env | source
    PowerShell:  buddyledger env | Invoke-Expression
    """
    endpoint = options.export_url(settings, endpoint)
    if agentlens:
        _warn_of_content(endpoint)
    syntax = SHELLS[shell or current_shell()]
    for telemetry in (client.shell_telemetry for client in CLIENTS if client.shell_telemetry):
        variables = telemetry.variables(endpoint, agentlens)
        if not plain:
            click.echo("\n".join(syntax.wrap(telemetry.commands, variables)))
            continue
        # Removals come first, because in fish that of an absent variable fails the whole script.
        for name, value in sorted(variables.items(), key=lambda item: item[1] is not None):
            click.echo(syntax.unset.format(name) if value is None else syntax.assign(name, value))


def _warn_of_content(endpoint: str) -> None:
    url = urlsplit(endpoint)
    if url.scheme != "https" and not is_loopback(url.hostname or ""):
        raise UserError(f"--agentlens would send {_AGENTLENS_SENDS} in clear text. Use https.")
    click.echo(
        f"With --agentlens, CodeBuddy sends {_AGENTLENS_SENDS} to {endpoint}, and to the vendor "
        "where its tracing is on.",
        err=True,
    )
