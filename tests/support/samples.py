"""Small inputs in the clients' formats. Times are milliseconds after `START`."""

import hashlib
import json
from datetime import UTC, datetime

from support.product import CANARY

START = 1_790_668_800_000  # 2026-09-29 08:00 UTC
SESSION = "8ddf8780-39b7-0767-c4a5-bcf4f0c4f65e"


def long_id(name):
    return hashlib.sha256(str(name).encode()).hexdigest()[:32]


def line(
    name, input_tokens=100, output_tokens=10, *, at=0, model="hy3", usage=None, data=None, **fields
):
    """A transcript line. `usage` adds to rawUsage, and `data` to providerData."""
    raw = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens} | (usage or {})
    provider = {"messageId": long_id(name), "model": model, "agent": "cli", "rawUsage": raw}
    return {
        "id": long_id(f"line {name}"),
        "timestamp": START + at,
        "type": "function_call",
        "sessionId": SESSION,
        "cwd": "/home/dev/demo-app",
        "arguments": CANARY,
        "providerData": provider | (data or {}),
    } | fields


def json_lines(records):
    return "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records).encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def write_transcript(home, lines, name=SESSION, root=".codebuddy"):
    return write(home / root / "projects" / "demo" / f"{name}.jsonl", json_lines(lines))


def attributes(values):
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}
    return [{"key": key, "value": {kinds[type(v)]: v}} for key, v in values.items()]


def span(name, key, values, *, at=0, took=1000, **fields):
    return {
        "traceId": long_id("trace"),
        "spanId": long_id(f"{name} {key}")[:16],
        "name": name,
        "startTimeUnixNano": str((START + at) * 10**6),
        "endTimeUnixNano": str((START + at + took) * 10**6),
        "attributes": attributes(values),
    } | fields


def stream_span(name, input_tokens=None, output_tokens=None, *, values=None, **fields):
    known = {"request.id": long_id(name), "model.id": "hy3", "agent.name": "cli"}
    known |= {"codebuddy.session_id": SESSION, "first_token_ms": 200, "input.value": CANARY}
    if input_tokens is not None:
        known |= {
            "gen_ai.usage.input_tokens": input_tokens,
            "gen_ai.usage.output_tokens": output_tokens,
        }
    return span("codebuddy_code.model_stream", name, known | (values or {}), **fields)


def export(*spans, resource=None):
    described = {"attributes": attributes(resource or {})}
    return {"resourceSpans": [{"resource": described, "scopeSpans": [{"spans": list(spans)}]}]}


def generation(name, input_tokens=100, output_tokens=10, *, at=0, took=1000, **fields):
    def iso(offset):
        return datetime.fromtimestamp((START + offset) / 1000, UTC).isoformat()

    usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    return {
        "traceId": "trace_1",
        "spanId": f"span_{name}",
        "type": "generation",
        "startedAt": iso(at),
        "endedAt": iso(at + took),
        "status": "ok",
        "toolInput": CANARY,
        "toolOutput": json.dumps([{"model": "hy3", "choices": [CANARY], "usage": usage}]),
    } | fields


def write_trace(home, spans, name="trace_1", root=".codebuddy"):
    events = [{"type": "span_end", "span": span} for span in spans]
    return write(home / root / "traces" / "1" / f"{name}.jsonl", json_lines(events))


def ide_request(name, input_tokens=1000, output_tokens=100, *, usage=None, **fields):
    counts = {
        "inputTokens": input_tokens,
        "outputTokens": output_tokens,
        "totalTokens": input_tokens + output_tokens,
    }
    counts |= {
        "cacheTokens": 0,
        "cachedWriteTokens": 0,
        "cachedMissTokens": input_tokens,
        "lastTokens": 7,
    }
    request = {"id": long_id(name), "type": "craft", "state": "complete", "startedAt": START}
    return request | {"messages": ["m1"], "usage": counts | (usage or {})} | fields


def write_ide_index(data, requests, conversation="c1", profile="p1", model="kimi-k2.5"):
    folder = data / profile / "VSCode" / "w1" / "history" / "s1" / conversation
    message = {"message": CANARY, "extra": json.dumps({"modelId": model})}
    write(folder / "messages" / "m1.json", json.dumps(message).encode())
    return write(folder / "index.json", json.dumps({"requests": requests}).encode())
