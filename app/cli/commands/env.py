import os
import shlex
from collections.abc import Callable

import click

from buddyledger.app.cli import options
from buddyledger.app.settings import Settings
from buddyledger.usage.addresses import EVERY_ADDRESS, URL, host_and_port, is_loopback
from buddyledger.usage.errors import UserError

_SHELLS: dict[str, tuple[Callable[[str, str], str], str]] = {
    "bash": (lambda name, value: f"export {name}={shlex.quote(value)}", "unset {}"),
    "fish": (lambda name, value: f"set -gx {name} '{value}';", "set -e {};"),
    "powershell": (lambda name, value: f"$env:{name} = '{value}'", "$env:{} = $null"),
}


@click.command("env")
@options.with_settings("http_port")
@click.option("--shell", type=click.Choice(list(_SHELLS)), help="Default: the one you are in.")
@click.option("--endpoint", metavar="URL", help="Where to export. Default: this sidecar.")
def command(settings: Settings, shell: str | None, endpoint: str | None) -> None:
    """Print the variables that point CodeBuddy at the sidecar.

    \b
    bash, zsh:   eval "$(buddyledger env)"
    fish:        buddyledger env --shell fish | source
    PowerShell:  buddyledger env --shell powershell | Invoke-Expression
    """
    host = EVERY_ADDRESS.get(settings.host, settings.host)
    scheme = "https" if settings.tls_cert else "http"
    endpoint = endpoint or f"{scheme}://{host_and_port(host, settings.http_port)}"
    url = URL.fullmatch(endpoint)
    if url is None:
        raise UserError("The endpoint must be a URL such as http://127.0.0.1:4318.")
    variables = {
        "CODEBUDDY_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint.rstrip("/").removesuffix("/v1/traces"),
        # This mode adds the counts, but also prompts and replies, so it stays on this machine.
        "OTEL_SEMCONV": "agentlens" if is_loopback(url[1]) else None,
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "64",
        # Left over from another set-up, these would override the endpoint and the limit.
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": None,
        "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": None,
    }
    assign, unset = _SHELLS[shell or _current_shell()]
    for name, value in sorted(variables.items(), key=lambda item: item[1] is not None):
        click.echo(unset.format(name) if value is None else assign(name, value))


def _current_shell() -> str:
    login = os.environ.get("SHELL")
    if login is None and os.name == "nt":
        return "powershell"
    return {"fish": "fish", "pwsh": "powershell"}.get(os.path.basename(login or ""), "bash")
