"""What the providers send, and a loopback server that sends it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.product import CANARY

_CHAT_USAGE = {
    "prompt_tokens": 1646,
    "completion_tokens": 211,
    "total_tokens": 1857,
    "prompt_tokens_details": {"cached_tokens": 1024, "audio_tokens": 100},
    "completion_tokens_details": {
        "reasoning_tokens": 64,
        "audio_tokens": 30,
        "accepted_prediction_tokens": 20,
        "rejected_prediction_tokens": 5,
    },
}


def chat(name="chatcmpl-0123456789abcdef"):
    """A whole response, and the same as a stream. So for the others."""
    head = {"id": name, "created": 1_790_668_800, "model": "gpt-4o-mini"}
    said = {"role": "assistant", "content": CANARY}
    whole = {"object": "chat.completion", "usage": _CHAT_USAGE}
    whole["choices"] = [{"index": 0, "message": said, "finish_reason": "stop"}]
    pieces = [
        {"choices": [{"index": 0, "delta": said}], "usage": None},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": None},
        {"choices": [], "usage": _CHAT_USAGE},
    ]
    return head | whole, [head | {"object": "chat.completion.chunk"} | piece for piece in pieces]


def responses(name="resp_0123456789abcdef"):
    head = {"id": name, "object": "response", "created_at": 1_790_668_800, "model": "gpt-5"}
    usage = {"input_tokens": 500, "output_tokens": 90, "total_tokens": 590}
    usage["input_tokens_details"] = {"cached_tokens": 300, "cache_write_tokens": 50}
    usage["output_tokens_details"] = {"reasoning_tokens": 40}
    whole = head | {"status": "completed", "output": [], "usage": usage}
    return whole, [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_text.delta", "delta": CANARY},
        {"type": "response.completed", "response": whole},
    ]


def anthropic(name="msg_0123456789abcdef"):
    head = {"id": name, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    usage = {"input_tokens": 10, "cache_read_input_tokens": 5000, "output_tokens": 1}
    usage |= {"cache_creation_input_tokens": 2000}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 500, "ephemeral_5m_input_tokens": 1500}
    block = {"type": "text", "text": CANARY}
    return head | {"content": [block], "usage": usage | {"output_tokens": 100}}, [
        {"type": "message_start", "message": head | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"input_tokens": None, "output_tokens": 100},
        },
    ]


def gemini(name="0123456789abcdefgemini"):
    head = {"responseId": name, "modelVersion": "gemini-2.5-pro"}
    usage = {"promptTokenCount": 800, "cachedContentTokenCount": 600, "candidatesTokenCount": 50}
    usage |= {"toolUsePromptTokenCount": 20, "thoughtsTokenCount": 30, "totalTokenCount": 900}
    usage["promptTokensDetails"] = [{"modality": "AUDIO", "tokenCount": 70}]
    said = {"content": {"parts": [{"text": CANARY}]}}
    whole = head | {"candidates": [said | {"finishReason": "STOP"}], "usageMetadata": usage}
    running = {"promptTokenCount": 800, "candidatesTokenCount": 3, "totalTokenCount": 803}
    return whole, [head | {"candidates": [said], "usageMetadata": running}, whole]


def events(chunks):
    named = ((f"event: {c['type']}\n" if "type" in c else "", json.dumps(c)) for c in chunks)
    return "".join(f"{name}data: {data}\n\n" for name, data in named).encode()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kinds = {"completions": chat, "responses": responses, "messages": anthropic}
        whole, chunks = kinds[self.path.rpartition("/")[2]]()
        streamed = request.get("stream")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        self.wfile.write(events(chunks) if streamed else json.dumps(whole).encode())


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
