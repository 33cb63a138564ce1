"""A client runs this after every message, so it imports neither the settings nor any client."""

import os

import click

from buddyledger.app.statusline.line import current_line
from buddyledger.internal.text import text


@click.command("statusline", context_settings={"ignore_unknown_options": True})
@click.option("--config", metavar="PATH", help="The settings file.")
@click.option("--data-dir", metavar="PATH", help="The folder that holds the store.")
@click.argument("others", metavar="", nargs=-1, type=click.UNPROCESSED)
def command(config: str | None, data_dir: str | None, others: tuple[str, ...]) -> None:
    """Print the status line for CodeBuddy or Claude Code.

    It has the spending of the session whose JSON is on standard input, that client's today, its
    windows, its context's share, the cache hit rate and what is left.
    `buddyledger setup` offers to install it.

    \b
    Example: buddyledger statusline
    """
    flags = dict(click.get_current_context().meta.get("flags", {}))
    flags |= {name: path for name, path in (("config", config), ("data_dir", data_dir)) if path}
    try:
        line = current_line(flags, others)
    except Exception as error:  # The client shows only this line, so a failure goes there too.
        line = f"buddyledger: {text(error)}"
    click.echo(line, color=not os.environ.get("NO_COLOR"))
