import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer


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
            f"Nothing changed: {changes.calls_after:,} calls, {changes.tokens_after:,} tokens."
        )
        return
    click.echo(
        f"Calls:  {changes.calls_before:,} -> {changes.calls_after:,} ({changes.added:,} added, "
        f"{changes.removed:,} removed, {changes.revised:,} revised)\n"
        f"Tokens: {changes.tokens_before:,} -> {changes.tokens_after:,} "
        f"({changes.tokens_after - changes.tokens_before:+,})"
    )
