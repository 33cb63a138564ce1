"""Compiles each .po file to the .mo file beside it, and prints what is left to translate.

The .mo files are checked in, so that installing needs no tool. A test fails when one is stale.
"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

import click
import polib

from buddyledger.app.cli.commands.config import EVERYDAY
from buddyledger.app.cli.group import cli
from buddyledger.app.cli.help_text import message_of, paragraphs
from buddyledger.app.config.settings import ABOUT
from buddyledger.clients import CLIENTS

ROOT = Path(__file__).parents[2]
CATALOGS = sorted(Path(__file__).parent.glob("*/*.po"))
_MARKERS = {"_": 1, "N_": 1, "ngettext": 2}  # How many of the first arguments are messages.
Message = tuple[str, ...]  # Its English: one form, or the singular and the plural.


def sources() -> list[Path]:
    packages = (path.parent for path in ROOT.glob("*/__init__.py"))
    return sorted(path for package in packages for path in package.rglob("*.py"))


def marked_in(path: Path) -> Iterator[Message]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Call(ast.Name(name), arguments) if name in _MARKERS:
                forms = arguments[: _MARKERS[name]]
                if any(isinstance(form, ast.JoinedStr) for form in forms):
                    raise ValueError(f"{path}:{node.lineno}: an f-string cannot be translated.")
                if texts := [str(form.value) for form in forms if isinstance(form, ast.Constant)]:
                    yield tuple(texts)


def help_of(command: click.Command) -> Iterator[Message]:
    context = click.Context(command)
    options = (p for p in command.params if isinstance(p, click.Option) and not p.hidden)
    for text in filter(None, (command.help, command.epilog, *(o.help for o in options))):
        yield from ((message,) for message in map(message_of, paragraphs(text)) if message)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if (child := command.get_command(context, name)) and not child.hidden:
                yield (child.get_short_help_str(limit=100),)
                yield from help_of(child)


def declared_texts() -> Iterator[str | None]:
    """The comments of a new settings file, and what clients declare for `doctor` and `setup`."""
    yield from (ABOUT[name].help for name in EVERYDAY)
    for client in CLIENTS:
        yield from (client.needs_telemetry, client.caution)
        yield from client.remedies.values()
        yield from (root.holds for root in client.roots)
        yield from (form.noun for form in client.formats)
        yield client.countless_spans.remedy if client.countless_spans else None
        for change in client.settings_file.changes if client.settings_file else ():
            yield from (change.name, change.question)


def messages() -> dict[Message, str]:
    """Every message that needs a translation, and where it stands."""
    marked = {m: path.relative_to(ROOT).as_posix() for path in sources() for m in marked_in(path)}
    declared = dict.fromkeys(((text,) for text in declared_texts() if text), "a declaration")
    return dict.fromkeys(help_of(cli), "help") | declared | marked


def translations() -> Iterator[tuple[Message, str, Path]]:
    for path in CATALOGS:
        for entry in polib.pofile(str(path)).translated_entries():
            if entry.msgid_plural:
                yield (entry.msgid, entry.msgid_plural), entry.msgstr_plural[0], path
            else:
                yield (entry.msgid,), entry.msgstr, path


def placeholders(text: str) -> set[tuple[str | None, ...]]:
    return {part[1:] for part in Formatter().parse(text) if part[1] is not None}


def problems() -> Iterator[str]:
    """Translations whose placeholders are wrong, and an empty entry for each that is missing."""
    missing = messages()
    for message, translation, path in translations():
        missing.pop(message, None)
        if placeholders(translation) != placeholders(message[-1]):
            yield f"# {path.name}: the placeholders differ from those of {message[-1]!r}\n"
    for (singular, *plural), place in missing.items():
        entry = polib.POEntry(msgid=singular, occurrences=[(place, "")])
        if plural:
            entry.msgid_plural, entry.msgstr_plural = plural[0], {0: ""}
        yield entry.__unicode__(wrapwidth=0)


def compiled(path: Path) -> bytes:
    catalog = polib.pofile(str(path))
    catalog.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    return catalog.to_binary()


if __name__ == "__main__":
    for po in CATALOGS:
        po.with_suffix(".mo").write_bytes(compiled(po))
    sys.exit("\n".join(problems()) or None)
