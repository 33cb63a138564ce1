"""GitHub Copilot CLI. The provider's response id joins its events to its spans.

Its database's rows have no id, and pair with them by session and counts.
"""

from buddyledger.clients.copilot import database, events, paths, telemetry
from buddyledger.sdk import Client, Product, SpanReader

CLIENT = Client(
    paths.NAME,
    products=(Product(paths.NAME, "Copilot CLI"),),
    roots=(paths.ROOT,),
    formats=(database.FORMAT, events.FORMAT),
    spans=SpanReader(telemetry.owns, telemetry.read),
    shell_telemetry=telemetry.SHELL_TELEMETRY,
    needs_telemetry="failed requests",
)
