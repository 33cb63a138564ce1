"""What a report says when the store is empty."""

from pathlib import Path

import click

from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.internal.i18n import _
from buddyledger.internal.text import listed


def print_no_calls(settings: Settings) -> None:
    """Names each product's main folder, or those that the user chose."""
    if settings.lake:
        say(_("No hub has published a call to the lake yet."))
        return
    roots, places = settings.roots(), []
    for product, title in settings.preferences().product_titles.items():
        own = [root for root in roots if root.product == product]
        if shown := [root for root in own if root.chosen] or own[:1]:
            places.append(f"{title} ({', '.join(_short(root.path) for root in shown)})")
    click.secho(_("No calls yet."), bold=True)
    if places:
        say(_("Looked for the files of {places}.").format(places=listed(places, "and")))
        click.echo()
        say(_("Use one of them, and run `buddyledger` again."))
    say(_("For files elsewhere, see `buddyledger scan --help`."), dim=True)
    say(_("To receive telemetry too, run `buddyledger setup`."), dim=True)


def _short(folder: str) -> str:
    path, home = Path(folder), Path.home().resolve()
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else folder
