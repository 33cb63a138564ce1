"""The IDE's folders, built as others have reported them. Times are milliseconds after `START`."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from support.product import CANARY
from support.samples import START, ide_request, long_id, write

DATA = ".local/share/CodeBuddyExtension/Data"
USUAL = "p1/VSCode/p1/history/s1/c1"
LOG = "logs/20260929T070000/window1/exthost/Tencent-Cloud.coding-copilot/腾讯云代码助手.log"
EDITOR_LOG = f".config/CodeBuddy CN/{LOG}"
MIRROR_LOG = ".local/share/CodeBuddyExtension/Logs/CodeBuddyIDE/2026-09-29/demo.log"
DATABASE = ".config/CodeBuddy CN/codebuddy-sessions.vscdb"


def usage(input_tokens, output_tokens, **more):
    return ide_request("", input_tokens, output_tokens, usage=more)["usage"]


def message(role, *content, **fields):
    text = json.dumps({"role": role, "content": [*content, {"type": "text", "text": CANARY}]})
    return {"role": role, "message": text, "extra": json.dumps({"modelId": "hy3"})} | fields


def task_result(call_id, spent, tool="task"):
    result = {"type": f"{tool}_tool_result", "finalResult": CANARY, "usage": spent}
    return {"toolCallId": call_id, "toolName": tool, "result": {"result": result}}


def delegation(**spent):
    """The messages of a turn that starts a subagent under each of these tool call ids."""
    arguments = {"subagent_name": "code-explorer", "prompt": CANARY}
    return [
        message("user"),
        message("assistant", *({"toolCallId": name, "args": arguments} for name in spent)),
        message("tool", *(task_result(name, own) for name, own in spent.items())),
        message("assistant"),
    ]


def write_conversation(folder, *turns):
    """Each turn is a request and its messages."""
    index = {"messages": [], "requests": []}
    for request, messages in turns:
        ids = [f"{request['id'][:8]}-{number}" for number in range(len(messages))]
        index["requests"].append(request | {"messages": ids})
        for name, content in zip(ids, messages, strict=True):
            index["messages"].append({"id": name, "role": content["role"]})
            if not (path := folder / "messages" / f"{name}.json").exists():
                write(path, json.dumps(content).encode())
    return write(folder / "index.json", json.dumps(index).encode())


def entry(logger, text, at=0):
    """On a clock that shows UTC."""
    time = datetime.fromtimestamp((START + at) / 1000, UTC).isoformat(" ", "milliseconds")
    return f"{time[:23]} [info] [{logger}] {text}"


def step(turn, name, input_tokens, output_tokens, *, agent="craft", at=0, **more):
    ids = f"requestId: {long_id(turn)}, messageId: {long_id(name)}"
    spent = json.dumps(usage(input_tokens, output_tokens, **more))
    text = f"notifyStepEnd, step: 1, {ids}, usage: {spent}, isMaxTokenLimit: false"
    return entry(f"BaseAgent:{agent}", f"[{long_id(turn)}] {text}", at)


def run_event(turn, event, agent="craft"):
    return entry(f"BaseAgent:{agent}", f"[{long_id(turn)}]  {event}")


def write_log(path, lines):
    return write(path, "".join(f"{line}\n" for line in lines).encode())


def open_sessions(path, journal="delete"):
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, isolation_level=None)
    db.execute(f"PRAGMA journal_mode = {journal}")
    db.execute("CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
    return db


def add_session(db, conversation, cwd):
    value = json.dumps({"cwd": cwd, "title": CANARY})
    db.execute("INSERT INTO ItemTable VALUES (?, ?)", (f"session:{conversation}", value))


def write_sessions(path, **folders):
    with closing(open_sessions(path)) as db:
        for conversation, cwd in folders.items():
            add_session(db, conversation, cwd)
    return path
