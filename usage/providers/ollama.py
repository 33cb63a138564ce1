"""Ollama's own API: chat, generation and embeddings."""

from buddyledger.usage.chunks import Chunk, Json
from buddyledger.usage.dialect import INPUT, OUTPUT, Dialect

OLLAMA = Dialect({"prompt_eval_count": INPUT, "eval_count": OUTPUT})


def read_reply(data: Json) -> Chunk | None:
    embeds = "embeddings" in data and "prompt_eval_count" in data
    if not embeds and not (type(data.get("done")) is bool and "model" in data):
        return None
    chunk = Chunk(OLLAMA, None, data.get("model"), data.get("created_at"), provider="ollama")
    if embeds or data["done"]:
        # It leaves out a count of 0.
        chunk.usage = {"eval_count": 0} | OLLAMA.only_usage(data)
        chunk.status = "ok"
    return chunk
