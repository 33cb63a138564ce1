"""Cohere's chat API, in versions 1 and 2."""

from buddyledger.usage.chunks import Chunk, Json, as_object
from buddyledger.usage.dialect import INPUT, OUTPUT, READ, Dialect

COHERE = Dialect({"input_tokens": INPUT, "output_tokens": OUTPUT, "cached_tokens": READ})


def read_reply(data: Json) -> Chunk | None:
    event = data.get("type") or data.get("event_type")
    if event in ("message-start", "stream-start"):
        name = data.get("id") or data.get("generation_id")
        return Chunk(COHERE, name, opens=True, provider="cohere")
    ends = event in ("message-end", "stream-end")
    body = as_object(data.get("delta") or data.get("response")) if ends else data
    stated = as_object(body.get("usage") or body.get("meta"))
    billed, used = as_object(stated.get("billed_units")), as_object(stated.get("tokens"))
    if not (ends or billed or used):
        return None
    # Cohere does not bill its own preamble, and its cache figure is a part of the unbilled count.
    if billed.get("input_tokens") is None:
        billed = used | {"cached_tokens": stated.get("cached_tokens")}
    name = body.get("generation_id") or body.get("id")
    return Chunk(
        COHERE,
        name,
        usage=billed | {"output_tokens": billed.get("output_tokens") or 0},
        opens=not ends,
        status="error" if body.get("finish_reason") == "ERROR" else "ok",
        closes=ends and not name,
        provider="cohere",
    )
