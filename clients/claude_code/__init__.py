"""Claude Code: its transcripts, its record of compactions, and its log records."""

from buddyledger.clients.claude_code import model_calls, paths, signals, transcripts
from buddyledger.clients.claude_code.names import PRODUCT
from buddyledger.clients.claude_code.telemetry import SETTINGS_FILE
from buddyledger.sdk import Client, LogReader, Product, SpanReader

_FORMATS = transcripts.FORMAT, model_calls.FORMAT

CLIENT = Client(
    PRODUCT,
    products=(Product(PRODUCT, "Claude Code"),),
    roots=(paths.ROOT, paths.APP_ROOT),
    formats=(*_FORMATS, *map(paths.in_apps, _FORMATS)),
    spans=SpanReader(signals.owns_span, signals.read_span),
    logs=LogReader(signals.owns_log, signals.read_log),
    settings_file=SETTINGS_FILE,
    needs_telemetry="titles, suggestions, web searches, prompt hooks and unsaved sessions",
)
