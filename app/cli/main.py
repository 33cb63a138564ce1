"""The `buddyledger` command. What it imports before it knows the command slows the status line."""

import gc
import io
import os
import sys

from buddyledger.app.config.language import chosen_language
from buddyledger.internal.i18n import _, from_english, set_language


def main() -> None:
    os.umask(0o077)
    # A batch is many short-lived objects without cycles, which the default would keep revisiting.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # On Windows a pipe would get the ANSI code page, which may have no Chinese.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    set_language(chosen_language(sys.argv[1:]))
    if sys.argv[1:2] == ["statusline"] and {"-h", "--help"}.isdisjoint(sys.argv):
        from buddyledger.app.cli.commands.statusline import command

        command(sys.argv[2:], "buddyledger statusline")
    else:
        try:
            _run_until_interrupted()
        finally:
            gc.freeze()  # Or Python visits every object again as it exits, which takes 35 ms.


def _run_until_interrupted() -> None:
    """Ctrl-C ends alike wherever it strikes. DuckDB turns it into errors of several types."""
    import signal

    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    # A shell makes its background jobs ignore the signal.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        _run()
    except (KeyboardInterrupt, Exception):
        if not interrupted:
            raise
        sys.exit("\n" + _("Aborted!"))  # As click says.


def _run() -> None:
    import click

    from buddyledger.app.cli.group import cli
    from buddyledger.internal.escapes import without_escapes
    from buddyledger.model.errors import UserError

    try:
        # Or on Windows click would expand %NAME%, $NAME and wildcards in every argument, SQL too.
        cli(prog_name="buddyledger", windows_expand_args=False)
    except (UserError, OSError) as error:
        message = from_english(without_escapes(error))
    except UnicodeError:
        message = _("An argument or a variable is not valid text.")
    else:
        return
    click.echo(_("Error: {message}").format(message=message), err=True)
    sys.exit(1)
