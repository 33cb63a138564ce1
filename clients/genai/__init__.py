"""Any other instrumented program. Its calls count under its `service.name`."""

from buddyledger.sdk import Client, SpanReader, read_genai_span

CLIENT = Client(None, spans=SpanReader(lambda span: True, read_genai_span))
