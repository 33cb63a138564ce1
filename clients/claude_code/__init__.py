"""Claude Code: its transcripts, its record of compactions, and its log records."""

from buddyledger.clients.claude_code import model_calls, signals, transcripts
from buddyledger.clients.claude_code.names import PRODUCT, ROOT_KIND
from buddyledger.clients.claude_code.telemetry import SETTINGS_FILE
from buddyledger.sdk import Client, LogReader, Product, RootKind, SpanReader

CLIENT = Client(
    PRODUCT,
    products=(Product(PRODUCT, "Claude Code"),),
    roots=(
        RootKind(
            ROOT_KIND,
            PRODUCT,
            "More Claude Code folders.",
            "the folder that holds `projects`",
            lambda _, home: [home / ".claude"],
            moved_by="CLAUDE_CONFIG_DIR",
        ),
    ),
    formats=(transcripts.FORMAT, model_calls.FORMAT),
    spans=SpanReader(signals.owns_span, signals.read_span),
    logs=LogReader(signals.owns_log, signals.read_log),
    settings_file=SETTINGS_FILE,
    needs_telemetry="titles, suggestions, web searches, prompt hooks and unsaved sessions",
)
