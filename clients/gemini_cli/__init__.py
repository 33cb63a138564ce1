"""Gemini CLI. No id joins its chats to its log records, so they pair by session and counts."""

from buddyledger.clients.gemini_cli import chats, logs, paths
from buddyledger.clients.gemini_cli.telemetry import SETTINGS_FILE
from buddyledger.sdk import Client, LogReader, Product, Span, SpanReader


def _owns(span: Span) -> bool:
    return span.scope == paths.NAME


CLIENT = Client(
    paths.NAME,
    products=(Product(paths.NAME, "Gemini CLI"),),
    roots=(paths.ROOT,),
    formats=chats.FORMATS,
    # Its spans repeat its log records, without the thoughts, the tools' input and the cache.
    spans=SpanReader(_owns, lambda span: ()),
    logs=LogReader(logs.owns, logs.read),
    settings_file=SETTINGS_FILE,
    needs_telemetry="routing, compactions, web searches, summaries and discarded replies",
)
