"""Help in the reader's language. Each paragraph of a command's or an option's help is a message."""

import inspect
import re
from collections.abc import Iterable

import click

from buddyledger.app.cli.wrapping import wrap
from buddyledger.internal.i18n import _
from buddyledger.internal.text import padded, width_of

_VERBATIM = "\b\n"  # click's mark for a paragraph that keeps its lines.
_EXAMPLE = "Example: "


def paragraphs(help_text: str) -> list[str]:
    found = inspect.cleandoc(help_text).split("\n\n")
    return [p if p.startswith(_VERBATIM) else " ".join(p.split()) for p in found]


def message_of(paragraph: str) -> str | None:
    """None for an example, which is only commands."""
    message = paragraph.removeprefix(_VERBATIM)
    return None if message.startswith(_EXAMPLE) else message


class HelpFormatter(click.HelpFormatter):
    """Translates help. click would count a Chinese character as one column, and wrap at spaces."""

    def write_heading(self, heading: str) -> None:
        self._write_lines([_("{heading}:").format(heading=heading)])

    def write_text(self, text: str) -> None:
        for number, paragraph in enumerate(paragraphs(text)):
            if number:
                self.write_paragraph()
            if (message := message_of(paragraph)) is None:
                label = _("Example: ")
                first, *more = paragraph.removeprefix(_VERBATIM).splitlines()
                lines = [label + first.removeprefix(_EXAMPLE)]
                lines += [" " * width_of(label) + line[len(_EXAMPLE) :] for line in more]
            elif paragraph.startswith(_VERBATIM):
                lines = _(message).splitlines()
            else:
                lines = wrap(_(message), self.width - self.current_indent)
            self._write_lines(lines)

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2
    ) -> None:
        rows = list(rows)
        start = min(max(len(term) for term, meaning in rows), col_max) + col_spacing
        for term, meaning in rows:
            if len(term) > col_max:
                self._write_lines([term])
                term = ""
            # click has added the default and the like in brackets.
            sentence, *extras = re.split(r"(?=  \[)", meaning)
            meaning = _(" ".join(sentence.split())) + "".join(extras)
            self._write_lines(wrap(meaning, self.width - self.current_indent, padded(term, start)))

    def _write_lines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write((" " * self.current_indent + line).rstrip() + "\n")
