import os
from pathlib import Path
from typing import Any

import click
import msgspec

from buddyledger.app.cli import options, output
from buddyledger.app.cli.commands import config_set
from buddyledger.app.cli.tables import say
from buddyledger.app.config import loading, locations, settings_file
from buddyledger.app.config.settings import ABOUT, Settings, flag_of
from buddyledger.internal.i18n import N_, _
from buddyledger.internal.text import text

EVERYDAY = {
    "monthly_credits": "2000",
    "cycle_day": "1",
    "timezone": "'Asia/Shanghai'",
    "currency": "'CNY'",
    "currency_rate": "7.1",
    "credit_price": "0.05",
}
_HEAD = N_(
    "# buddyledger's settings. To use a line, remove the # before it.\n"
    "# `buddyledger config` lists every setting and its value.\n"
)
_TABLES = N_(
    "# Tables come last, because every line below a heading belongs to that table.\n"
    "# [aliases]\n"
    "# 'my-gateway-model' = 'claude-sonnet-4-5'\n"
)


@click.group("config", params=[*options.setting_options(())], invoke_without_command=True)
@click.option("--edit", "-e", is_flag=True, help="Open the file in an editor, creating it first.")
@options.table_or_json
def command(edit: bool, form: str, **values: Any) -> None:
    """Show or edit the settings.

    \b
    Example: buddyledger config --edit
    """
    flags = options.take_settings(values)
    if click.get_current_context().invoked_subcommand:
        return
    if edit:  # Before anything is loaded, so that a broken file can be mended.
        _edit(locations.chosen_config(flags))
    settings = loading.load(flags)
    path = Path(settings.config)
    in_file = settings_file.read_file(path) if path.exists() else {}
    found = {
        name: {"value": _value(settings, name), "origin": _origin(name, flags, in_file)}
        for name in ABOUT
        if name != "config"
    }
    if form == "json":
        output.print_json({"version": 1, "file": path, "exists": path.exists(), "settings": found})
    else:
        _print(path, found, only_set=edit)


command.add_command(config_set.set_values)
command.add_command(config_set.unset_values)


def _edit(path: Path) -> None:
    settings_file.refuse_misnamed(path)
    if not path.exists():
        lines = (f"# {_(ABOUT[name].help)}\n# {name} = {v}\n" for name, v in EVERYDAY.items())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([_(_HEAD), *lines, _(_TABLES)]), encoding="utf-8")
    try:
        click.edit(filename=str(path))
    except click.ClickException as error:
        raise click.ClickException(
            _("{message}. Set EDITOR, or open {path}.").format(message=error.message, path=path)
        ) from None


def _value(settings: Settings, name: str) -> object:
    value = getattr(settings, name)
    if isinstance(value, str) and ABOUT[name].kind == "secret":
        return "(hidden)"
    if isinstance(value, str) and "://" in value:  # A URL may hold a password or a key.
        scheme, _separator, rest = value.partition("://")
        return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
    return msgspec.to_builtins(value)


def _origin(name: str, flags: dict[str, str], in_file: dict[str, Any]) -> str:
    if name in flags:
        return flag_of(name)
    if os.environ.get(variable := locations.PREFIX + name.upper()):
        return variable
    return N_("file") if name in in_file else "default"


def _print(path: Path, found: dict[str, dict[str, Any]], *, only_set: bool) -> None:
    click.echo(_("Settings file: {path}").format(path=text(path)))
    if not path.exists():
        say(_("It does not exist yet. `buddyledger config --edit` creates it."))
    elif other := settings_file.misnamed(path):
        say(_("{name} beside it is not read.").format(name=other.name))
    chosen = {name: one for name, one in found.items() if one["origin"] != "default"}
    defaults = {n: one for n, one in found.items() if n not in chosen and not only_set}
    unset = [name for name, one in defaults.items() if one["value"] in (None, (), [], {})]
    for title, group in ((_("Set"), chosen), (_("Defaults"), defaults)):
        if group:
            click.secho(f"\n{title}", bold=True)
        for name, one in group.items():
            if name not in unset:
                origin = f"  ({_(one['origin'])})" if name in chosen else ""
                click.echo(f"  {name:<20} {_shown(one['value'])}{click.style(origin, dim=True)}")
    if unset:
        click.secho("\n" + _("Not set"), bold=True)
        say(", ".join(unset), "  ")


def _shown(value: object) -> str:
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return text(", ".join(value))
    if isinstance(value, str):
        return text(value)
    return text(msgspec.json.encode(value).decode()).removesuffix(".0")
