import json

from support.agents.model import PROMPT, SUBTASK, Api
from support.product import CANARY

CACHE_WRITE = 500


class Model(Api):
    routes = ("/v1/messages",)

    def complete(self, request):
        first = json.dumps(request["messages"][0])
        purpose = "subagent" if SUBTASK in first else "main" if request.get("tools") else "side"
        call, tool = self.server.bill(request["model"], purpose)
        usage = {
            "input_tokens": call.input_tokens - call.cache_read_tokens - CACHE_WRITE,
            "cache_read_input_tokens": call.cache_read_tokens,
            "cache_creation_input_tokens": CACHE_WRITE,
        }
        message = {"id": f"msg_{call.id}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": call.model, "usage": usage | {"output_tokens": 1}}
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": CANARY})]
        if tool:
            start = {"type": "tool_use", "id": f"toolu_{call.id}", "name": tool[0], "input": {}}
            blocks += [(start, {"type": "input_json_delta", "partial_json": json.dumps(tool[1])})]
        events = [{"type": "message_start", "message": message}]
        for index, (start, delta) in enumerate(blocks):
            events += [
                {"type": "content_block_start", "index": index, "content_block": start},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        end = {"delta": {"stop_reason": "tool_use" if tool else "end_turn"}}
        end |= {"usage": usage | {"output_tokens": call.output_tokens}}
        events += [{"type": "message_delta"} | end, {"type": "message_stop"}]
        self.stream(events, headers={"request-id": f"req_{call.id}"})


def prepare(session, grpc_url):
    session.env |= {"ANTHROPIC_API_KEY": "none", "ANTHROPIC_BASE_URL": session.server.url}
    session.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    session.env |= {"CLAUDE_CODE_TMPDIR": session.env["TMPDIR"]}
    own = {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": grpc_url} if grpc_url else {}
    session.write(".claude/settings.json", json.dumps({"env": own}, indent=2))


def play(session):
    (program,) = sorted(session.packages.glob("@anthropic-ai/claude-code-linux-*64/claude"))
    claude = program, "--model", "claude-sonnet-4-5-20250929", "-p", PROMPT
    read = "Read", {"file_path": str(session.notes)}
    task = {"description": "Look", "prompt": SUBTASK, "subagent_type": "general-purpose"}
    delegate = "Agent", task | {"run_in_background": False}
    session.run(*claude, main=[read, delegate], subagent=[read])
    session.run(*claude, "--continue", "--fork-session")
    shell = "Bash", {"command": "env > inherited.txt"}
    session.run(*claude, "--no-session-persistence", "--allowedTools=Bash", main=[shell])
    assert "OTEL_" not in (session.project / "inherited.txt").read_text()
