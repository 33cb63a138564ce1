import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer
from buddyledger.internal.i18n import _


@click.command("rebuild")
@options.with_settings("trust", "disabled_sources", "disabled_products")
def command(settings: Settings) -> None:
    """Recompute every call from the stored observations.

    \b
    Example: buddyledger rebuild
    """
    with Writer(settings) as writer:
        changes = writer.ask(requests.Rebuild()).changes
    assert changes
    if not (changes.added or changes.removed or changes.revised):
        click.echo(
            _("Nothing changed: {calls_after:,} calls, {tokens_after:,} tokens.").format(
                calls_after=changes.calls_after, tokens_after=changes.tokens_after
            )
        )
        return
    difference = changes.tokens_after - changes.tokens_before
    click.echo(
        _(
            "Calls:  {calls_before:,} -> {calls_after:,} ({added:,} added, {removed:,} "
            "removed, {revised:,} revised)\n"
            "Tokens: {tokens_before:,} -> {tokens_after:,} ({difference:+,})"
        ).format(
            calls_before=changes.calls_before,
            calls_after=changes.calls_after,
            added=changes.added,
            removed=changes.removed,
            revised=changes.revised,
            tokens_before=changes.tokens_before,
            tokens_after=changes.tokens_after,
            difference=difference,
        )
    )
