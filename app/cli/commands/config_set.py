"""`config set` and `config unset`, for scripts. The file keeps its comments and its order."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from buddyledger.app.cli import options
from buddyledger.app.config import locations, settings_file
from buddyledger.app.config.loading import load, value_for_file
from buddyledger.app.config.settings import ABOUT, Settings
from buddyledger.internal.i18n import _
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError

_FROM_INPUT = "-"


@click.command("set", params=[*options.setting_options(())])
@click.argument("words", nargs=-1, required=True, metavar="KEY VALUE...")
def set_values(words: tuple[str, ...], **values: Any) -> None:
    """Change settings in the file, and keep its comments.

    Values are written as for the options. A secret, or a VALUE of -, is read from standard input.

    \b
    Example: buddyledger config set currency CNY currency_rate 7.1
    """
    names = [word.replace("-", "_") for word in words[::2]]
    texts = [*words[1::2], _FROM_INPUT][: len(names)]
    if len(words) % 2 and not _is_secret(names[-1]):
        raise click.UsageError(_("{name} needs a value.").format(name=text(names[-1])))
    changes = {n: value_for_file(n, _read(n, given)) for n, given in zip(names, texts, strict=True)}
    settings = _save(options.take_settings(values), changes)
    if settings.forward and any(name.startswith("forward") for name in names):
        from buddyledger.app.cli.forwarding_notice import announce_forwarding

        announce_forwarding(settings)


@click.command("unset", params=[*options.setting_options(())])
@click.argument("names", nargs=-1, required=True, metavar="KEY...")
def unset_values(names: tuple[str, ...], **values: Any) -> None:
    """Take settings out of the file, so that their defaults apply.

    \b
    Example: buddyledger config unset forward forward_token
    """
    _save(options.take_settings(values), {name.replace("-", "_"): None for name in names})


def _is_secret(name: str) -> bool:
    return name in ABOUT and ABOUT[name].kind == "secret"


def _read(name: str, given: str) -> str:
    if given != _FROM_INPUT and _is_secret(name):
        raise UserError(
            _("{name} is a secret, and arguments show in process lists. Pipe it in.").format(
                name=name
            )
        )
    if given != _FROM_INPUT:
        return given
    if sys.stdin.isatty():
        return str(click.prompt(name, hide_input=_is_secret(name), err=True)).strip()
    if line := sys.stdin.buffer.readline().decode("utf-8-sig", "replace").strip():
        return line
    raise UserError(_("Standard input has no line for {name}.").format(name=text(name)))


def _save(flags: Mapping[str, str], changes: Mapping[str, object]) -> Settings:
    """Write all changes or none. None takes a setting out."""
    from buddyledger.app.setup.documents import ABSENT, Document
    from buddyledger.app.sidecar.forwarding import destination_of

    path = locations.chosen_config(flags)
    settings_file.refuse_misnamed(path)
    document = Document(path, "toml")
    for name, value in changes.items():
        if name == "config" or not (name in ABOUT or name in document.values):
            raise UserError(_("There is no setting {name!r} in a file.").format(name=name))
        if value is not None or name in document.values:
            document.put((name,), ABSENT if value is None else value)
    settings = load(flags, document.values)
    destination_of(settings)  # So that no mistake waits for the sidecar's next start.
    document.save(private=any(map(_is_secret, document.values)))
    click.echo(_("Settings file: {path}").format(path=text(path)), err=True)
    return settings
