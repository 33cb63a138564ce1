"""One file for each provider: where it puts its counts, and how its responses and events look.

A provider's reader turns a JSON object into a `Chunk`, or returns None if the object is another
provider's. docs/evidence.md says how each table of counts is known.
"""

from collections.abc import Callable, Mapping

from buddyledger.internal.i18n import N_
from buddyledger.usage.chunks import Chunk, Json, as_object
from buddyledger.usage.providers import anthropic, bedrock, cohere, gemini, ollama, openai
from buddyledger.usage.terms import Terms

PROVIDERS = N_("OpenAI and those compatible with it, Anthropic, Gemini, Bedrock, Ollama or Cohere")
# Where batch results, Cloudflare, Code Assist and the SDKs' events hold a response.
_ENVELOPES = (("response", "body"), ("result", "message"), ("result",), ("response",), ("data",))
# The first reader that knows an object reads it.
_READERS: tuple[Callable[[Json], Chunk | None], ...] = (
    *(openai.read_run, openai.read_chat, openai.read_response),
    anthropic.read_message,
    *(gemini.read_content, gemini.read_interaction),
    *(bedrock.read_converse, bedrock.read_invoke),
    ollama.read_reply,
    cohere.read_reply,
)


def read_chunk(value: object) -> Chunk | None:
    """Read a mapping or an SDK's object. Returns None if it says nothing about a call."""
    if dump := getattr(value, "model_dump", None):
        value = dump(mode="json", by_alias=True, warnings=False)
    if not isinstance(value, Mapping):
        return None
    for path in ((), *_ENVELOPES):
        data = dict(value)
        for name in path:
            data = as_object(data.get(name))
        for reader in _READERS if data else ():
            if chunk := reader(data):
                if path and _is_batch_result(value, chunk):
                    chunk.terms = chunk.terms.joined(Terms("batch"))
                return chunk
    return None


def _is_batch_result(envelope: Mapping[str, object], chunk: Chunk) -> bool:
    """Whether the envelope is a batch's result, whose response may name the standard tier."""
    of_google = chunk.dialect is gemini.GEMINI and envelope.keys() & {"key", "processed_time"}
    return "custom_id" in envelope or bool(of_google)


def is_stream_event(data: Json) -> bool:
    """Whether an object that is no chunk is content, a ping or an error within a stream."""
    of_assistants = str(data.get("object") or data.get("event")).startswith("thread")
    return of_assistants or "type" in data or "event_type" in data
