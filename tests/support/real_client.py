"""Runs the real CodeBuddy CLI against a live sidecar, and prints what the model server billed.

Start it with `run_isolated`. It takes a scratch folder, the client, and more folders for PATH.
With `--collector` among them, the client exports through the OpenTelemetry Collector.
"""

import json
import random
import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.collector import Collector
from support.isolation import bring_up_loopback
from support.product import CANARY, Product, eventually

MODEL = "deepseek-chat"


class Model(BaseHTTPRequestHandler):
    """Streams the server's scripted tool calls, then plain replies, with random counts."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        rng, script = self.server.rng, self.server.script
        input_tokens, output_tokens = rng.randint(9000, 60_000), rng.randint(100, 2000)
        read = rng.randint(1, 8000)
        credit = rng.randint(1, 900) / 100
        request_id = self.headers["X-Conversation-Message-ID"]
        self.server.billed.append([request_id, input_tokens, output_tokens, read, credit])
        delta = {"role": "assistant", "content": CANARY}
        if script and request.get("tools"):
            name, arguments = script.pop(0)
            function = {"name": name, "arguments": json.dumps(arguments)}
            delta["tool_calls"] = [
                {"index": 0, "id": f"c{input_tokens}", "type": "function", "function": function}
            ]
        usage = {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        }
        usage |= {"prompt_tokens_details": {"cached_tokens": read}, "credit": credit}
        finish = "tool_calls" if "tool_calls" in delta else "stop"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for chunk in (
            {"choices": [{"index": 0, "delta": delta}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
            {"choices": [], "usage": usage},
        ):
            head = {"id": f"chatcmpl-{input_tokens}", "model": request["model"]}
            self.wfile.write(f"data: {json.dumps(head | chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")


@contextmanager
def directly(product):
    with product.serving():
        yield product.run("env", "--shell", "bash")


@contextmanager
def through_collector(product):
    with product.serving() as sidecar:
        with Collector(product.root, sidecar.http_port).running() as collector:
            yield product.run("env", "--shell", "bash", "--endpoint", collector.url)
            # The Collector acknowledges a span before the sidecar has it.
            eventually(lambda: not product.rows("FROM calls WHERE sources NOT LIKE 'span%'"))
        assert CANARY.encode() not in collector.on_disk()


def main(route, root, client, *folders):
    bring_up_loopback()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    server.rng, server.billed = random.Random(1), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"

    product, project = Product(root), root / "demo-app"
    project.mkdir()
    (project / "notes.txt").write_text(CANARY)
    model = {"id": MODEL, "name": MODEL, "apiKey": "none", "url": f"{url}/chat/completions"}
    model |= {"maxInputTokens": 200_000, "supportsToolCall": True}
    (product.home / ".codebuddy").mkdir()
    (product.home / ".codebuddy" / "models.json").write_text(json.dumps({"models": [model]}))
    env = {"PATH": "/usr/bin:/bin", "HOME": str(product.home), "DISABLE_AUTOUPDATER": "1"}
    env |= {"CODEBUDDY_API_KEY": "none", "CODEBUDDY_BASE_URL": url}
    env |= {"CODEBUDDY_REMOTE_CONFIG_DISABLED": "1", "CODEBUDDY_SKIP_BUILTIN_MARKETPLACE": "1"}
    env["PATH"] = ":".join(map(str, [client.parent, *folders, env["PATH"]]))
    read = "Read", {"file_path": str(project / "notes.txt")}
    delegate = (
        "Agent",
        {"description": "Look", "prompt": CANARY, "subagent_type": "general-purpose"},
    )

    with route(product) as functions:
        for server.script, flags in (
            ([delegate, read], ["-y"]),
            ([], ["--continue", "--fork-session"]),
            ([read], ["--no-session-persistence"]),
        ):
            command = shlex.join([client.name, "-p", CANARY, *flags, "--model", MODEL])
            subprocess.run(
                ["bash", "-c", f"{functions}\n{command}"],
                env=env,
                cwd=project,
                input=b"",
                stdout=subprocess.DEVNULL,
                timeout=150,
                check=True,
            )
        report = product.json("report")
    print(json.dumps({"billed": server.billed, "report": report}))


if __name__ == "__main__":
    paths = [Path(argument) for argument in sys.argv[1:] if argument != "--collector"]
    main(through_collector if "--collector" in sys.argv else directly, *paths)
