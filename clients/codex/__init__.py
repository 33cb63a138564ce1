"""OpenAI's Codex: its command line, and the editors and apps that run it."""

from buddyledger.clients.codex import logs, paths, rollouts, spans
from buddyledger.clients.codex.telemetry import SETTINGS_FILE
from buddyledger.sdk import Client, Product

CLIENT = Client(
    "codex",
    products=(Product(paths.PRODUCT, "Codex"),),
    roots=(paths.ROOT, paths.IDE_ROOT),
    formats=rollouts.FORMATS,
    spans=spans.READER,
    logs=logs.READER,
    settings_file=SETTINGS_FILE,
    needs_telemetry="titles and ephemeral runs",
)
