"""Any other instrumented program. Its calls count under its `service.name`."""

from buddyledger.clients.genai import spans
from buddyledger.sdk import Client, SpanReader

CLIENT = Client(None, spans=SpanReader(lambda span: True, spans.read))
