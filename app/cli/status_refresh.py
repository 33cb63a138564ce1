"""The program that a status line starts for fresh figures. It takes a question, then flags."""

import click

from buddyledger.app.cli import options
from buddyledger.app.statusline.refresh import refresh, reply
from buddyledger.model.errors import UserError

if __name__ == "__main__":
    command = click.command()(options.with_settings()(click.argument("question")(refresh)))
    try:
        command(standalone_mode=False, windows_expand_args=False)
    except (UserError, OSError, click.ClickException) as error:
        reply({"error": str(error)})
