"""`--watch`: running a report again whenever its figures may have changed."""

import copy
import functools
import io
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any

import click

from buddyledger.app.cli import options
from buddyledger.app.config import loading
from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache.results import Inputs
from buddyledger.internal.i18n import _, from_english
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError

_POLL_SECONDS = 1.0
# The clock and a lake change without any sign in the inputs.
_REFRESH_SECONDS = 30
_HOME, _ERASE_LINE, _ERASE_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


def watchable(command: click.Command) -> click.Command:
    """A copy of the command that also takes --watch."""
    show = command.callback
    assert show

    def run(watch: bool, **values: Any) -> None:
        if not watch:
            show(**values)
            return
        settings = loading.load(options.take_settings(values))
        with suppress(KeyboardInterrupt):
            _watch(settings, functools.partial(show, **values))
        click.echo(err=True)

    flag = click.Option(["--watch"], is_flag=True, help="Redraw as calls arrive, until Ctrl+C.")
    watching = copy.copy(command)
    watching.callback, watching.params = run, [*command.params, flag]
    return watching


def _watch(settings: Settings, show: Callable[[], None]) -> None:
    """A terminal is redrawn. A pipe gets each new version below the last."""
    is_terminal = sys.stdout.isatty()
    if is_terminal and not settings.lake:
        from buddyledger.app.cli.reading import refresh

        refresh(settings, scan=True)  # A first scan is long, and shows its progress only here.
    seen: object = None
    last: bytes | None = None
    while True:
        started, size = time.monotonic(), shutil.get_terminal_size()
        state = Inputs(settings).key(), size, time.time() // _REFRESH_SECONDS
        # Listing many files must not keep a core busy.
        pause = max(_POLL_SECONDS, 10 * (time.monotonic() - started))
        if state != seen:
            try:
                frame = _printed_by(show, is_terminal)
            except UserError as error:
                if last is None:
                    raise
                message = _("Error: {message}").format(message=from_english(text(error)))
                frame = f"{message}\n".encode(errors="replace")
            if is_terminal:
                click.echo(_screen(frame.decode(), size.lines), nl=False)
            elif frame != last:
                click.echo(frame, nl=False)
            seen, last = state, frame
        time.sleep(pause)


class _Capture(io.TextIOWrapper):
    """Stands in for standard output. It has bytes below, since JSON and CSV are printed as such."""

    def __init__(self, is_terminal: bool) -> None:
        self.printed = io.BytesIO()
        super().__init__(self.printed, "utf-8", "replace", write_through=True)
        self._is_terminal = is_terminal

    def isatty(self) -> bool:
        return self._is_terminal


def _printed_by(show: Callable[[], None], is_terminal: bool) -> bytes:
    output, warnings = _Capture(is_terminal), _Capture(False)
    # `budget` exits with a verdict, after its table.
    with (
        redirect_stdout(output),
        redirect_stderr(warnings if is_terminal else sys.stderr),
        suppress(SystemExit),
    ):
        show()
    return warnings.printed.getvalue() + output.printed.getvalue()


def _screen(frame: str, height: int) -> str:
    """Writes over the last frame, since clearing flickers.

    A tall table loses the notes below its total, and then rows from its middle.
    """
    lines, room = frame.splitlines(), max(height - 1, 3)
    match [number for number, line in enumerate(lines) if set(click.unstyle(line)) == {"-"}]:
        case [1, above_total] if len(lines) > room:
            del lines[max(above_total + 2, room) :]
    if (hidden := len(lines) - room + 1) > 1:
        gap = _("... {n:,} more lines. See --limit.").format(n=hidden)
        lines[room // 3 : room // 3 + hidden] = [click.style(gap, dim=True)]
    footer = _("Watching. Ctrl+C stops.")
    # Erasing comes first: after a line of full width, it would take the last character.
    body = "".join(f"{_ERASE_LINE}{line}\n" for line in lines)
    return f"{_HOME}{body}{_ERASE_BELOW}{click.style(footer, dim=True)}"
