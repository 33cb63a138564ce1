import json

from support.agents.model import PROMPT, Api
from support.product import CANARY

ROUTE = {"complexity_score": 10, "complexity_reasoning": CANARY}
ROUTE |= {"model_choice": "flash", "reasoning": CANARY}


class Model(Api):
    routes = (":generateContent", ":streamGenerateContent")

    def complete(self, request):
        model, _, method = self.path.rpartition("/")[2].partition(":")
        streamed = method.startswith("stream")
        call, tool = self.server.bill(model, "main" if streamed else "side")
        parts = [{"text": CANARY if streamed else json.dumps(ROUTE)}]
        parts += [{"functionCall": {"name": tool[0], "args": tool[1]}}] if tool else []
        usage = {
            "promptTokenCount": call.input_tokens,
            "cachedContentTokenCount": call.cache_read_tokens,
            "candidatesTokenCount": call.output_tokens - call.reasoning_tokens,
            "thoughtsTokenCount": call.reasoning_tokens,
            "totalTokenCount": call.input_tokens + call.output_tokens,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        reply = {"responseId": call.id, "modelVersion": model, "usageMetadata": usage}
        reply |= {"candidates": [candidate]}
        self.stream([reply]) if streamed else self.answer(json.dumps(reply).encode())


def commented(settings, grpc_url):
    own = {"telemetry": {"otlpEndpoint": grpc_url}} if grpc_url else {}
    own |= {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    return "// The user's own.\n" + json.dumps(settings | own, indent=2)


def prepare(session, grpc_url):
    del session.env["HTTPS_PROXY"]  # It would send even loopback there.
    session.env |= {
        "GEMINI_API_KEY": "none",
        "GOOGLE_GEMINI_BASE_URL": session.server.url,
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(session.home / "none.json"),
        "METADATA_SERVER_DETECTION": "none",
    }
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings |= {"tools": {"useRipgrep": False}}
    session.write(".gemini/settings.json", commented(settings, grpc_url))


def play(session):
    gemini = session.packages / ".bin" / "gemini", "--prompt", PROMPT
    # On `auto` it asks a small model first, and only the export has that call.
    session.run(*gemini, "--model", "auto", main=[("read_file", {"file_path": "notes.txt"})])
    session.run(*gemini, "--model", "gemini-2.5-pro", "--resume", "latest")


def greet(session):
    """Run one prompt, and return the client's standard error."""
    gemini = session.packages / ".bin" / "gemini"
    return session.run(gemini, "--prompt", PROMPT, "--model", "gemini-2.5-pro")[1]
