"""The `buddyledger` command."""

import gc
import io
import os
import sys
from importlib import import_module

import click

from buddyledger.usage.errors import UserError

COMMANDS = {
    "report": "report",
    "serve": "serve",
    "scan": "scan",
    "import": "import_files",
    "sql": "sql",
    "coverage": "coverage",
    "explain": "explain",
    "doctor": "doctor",
    "rebuild": "rebuild",
    "env": "env",
    "service": "service",
    "token": "token",
    "completion": "completion",
}
_OWN_OPTIONS = ("-h", "--help", "--version")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        found: click.Command = import_module(
            f"buddyledger.app.cli.commands.{COMMANDS[cmd_name]}"
        ).command
        return found

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Without a command it is `report`, and settings may stand before the command."""
        if args[:1] and args[0] in _OWN_OPTIONS:
            return super().parse_args(ctx, args)
        position = 0
        while position < len(args) and args[position].startswith("--"):
            position += 1 if "=" in args[position] else 2
        if position and args[position : position + 1] and args[position] in COMMANDS:
            args = [*args[position:], *args[:position]]
        elif args[0].startswith("-") if args else not ctx.resilient_parsing:
            args = ["report", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="buddyledger", message="buddyledger %(version)s")
def cli() -> None:
    """Counts every CodeBuddy and WorkBuddy model call exactly once.

    Without a command, it reads what is new and reports by day.
    """


def main() -> None:
    os.umask(0o077)
    # A batch is many short-lived objects without cycles, which the default would keep revisiting.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        cli(prog_name="buddyledger")
    except (UserError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except UnicodeError:
        click.echo("Error: an argument or a variable is not valid text.", err=True)
        sys.exit(1)
