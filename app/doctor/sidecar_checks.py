"""What `doctor` says of the sidecar: whether it runs, and whether clients reach it."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime

from buddyledger.app.config.settings import Settings
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.plugins.loading import all_clients
from buddyledger.app.setup import journal
from buddyledger.app.sidecar import address, ports
from buddyledger.app.writer.requests import Reply
from buddyledger.internal.i18n import _, from_english
from buddyledger.internal.text import joined


def examine_sidecar(settings: Settings, reply: Reply) -> Iterator[Finding]:
    heard = _("No client has exported to it.")
    if reply.last_export_ms:
        when = datetime.fromtimestamp(reply.last_export_ms / 1000, UTC).astimezone()
        heard = _("It last heard from a client at {when:%Y-%m-%d %H:%M:%S}.").format(when=when)
    if reply.sidecar is None:
        yield _stopped(settings, heard, has_heard=bool(reply.last_export_ms))
        return
    remedy = _(
        "Once `buddyledger setup` has pointed your coding agents at it, start a new session."
    )
    message = joined(_("The sidecar is up at {url}.").format(url=reply.sidecar.url), heard)
    yield Finding("ok", message) if reply.last_export_ms else Finding("note", message, remedy)
    if not ports.has_grpc():
        yield Finding("note", _(ports.NO_GRPC), _("Have clients export over OTLP/HTTP."))
    for trouble in reply.sidecar.trouble:
        yield Finding(
            "problem",
            from_english(trouble),
            _("Mend the cause that this names. Nothing stored is lost."),
        )


def _stopped(settings: Settings, heard: str, *, has_heard: bool) -> Finding:
    """A stopped sidecar is a problem here only for clients set up in a shell.

    A client that is set up in a file has a finding of its own.
    """
    switches = (client.shell_telemetry.switch for client in all_clients() if client.shell_telemetry)
    is_exporting = any(os.environ.get(name) == "1" for name in switches)
    url = address.usual_url(settings)
    if address.is_taken(url) and url not in journal.endpoints(settings.folder):
        return Finding(
            "problem" if is_exporting or has_heard else "note",
            joined(
                _("The sidecar is not running, and another program listens at {url}.").format(
                    url=url
                ),
                heard,
            ),
            _(
                "Clients that export there reach that program. Stop it, or run `buddyledger "
                "setup --http-port PORT` with a free port."
            ),
        )
    return Finding(
        "problem" if is_exporting else "note",
        joined(_("The sidecar is not running."), heard),
        _("For timings and the calls that files miss, run `buddyledger setup`."),
    )
