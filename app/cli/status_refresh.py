"""The program that a status line starts to work out its figures. It takes the settings' flags."""

import click

from buddyledger.app.cli import options
from buddyledger.app.statusline.refresh import refresh, reply
from buddyledger.model.errors import UserError

if __name__ == "__main__":
    command = click.command()(options.with_settings()(refresh))
    try:
        command(standalone_mode=False, windows_expand_args=False)
    except (UserError, OSError, click.ClickException) as error:
        reply({"error": str(error)})
