"""What `doctor` says of the sidecar: whether it runs, and whether clients reach it."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime

from buddyledger.app.config.settings import (
    Settings,
)
from buddyledger.app.doctor.findings import Finding
from buddyledger.app.sidecar import ports
from buddyledger.app.writer.requests import Reply
from buddyledger.clients import CLIENTS


def examine_sidecar(settings: Settings, reply: Reply) -> Iterator[Finding]:
    heard = "No client has exported to it."
    if reply.last_export_ms:
        when = datetime.fromtimestamp(reply.last_export_ms / 1000, UTC).astimezone()
        heard = f"It last heard from a client at {when:%Y-%m-%d %H:%M:%S}."
    if reply.sidecar is None:
        # The client drops its spans when nothing listens.
        switches = (client.shell_telemetry.switch for client in CLIENTS if client.shell_telemetry)
        exporting = any(os.environ.get(name) == "1" for name in switches)
        yield Finding(
            "problem" if exporting else "note",
            f"The sidecar is not running. {heard}",
            "For timings and the calls that files miss, run `buddyledger serve`, or "
            "`buddyledger service install` to keep it running.",
        )
        return
    remedy = "Run `buddyledger setup` to point your coding agents at it."
    message = f"The sidecar is up at {reply.sidecar.url}. {heard}"
    yield Finding("ok", message) if reply.last_export_ms else Finding("note", message, remedy)
    if not ports.has_grpc():
        yield Finding("note", ports.NO_GRPC, "Have clients export over OTLP/HTTP.")
    for trouble in reply.sidecar.trouble:
        yield Finding("problem", trouble, "Mend the cause that this names. Nothing stored is lost.")
