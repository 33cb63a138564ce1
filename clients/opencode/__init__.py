"""OpenCode. No id joins its messages to its spans, so they pair by session and counts."""

from buddyledger.clients.opencode import database, json_files, paths, spans, telemetry
from buddyledger.sdk import Client, Product, SpanReader

CLIENT = Client(
    paths.NAME,
    products=(Product(paths.NAME, "OpenCode"),),
    roots=(paths.ROOT,),
    formats=(database.FORMAT, json_files.FORMAT),
    spans=SpanReader(spans.owns, spans.read),
    shell_telemetry=telemetry.SHELL_TELEMETRY,
    settings_file=telemetry.SETTINGS_FILE,
    needs_telemetry="titles, timings and failed requests",
    caution=telemetry.CAUTION,
)
