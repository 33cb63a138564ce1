import json

from support.agents.model import PROMPT, SUBTASK, Api
from support.product import CANARY


class Model(Api):
    routes = ("/responses",)

    def complete(self, request):
        purpose = "subagent" if self.headers["x-openai-subagent"] else "main"
        call, tool = self.server.bill(request["model"], purpose)
        item = {"type": "message", "id": f"msg_{call.id}", "role": "assistant"}
        item |= {"content": [{"type": "output_text", "text": CANARY}]}
        if tool:
            item = {"id": f"fc_{call.id}", "call_id": f"call_{call.id}"} | tool
        usage = {
            "input_tokens": call.input_tokens,
            "input_tokens_details": {"cached_tokens": call.cache_read_tokens},
            "output_tokens": call.output_tokens,
            "output_tokens_details": {"reasoning_tokens": call.reasoning_tokens},
            "total_tokens": call.input_tokens + call.output_tokens,
        }
        head = {"id": f"resp_{call.id}", "model": call.model}
        self.stream(
            [
                {"type": "response.created", "response": head},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": head | {"usage": usage}},
            ]
        )


def prepare(session, grpc_url):
    session.env |= {"CODEX_API_KEY": "none"}
    own = (
        f'[otel]\nexporter = {{ otlp-grpc = {{ endpoint = "{grpc_url}" }} }}\n' if grpc_url else ""
    )
    config = f"""# The user's own.
model = "gpt-6.3-astra"
openai_base_url = "{session.server.url}/v1"
chatgpt_base_url = "{session.server.url}"
check_for_update_on_startup = false
features.plugins = false
features.shell_snapshot = false
"""
    session.write(".codex/config.toml", config + own)


def play(session):
    def collaborate(name, **arguments):
        call = {"type": "function_call", "namespace": "collaboration", "name": name}
        return call | {"arguments": json.dumps(arguments)}

    codex = session.packages / ".bin" / "codex", "exec", "--json", "--skip-git-repo-check"
    tool = {"type": "custom_tool_call", "name": "exec", "input": f'text("{CANARY}")'}
    spawn = collaborate("spawn_agent", message=SUBTASK, task_name="look", fork_turns="all")
    wait = collaborate("wait_agent", timeout_ms=30_000)
    output, _ = session.run(*codex, PROMPT, main=[tool, spawn, wait], subagent=[tool])
    session.run(*codex, "fork", json.loads(output.splitlines()[0])["thread_id"], PROMPT)
    session.run(*codex, "--ephemeral", PROMPT, main=[tool])
