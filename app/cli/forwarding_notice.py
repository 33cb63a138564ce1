"""The notice of what a sidecar will forward, which a command prints before any of it leaves."""

from buddyledger.app.cli.reading import refresh
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.forwarding_words import describe_outgoing
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.i18n import _


def announce_forwarding(settings: Settings) -> None:
    refresh(settings, scan=True)
    heading = _("Once it starts with these settings, the sidecar sends to {url}:")
    say(heading.format(url=settings.forward))
    for line in read_local(settings, lambda db: describe_outgoing(db, settings)):
        say(line, "* ")
