"""The commands, and what is done without one."""

import sys
from datetime import date
from importlib import import_module

import click

from buddyledger.app.cli import options, watch
from buddyledger.app.cli.help_text import HelpFormatter
from buddyledger.internal.i18n import _
from buddyledger.internal.text import joined
from buddyledger.reports.query.periods import RANGE_NAMES, named_range

click.Context.formatter_class = HelpFormatter

# The module of each command, and its name there unless that is `command`.
COMMANDS = {
    "overview": "overview",
    "report": "report",
    "daily": "shortcuts.daily",
    "weekly": "shortcuts.weekly",
    "monthly": "shortcuts.monthly",
    "sessions": "shortcuts.sessions",
    "models": "shortcuts.models",
    "why": "why",
    "limits": "limits",
    "budget": "budget",
    "bill": "bill",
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
    "mirror": "mirror",
    "env": "env",
    "service": "service",
    "token": "token",
    "completion": "completion",
    "help": "help",
}
_WATCHABLE = (
    *("overview", "report", "daily", "weekly", "monthly", "sessions", "models"),
    *("why", "limits", "budget", "coverage"),
)
_EXAMPLES = """\b
Examples:
  buddyledger                               the overview
  buddyledger yesterday                     or: week, last month, cycle, 7d
  buddyledger why                           what drove today's spending
  buddyledger models cycle                  this billing cycle, by model
  buddyledger sessions --sort cost --limit 5
  buddyledger today --by project --watch    redrawn as calls arrive
  buddyledger --calls --project 'shop*'     single calls
  buddyledger last month --json             or: --output month.csv
  buddyledger config --edit                 set your credit allowance

`buddyledger report --help` lists the options of a report. Every setting that `buddyledger config`
shows is also an option, such as --http-port for http_port, unless it is a secret.
"""


def _load(name: str) -> click.Command:
    module, *attribute = COMMANDS[name].split(".")
    commands = import_module(f"buddyledger.app.cli.commands.{module}")
    found: click.Command = getattr(commands, "".join(attribute) or "command")
    return watch.watchable(found) if name in _WATCHABLE else found


def _default_command() -> str:
    """A script that reads the output gets a table."""
    return "overview" if sys.stdout.isatty() else "report"


def _unknown_word(word: str) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), [*COMMANDS, *RANGE_NAMES], 1)
    hints = (_("Did you mean {name}?").format(name=name) for name in nearest)
    return joined(_("No such command {name!r}.").format(name=word), *hints)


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
        word = args[0]
        is_range = any(named_range(" ".join(args[:n]), date(2000, 1, 1)) for n in (1, 2))
        if args == ["--watch"]:
            args = [_default_command(), *args]
        elif is_range or word[:1].isdigit() or word.startswith("-"):
            args = ["report", *args]
        elif word not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(_unknown_word(word))
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    help="Counts every model call of CodeBuddy, WorkBuddy, Claude Code, Codex and other coding "
    "agents exactly once.\n\nWithout a command, it shows the overview, or in a pipe a report of "
    "the recent days.",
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
        command = _load(_default_command())
        with command.make_context(command.name, [], ctx) as context:
            command.invoke(context)
