import click

from buddyledger.app.cli import options
from buddyledger.app.cli.shells import SHELLS, current_shell
from buddyledger.app.settings import Settings
from buddyledger.app.sidecar import address
from buddyledger.clients import CLIENTS
from buddyledger.usage.addresses import URL, is_loopback
from buddyledger.usage.errors import UserError


@click.command("env")
@options.with_settings("http_port")
@click.option("--shell", type=click.Choice(list(SHELLS)), help="Default: the one you are in.")
@click.option("--endpoint", metavar="URL", help="Where to export. Default: the running sidecar.")
@click.option(
    "--plain", is_flag=True, help="Set the variables for every program: for containers and SDKs."
)
def command(settings: Settings, shell: str | None, endpoint: str | None, plain: bool) -> None:
    """Print shell functions that point CodeBuddy's commands at the sidecar.

    \b
    bash, zsh:   eval "$(buddyledger env)"
    fish:        buddyledger env | source
    PowerShell:  buddyledger env | Invoke-Expression
    """
    if not endpoint:
        chosen = click.get_current_context().meta["flags"].keys() & {"host", "http_port"}
        endpoint = address.configured_url(settings) if chosen else address.expected_url(settings)
    url = URL.fullmatch(endpoint)
    if url is None:
        raise UserError("The endpoint must be a URL such as http://127.0.0.1:4318.")
    endpoint = endpoint.rstrip("/").removesuffix("/v1/traces")
    syntax = SHELLS[shell or current_shell()]
    for telemetry in (client.shell_telemetry for client in CLIENTS if client.shell_telemetry):
        variables = telemetry.variables(endpoint, is_loopback(url[1]))
        if not plain:
            click.echo("\n".join(syntax.wrap(telemetry.commands, variables)))
            continue
        # Removals come first, because in fish that of an absent variable fails the whole script.
        for name, value in sorted(variables.items(), key=lambda item: item[1] is not None):
            click.echo(syntax.unset.format(name) if value is None else syntax.assign(name, value))
