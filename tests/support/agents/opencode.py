import json
import re
import subprocess
import urllib.request

from support.agents import qwen_code
from support.agents.model import PROMPT, SUBTASK

MODEL = {"providerID": "gateway", "modelID": "gpt-4.1"}


class Model(qwen_code.Model):
    def purpose_of(self, request):
        return super().purpose_of(request) if request.get("tools") else "title"


def prepare(session, grpc_url):
    session.env |= {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        # It installs its plugins as it starts, and that must end at the model server.
        "npm_config_registry": session.server.url,
        "BUN_CONFIG_REGISTRY": session.server.url,
    }
    gateway = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{session.server.url}/v1", "apiKey": "none"},
        "models": {MODEL["modelID"]: {"limit": {"context": 200_000, "output": 8000}}},
    }
    settings = {"provider": {"gateway": gateway}, "enabled_providers": ["gateway"]}
    settings |= {"autoupdate": False, "share": "disabled"}
    session.write(".config/opencode/opencode.json", json.dumps(settings))


def play(session):
    """Through the server that its interfaces talk to: `opencode run` exits before it exports."""
    session.take_variables("opencode")
    program = session.packages / "opencode-linux-x64" / "bin" / "opencode"
    command = program, "serve", "--hostname", "127.0.0.1"
    with session.start(*command, stderr=subprocess.DEVNULL) as process:
        address = next(filter(None, (re.search(r"http://\S+", row) for row in process.stdout)))[0]

        def post(path, body):
            headers = {"Content-Type": "application/json"}
            data = json.dumps(body).encode()
            request = urllib.request.Request(f"{address}/session{path}", data, headers)
            with urllib.request.urlopen(request, timeout=240) as response:
                return json.load(response)

        def ask(name, **scripts):
            session.server.scripts.update(scripts)
            post(f"/{name}/message", {"model": MODEL, "parts": [{"type": "text", "text": PROMPT}]})

        read = "read", {"filePath": str(session.notes)}
        task = "task", {"description": "Look", "prompt": SUBTASK, "subagent_type": "general"}
        first = post("", {})["id"]
        ask(first, main=[read, task], subagent=[read])
        ask(post(f"/{first}/fork", {})["id"])
        session.wait_for_spans()  # They leave every five seconds.
