"""Qwen Code. The provider's response id joins its chats to its log records."""

from buddyledger.clients.qwen_code import chats, logs, older_chats, paths, usage_files
from buddyledger.clients.qwen_code.telemetry import SETTINGS_FILE
from buddyledger.sdk import Client, LogReader, Product, Span, SpanReader


def _owns(span: Span) -> bool:
    return span.scope == paths.NAME or span.name.startswith("qwen-code.")


CLIENT = Client(
    paths.NAME,
    products=(Product(paths.NAME, "Qwen Code"),),
    roots=(paths.ROOT,),
    formats=(chats.FORMAT, older_chats.FORMAT, usage_files.FORMAT),
    spans=SpanReader(_owns, lambda span: ()),  # They repeat its log records.
    logs=LogReader(logs.owns, logs.read),
    settings_file=SETTINGS_FILE,
    needs_telemetry="suggestions, titles and other side queries",
)
