import json

from support.agents.gemini_cli import commented
from support.agents.model import PROMPT, SUBTASK, Api
from support.product import CANARY


class Model(Api):
    routes = ("/chat/completions",)

    def purpose_of(self, request):
        first = next(message for message in request["messages"] if message["role"] == "user")
        return "subagent" if SUBTASK in json.dumps(first) else "main"

    def complete(self, request):
        call, tool = self.server.bill(request["model"], self.purpose_of(request))
        message = {"role": "assistant", "content": CANARY}
        if tool:
            function = {"name": tool[0], "arguments": json.dumps(tool[1])}
            message["tool_calls"] = [
                {"index": 0, "id": f"call_{call.id}", "type": "function", "function": function}
            ]
        usage = {
            "prompt_tokens": call.input_tokens,
            "prompt_tokens_details": {"cached_tokens": call.cache_read_tokens},
            "completion_tokens": call.output_tokens,
            "completion_tokens_details": {"reasoning_tokens": call.reasoning_tokens},
            "total_tokens": call.input_tokens + call.output_tokens,
        }
        choice = {"index": 0, "finish_reason": "tool_calls" if tool else "stop"}
        reply = {"id": f"chatcmpl-{call.id}", "model": call.model, "usage": usage}
        if request.get("stream"):
            self.stream([reply | {"choices": [choice | {"delta": message}]}], "data: [DONE]\n\n")
        else:
            self.answer(json.dumps(reply | {"choices": [choice | {"message": message}]}).encode())


def prepare(session, grpc_url):
    session.env |= {
        "OPENAI_API_KEY": "none",
        "OPENAI_BASE_URL": f"{session.server.url}/v1",
        "QWEN_CODE_NO_RELAUNCH": "true",
        "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(session.home / "none.json"),
        "METADATA_SERVER_DETECTION": "none",
    }
    settings = {"security": {"auth": {"selectedType": "openai"}}}
    session.write(".qwen/settings.json", commented(settings, grpc_url))


def play(session):
    qwen = session.packages / ".bin" / "qwen", "--model", "qwen3-coder-plus", "--prompt", PROMPT
    read = "read_file", {"file_path": str(session.notes)}
    session.run(*qwen, main=[read])
    session.run(*qwen, "--continue", "--fork-session")
    # Without usage statistics either, only the export has this run.
    session.run(*qwen, "--chat-recording=false", main=[read])
