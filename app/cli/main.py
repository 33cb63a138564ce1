"""The `buddyledger` command."""

import gc
import io
import os
import sys
from importlib import import_module

import click

from buddyledger.app.cli import options
from buddyledger.app.cli.tables import listed
from buddyledger.app.settings import PRODUCTS
from buddyledger.usage.errors import UserError
from buddyledger.usage.escapes import without_escapes

COMMANDS = {
    "report": "report",
    "why": "why",
    "serve": "serve",
    "setup": "setup",
    "scan": "scan",
    "import": "import_files",
    "sql": "sql",
    "coverage": "coverage",
    "explain": "explain",
    "doctor": "doctor",
    "rebuild": "rebuild",
    "forget": "forget",
    "backup": "backup",
    "env": "env",
    "service": "service",
    "token": "token",
    "completion": "completion",
}


def _load(name: str) -> click.Command:
    found: click.Command = import_module(f"buddyledger.app.cli.commands.{COMMANDS[name]}").command
    return found


class _Commands(click.Group):
    ignore_unknown_options = True

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """An option that the group does not know is one of `report`'s."""
        return super().resolve_command(ctx, ["report", *args] if args[0].startswith("-") else args)


@click.group(
    cls=_Commands,
    help=f"Counts every model call of {listed((p.title for p in PRODUCTS.values()), 'and')} "
    "exactly once.\n\nWithout a command, it reads what is new and reports by day.",
    # Settings may stand before the command. `--user` there is the report's filter.
    params=[option for option in options.setting_options(()) if option.opts != ["--user"]],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="buddyledger", message="buddyledger %(version)s")
@click.pass_context
def cli(ctx: click.Context, /, **values: str | None) -> None:
    options.take_settings(values)
    if ctx.invoked_subcommand is None:
        report = _load("report")
        with report.make_context("report", [], ctx) as context:
            report.invoke(context)


def main() -> None:
    os.umask(0o077)
    # A batch is many short-lived objects without cycles, which the default would keep revisiting.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # On Windows a pipe would get the ANSI code page, which may have no Chinese.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        # Or on Windows click would expand %NAME%, $NAME and wildcards in every argument, SQL too.
        cli(prog_name="buddyledger", windows_expand_args=False)
    except (UserError, OSError) as error:
        click.echo(f"Error: {without_escapes(error)}", err=True)
        sys.exit(1)
    except UnicodeError:
        click.echo("Error: an argument or a variable is not valid text.", err=True)
        sys.exit(1)
