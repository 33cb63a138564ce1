"""CodeBuddy's command line, its IDE, and WorkBuddy, which share one engine."""

from buddyledger.clients.codebuddy import ide, paths, spans, traces, transcripts
from buddyledger.clients.codebuddy.telemetry import SHELL_TELEMETRY
from buddyledger.sdk import STATUS_LINE, Client, CountlessSpans, Product, SettingsFile, SpanReader

CLIENT = Client(
    "codebuddy",
    products=(
        Product("codebuddy", "CodeBuddy", credits=True, forwarded=True),
        Product("workbuddy", "WorkBuddy", credits=True, forwarded=True),
    ),
    roots=(*paths.ROOTS, *ide.ROOTS),
    formats=(transcripts.FORMAT, *traces.FORMATS, *ide.FORMATS),
    spans=SpanReader(spans.owns, spans.read),
    shell_telemetry=SHELL_TELEMETRY,
    settings_file=SettingsFile(
        "codebuddy", paths.settings_path, "json with comments", (STATUS_LINE,)
    ),
    needs_telemetry="timings, and the calls that its files do not hold",
    remedies={
        "credit_usage": "Nothing to do: such a line names no call, so it may repeat one.",
        "cut_generation": "A long reply is cut there. It counts if a transcript or span has it.",
        "bad_message": "Its turn counts. If the message held a subagent's usage, that is missed.",
        "unknown_layout": "Report this message and the IDE's version as an issue.",
    },
    own_model_prefixes=("custom-local:",),
    harmless_codes=("credit_usage", "cut_generation"),
    countless_spans=CountlessSpans(
        "stream",
        "Run a sidecar where it can read CodeBuddy's files, or upgrade CodeBuddy to 2.192. "
        "Otherwise see --agentlens in `buddyledger env --help`.",
    ),
)
