"""The commands, and what is done without one."""

from datetime import date
from importlib import import_module

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import PRODUCTS
from buddyledger.internal.text import listed
from buddyledger.reports.query.periods import named_range

COMMANDS = {
    "report": "report",
    "why": "why",
    "budget": "budget",
    "serve": "serve",
    "setup": "setup",
    "config": "config",
    "statusline": "statusline",
    "scan": "scan",
    "import": "import_files",
    "sql": "sql",
    "coverage": "coverage",
    "explain": "explain",
    "doctor": "doctor",
    "rebuild": "rebuild",
    "forget": "forget",
    "retention": "retention",
    "backup": "backup",
    "env": "env",
    "service": "service",
    "token": "token",
    "completion": "completion",
}
_EXAMPLES = """\b
Examples:
  buddyledger                               recent days, and the whole total
  buddyledger yesterday                     or: week, last month, cycle, 7d
  buddyledger why                           what drove today's spending
  buddyledger --by model --since cycle      this billing cycle, by model
  buddyledger --by session --sort cost --limit 5
  buddyledger --calls --project 'shop*'     single calls
  buddyledger last month --json             or: --output month.csv
  buddyledger config --edit                 set your credit allowance

`buddyledger report --help` lists the options of a report. Every setting that `buddyledger config`
shows is also an option, such as --http-port for http_port, unless it is a secret.
"""


def _load(name: str) -> click.Command:
    found: click.Command = import_module(f"buddyledger.app.cli.commands.{COMMANDS[name]}").command
    return found


class _Commands(click.Group):
    ignore_unknown_options = True

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            # Someone who types --today wants a range, and must not be led to deleting.
            likely = [name for name in error.possibilities or () if name != "--retention-days"]
            raise click.NoSuchOption(error.option_name, None, likely, error.ctx) from None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """An option that the group does not know is one of `report`'s, and so is a range."""
        for words in (args[:2], args[:1]):
            name = " ".join(words)
            if (name[:1].isdigit() and len(words) == 1) or named_range(name, date(2000, 1, 1)):
                args = ["--range", name, *args[len(words) :]]
                break
        return super().resolve_command(ctx, ["report", *args] if args[0].startswith("-") else args)


@click.group(
    cls=_Commands,
    help=f"Counts every model call of {listed((p.title for p in PRODUCTS.values()), 'and')} "
    "exactly once.\n\nWithout a command, it reads the clients' files and reports the recent days.",
    epilog=_EXAMPLES,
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
