"""Small inputs in Claude Code's formats. Times are seconds after `START`."""

import json
from datetime import UTC, datetime

from buddyledger.receiver.exports import Origin, read_export
from support.local import READERS
from support.samples import START, json_lines, write

MODEL = "claude-sonnet-4-5"


def iso(second):
    moment = datetime.fromtimestamp(START / 1000 + second, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def prompt(second, session="s", **fields):
    line = {"type": "user", "sessionId": session, "timestamp": iso(second), "cwd": "/work/shop"}
    return line | {"promptId": f"prompt {second}", "message": {"content": "Hello"}} | fields


def request_id(second):
    return f"req_01{second:022}"


def reply(second, tokens=100, session="s", *, model=MODEL, id=None, **fields):
    """Its output is a tenth of its input."""
    usage = {"input_tokens": tokens, "output_tokens": tokens // 10}
    message = {"id": id or f"gateway-{second}", "model": model, "stop_reason": "end_turn"}
    stated = {"type": "assistant", "requestId": request_id(second)} | fields
    return prompt(second, session, message=message | {"usage": usage}, **stated)


def total(tokens, session="s", *, began=0, searches=0):
    """`tokens` is one model's input, or each model's."""
    by_model = tokens if isinstance(tokens, dict) else {MODEL: tokens}
    usage = {
        model: {"inputTokens": n, "outputTokens": n // 10, "webSearchRequests": searches}
        for model, n in by_model.items()
    }
    line = {"type": "cost-state", "sessionId": session, "startTime": START + began * 1000}
    return line | {"modelUsage": usage}


def write_session(home, *lines, name="s"):
    return write(home / ".claude" / "projects" / "shop" / f"{name}.jsonl", json_lines(lines))


def logged(calls, session="s"):
    """A batch of the log records of calls, given the input of each by its second."""

    def record(second, tokens):
        stated = {"event.timestamp": iso(second), "request_id": request_id(second), "model": MODEL}
        stated |= {"input_tokens": tokens, "output_tokens": tokens // 10, "duration_ms": 500}
        stated |= {"session.id": session} if session else {}
        values = [{"key": k, "value": {"stringValue": str(v)}} for k, v in stated.items()]
        return {"body": {"stringValue": "claude_code.api_request"}, "attributes": values}

    logs = {"logRecords": [record(*call) for call in calls.items()]}
    body = json.dumps({"resourceLogs": [{"scopeLogs": [logs]}]}).encode()
    return read_export(body, "json", Origin(), READERS, "logs").batch
